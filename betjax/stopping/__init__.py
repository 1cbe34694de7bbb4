"""Accumulators, which turn fair factors into decisions."""
