"""Sums over a table's rows, and the evidence and the intervals that follow from them."""
