"""Feeding a test, and what a comparison remembers."""
