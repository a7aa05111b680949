"""Graphs of operators, from ONNX or `torch.export`. Their nodes have ONNX's names and meanings.

graph -> rewrites -> fusion -> layers -> model
"""
