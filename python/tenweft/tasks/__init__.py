"""Whole tasks, from a text, a picture or a recording to an answer."""

__all__: list[str] = []
