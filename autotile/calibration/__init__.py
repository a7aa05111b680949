"""Fits the constants of a target to times measured on a chip."""
