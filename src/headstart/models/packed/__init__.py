"""A Transformer encoder-decoder over packed rows: the fast path for T5, BART and the scratch Transformer."""
