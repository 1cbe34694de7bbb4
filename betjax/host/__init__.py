"""The host side: data in hand, results and files. The only layer that raises on data."""
