"""Scoring sentences with a causal, a masked or an encoder-decoder model."""
