"""How the rows were sampled: which of them are independent, and which may be exchanged."""
