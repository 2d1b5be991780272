"""Language models, and their tokenizers."""

__all__: list[str] = []
