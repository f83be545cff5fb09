"""Vectors, matrix products and the JIT. Nothing here knows what a network is."""
