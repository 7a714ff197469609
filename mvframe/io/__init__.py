"""Files in and out: readers, writers and model files."""
