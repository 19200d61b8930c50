"""Which model is better, how surely, and where."""
