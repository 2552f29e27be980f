"""The decoder-only Transformer, trained from scratch."""
