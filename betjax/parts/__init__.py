"""The three parts of a betting game: witnesses, payoffs and bettors."""
