"""The kind `ensemble`."""
