"""Helpers for arguments and containers, which the other folders share."""
