"""Networks, and how they are trained as the data arrive."""
