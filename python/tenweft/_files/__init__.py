"""Tensors and checkpoints in files."""
