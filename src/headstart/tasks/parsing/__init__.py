"""Semantic parsing: questions to logical forms."""
