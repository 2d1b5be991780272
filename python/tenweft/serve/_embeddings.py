"""The answer of /v1/embeddings."""

import base64
from collections.abc import Generator
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from ..tasks import Embedder
from ._errors import ApiError
from ._fields import Fields
from ._reply import Answer
from ._requests import is_text

MOST_INPUTS = 2048
_STEP = 256  # texts between two looks at whether the client is still there

Vectors: TypeAlias = npt.NDArray[np.float32]


class EmbeddingAnswer(Answer[tuple[Vectors, int]]):
    def __init__(self, name: str, embedder: Embedder, body: Fields, truncates: bool) -> None:
        self._name, self._embedder, self._truncates = name, embedder, truncates
        self._texts = _texts(body)
        self._dimensions = body.integer("dimensions", 1, embedder.width)
        self._is_base64 = body.choice("encoding_format", "float", "base64") == "base64"
        body.finish(["user"])

    def steps(self) -> Generator[tuple[Vectors, int], None, None]:
        for start in range(0, len(self._texts), _STEP):
            texts = self._texts[start : start + _STEP]
            try:
                vectors, tokens = self._embedder.embed(
                    texts, truncate=self._truncates, dimensions=self._dimensions
                )
            except ValueError as error:
                where = f"input[{start}:]" if start else "input"
                raise ApiError(f"{where}: {error}", "input") from None
            yield np.asarray(vectors), tokens

    def whole(self, items: list[tuple[Vectors, int]]) -> dict[str, Any]:
        rows = (row for vectors, _ in items for row in vectors)
        data = [
            {"object": "embedding", "index": index, "embedding": self._encode(row)}
            for index, row in enumerate(rows)
        ]
        usage = dict.fromkeys(["prompt_tokens", "total_tokens"], sum(count for _, count in items))
        return {"object": "list", "data": data, "model": self._name, "usage": usage}

    def _encode(self, row: Vectors) -> Any:
        return (
            base64.b64encode(row.astype("<f4").data).decode() if self._is_base64 else row.tolist()
        )


def _texts(body: Fields) -> list[str]:
    given = body.take("input")
    texts = given if isinstance(given, list) else [given]
    if texts and isinstance(texts[0], int | list):
        # Clients make them with OpenAI's tokenizer, so the vectors would be of other texts.
        body.refuse("input", "must be text: token ids are not supported")
    if not (0 < len(texts) <= MOST_INPUTS and all(is_text(each) and each for each in texts)):
        body.refuse("input", f"must be a text, or from 1 to {MOST_INPUTS} texts, and none empty")
    return texts
