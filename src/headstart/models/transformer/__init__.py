"""The Transformer encoder-decoder, trained from scratch."""
