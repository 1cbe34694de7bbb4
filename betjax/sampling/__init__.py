"""How rows become exchangeable units, and units become rounds."""
