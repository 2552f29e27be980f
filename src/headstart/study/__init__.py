"""Turning a study file or a dict into the list of its runs."""
