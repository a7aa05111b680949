"""Lowering for the cube: find contractions, and schedule them through L1 and L0."""
