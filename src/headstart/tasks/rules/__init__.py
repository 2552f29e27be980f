"""Which rule an output follows, what it does to its source, and which shortcuts a task's rows allow.

All of it works from text and stored trees, so it needs neither the grammar nor any code of its author.
"""
