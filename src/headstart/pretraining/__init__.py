"""Pre-training on text: its settings, its corpora and its objectives. runs/pretrain.py runs it."""
