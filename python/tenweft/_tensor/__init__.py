"""Tensor's methods, dtypes, indexing, and copies to and from the host."""
