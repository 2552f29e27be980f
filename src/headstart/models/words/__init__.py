"""Word-level tokenization, for the models that are trained from scratch."""
