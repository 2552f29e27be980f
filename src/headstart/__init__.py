"""Measure what pre-training gives a sequence-to-sequence model."""
