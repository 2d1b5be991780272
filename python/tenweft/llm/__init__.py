"""Language models, and their tokenizers."""

from ._tokenizer import Decoder, Tokenizer, load_tokenizer

__all__ = ["Decoder", "Tokenizer", "load_tokenizer"]
