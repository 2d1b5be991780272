"""Turns the table and the C headers into the Python and JavaScript call layers."""
