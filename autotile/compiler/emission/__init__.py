"""From a tile program and its dims to instructions: place, select, synchronise, tidy."""
