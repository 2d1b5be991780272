"""Whole tasks, from a text, a picture or a recording to an answer."""

from ._classifier import ImageClassifier, Label, image_classifier
from ._embedder import Embedder, Embeddings, embedder
from ._transcriber import Segment, Transcriber, Transcript, transcriber

__all__ = [
    "Embedder",
    "Embeddings",
    "ImageClassifier",
    "Label",
    "Segment",
    "Transcriber",
    "Transcript",
    "embedder",
    "image_classifier",
    "transcriber",
]
