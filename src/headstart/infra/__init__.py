"""Errors, atomic files, locks, downloads, progress, settings and executors. Nothing here knows of tasks or models."""
