"""Rewrites of the whole computation, none of which depends on a tile size."""
