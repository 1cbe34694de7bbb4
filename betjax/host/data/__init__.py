"""From what a user hands over to the pairs of numbers that a test reads."""
