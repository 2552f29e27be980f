"""Hugging Face encoder-decoders and decoder-only models, pre-trained or as their random twins."""
