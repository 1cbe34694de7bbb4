"""Typed columns as the arrays that a test reads."""
