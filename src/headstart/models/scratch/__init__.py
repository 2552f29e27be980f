"""Models trained from scratch on whole words."""
