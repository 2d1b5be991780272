"""The table of public ops, and the generator that the build runs on it."""
