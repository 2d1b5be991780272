"""Whole tasks, from a text, a picture or a recording to an answer."""

from ._classifier import ImageClassifier, Label, image_classifier
from ._embedder import Embedder, Embeddings, embedder

__all__ = ["Embedder", "Embeddings", "ImageClassifier", "Label", "embedder", "image_classifier"]
