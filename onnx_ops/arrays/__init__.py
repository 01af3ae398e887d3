"""The operators as functions on NumPy arrays, which need no model."""
