"""Any text-to-text system, given as a Python function."""
