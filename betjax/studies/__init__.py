"""Simulation studies: many trials of one test on one source of data."""
