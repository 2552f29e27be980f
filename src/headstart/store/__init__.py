"""The output folder: its typed records, their format and its locks."""
