"""ONNX models.

file -> inference -> graph -> rewrites -> fusion -> layers -> model
"""
