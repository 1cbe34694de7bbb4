"""Ready-made tests, each a short recipe over the public parts."""
