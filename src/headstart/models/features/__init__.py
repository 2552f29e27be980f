"""Frozen features from a language model, and GloVe vectors."""
