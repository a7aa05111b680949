"""Tile sizes for Ascend kernels, found without a card."""
