"""Experts: cheap witnesses on ranked data, many of which a `Panel` bets on at once."""
