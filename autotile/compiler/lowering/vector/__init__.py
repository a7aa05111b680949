"""Lowering for the vector unit: its plans, its knobs, and their values without a search."""
