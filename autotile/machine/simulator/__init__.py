"""Runs instruction programs: the executor for their results, the timer for their cycles."""
