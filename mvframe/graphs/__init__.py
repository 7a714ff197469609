"""The built-in graphs: each says, through P and B, what an embedding should keep."""
