"""Tensor expressions: the one way to define an operator."""
