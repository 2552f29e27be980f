"""Pre-training on text: its settings, its corpora and its objectives. pipeline/pretrain.py runs it."""
