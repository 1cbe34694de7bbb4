"""Betting with a network that is trained as the pairs arrive."""

from betjax.drivers.game import Game
from betjax.parts import bettors, payoffs
from betjax.parts.witnesses.neural import Neural


def neural() -> Game:
    """Bet on a network that is trained online to maximise log-wealth."""
    return Game(Neural(), payoffs.Sigmoid(), bettors.AGRAPA(prior_variance=8.0, max_bet=0.99, prior_gain=8.0))
