"""The built-in readers: from bytes to tables, by library calls."""
