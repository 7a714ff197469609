"""Sparse factors, each of which belongs to some of the views."""
