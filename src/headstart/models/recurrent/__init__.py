"""LSTM and GRU encoder-decoders, trained from scratch."""
