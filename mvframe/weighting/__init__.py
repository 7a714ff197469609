"""The built-in view weightings."""
