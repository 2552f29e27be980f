"""The release number, which every run folder and score signature records."""

__version__ = "0.3.2"
