"""One module for each export schema of a learning platform or survey tool; see `registry`."""
