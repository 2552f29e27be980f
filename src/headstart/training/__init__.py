"""The one loop in which every model trains."""
