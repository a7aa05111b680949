"""The versions in a study's key. They stand apart, so that reading a store loads no compiler."""

COMPILER_VERSION = 2
"""Part of the database key: raise it whenever the same dims would give other instructions."""

COST_MODEL_VERSION = 2
"""Raise it with any change to the code that moves a modelled time."""
