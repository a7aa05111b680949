"""Decoder models, from the `config.json` that Hugging Face keeps beside their weights.

config -> one card's shard -> the kernels of a step -> model
"""
