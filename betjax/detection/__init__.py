"""Watching a stream of tables against a reference, for ever."""
