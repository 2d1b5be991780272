"""Language models, and their tokenizers."""

from ._generation import Generation, Piece
from ._load import load
from ._model import Model, Sampling
from ._tokenizer import Decoder, Tokenizer, load_tokenizer

__all__ = [
    "Decoder", "Generation", "Model", "Piece", "Sampling", "Tokenizer", "load", "load_tokenizer"
]  # fmt: skip
