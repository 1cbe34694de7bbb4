"""Feeding a test: with data in hand, a stream, a labelled log, or batches against a reference."""
