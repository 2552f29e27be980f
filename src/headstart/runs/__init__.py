"""Planning a study's jobs, carrying them out, and opening a finished run."""
