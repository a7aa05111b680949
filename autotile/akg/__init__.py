"""Huawei's AKG compiler: fetching it, running it, and its file formats."""
