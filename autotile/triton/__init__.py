"""Triton kernels, through the vendor's compiler."""
