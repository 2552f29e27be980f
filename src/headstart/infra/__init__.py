"""Errors, atomic files, downloads, progress, settings and executors. Nothing here knows of tasks or models."""
