"""Payoffs, bettors and mixtures of wealths."""
