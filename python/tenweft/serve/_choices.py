"""One choice of an answer, from its pieces, in the shapes of the two endpoints for text."""

import codecs
from typing import Any

from ..llm import Model, Piece

_LEAST_LOGPROB = -9999.0  # OpenAI's stand-in for minus infinity


class Choice:
    """Gathers pieces. `flush` gives what has come since it was last called."""

    def __init__(self, model: Model, index: int, prompt: Any, has_logprobs: bool) -> None:
        self.finish_reason: str | None = None
        self.reasoning_tokens = 0
        self._model, self._index, self._has_logprobs = model, index, has_logprobs
        self._texts: list[str] = []
        self._reasonings: list[str] = []
        self._spoken: list[Piece] = []
        self._held: list[Piece] = []  # with no text yet: it may prove reasoning, or a stop string

    def add(self, piece: Piece) -> None:
        self._held.append(piece)
        if piece.reasoning:
            self._reasonings.append(piece.reasoning)
        if piece.text:
            self._texts.append(piece.text)
            if self._has_logprobs:
                self._spoken += filter(self._is_spoken, self._held)
            self._held.clear()
        elif piece.reasoning or self._is_around_reasoning(piece):
            self.reasoning_tokens += len(self._held)
            self._held.clear()

    def flush(self, is_streamed: bool) -> dict[str, Any]:
        content = self._content("".join(self._texts), "".join(self._reasonings), is_streamed)
        logprobs = self._logprobs(self._spoken) if self._has_logprobs else None
        self._texts, self._reasonings, self._spoken = [], [], []
        rest = {"logprobs": logprobs, "finish_reason": self.finish_reason}
        return {"index": self._index, **content, **rest}

    def has_news(self) -> bool:
        return bool(self._texts or self._reasonings)

    def _bytes(self, token: int) -> bytes:
        return self._model.tokenizer._bytes(token)[0]

    def _is_spoken(self, piece: Piece) -> bool:
        return not self._model.tokenizer._bytes(piece.token)[1]

    def _is_around_reasoning(self, piece: Piece) -> bool:
        return False

    def _content(self, text: str, reasoning: str, is_streamed: bool) -> dict[str, Any]:
        raise NotImplementedError

    def _logprobs(self, pieces: list[Piece]) -> dict[str, Any]:
        raise NotImplementedError


class ChatChoice(Choice):
    _has_role = False
    _has_text = False

    def add(self, piece: Piece) -> None:
        super().add(piece)
        self._has_text |= bool(piece.text)

    def _is_around_reasoning(self, piece: Piece) -> bool:
        """The closing tag, and the line breaks after it."""
        if self._has_text:
            return False
        text = self._bytes(piece.token)
        return text == b"</think>" or (self.reasoning_tokens > 0 and not text.strip(b"\n"))

    def _content(self, text: str, reasoning: str, is_streamed: bool) -> dict[str, Any]:
        message = {} if self._has_role else {"role": "assistant", "content": ""}
        self._has_role = True
        message |= {"content": text} if text else {}
        message |= {"reasoning_content": reasoning} if reasoning else {}
        return {"delta": message} if is_streamed else {"message": {**message, "refusal": None}}

    def _logprobs(self, pieces: list[Piece]) -> dict[str, Any]:
        content = [
            self._entry(piece.token, piece.logprob)
            | {"top_logprobs": [self._entry(*top) for top in piece.top_logprobs.items()]}
            for piece in pieces
        ]
        return {"content": content, "refusal": None}

    def _entry(self, token: int, logprob: float | None) -> dict[str, Any]:
        text = self._bytes(token)
        name = text.decode(errors="backslashreplace")
        return {"token": name, "logprob": _finite(logprob), "bytes": list(text)}


class CompletionChoice(Choice):
    def __init__(self, model: Model, index: int, prompt: Any, has_logprobs: bool) -> None:
        super().__init__(model, index, prompt, has_logprobs)
        if has_logprobs and not isinstance(prompt, str):
            prompt = b"".join(map(self._bytes, prompt)).decode(errors="replace")
        self._offset = len(prompt)  # in characters, from the prompt's start
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def _content(self, text: str, reasoning: str, is_streamed: bool) -> dict[str, Any]:
        return {"text": text}

    def _logprobs(self, pieces: list[Piece]) -> dict[str, Any]:
        offsets = []
        for piece in pieces:
            offsets.append(self._offset)
            self._offset += len(self._decoder.decode(self._bytes(piece.token)))
        tops = ({**piece.top_logprobs, piece.token: piece.logprob} for piece in pieces)
        return {
            "tokens": [self._name(piece.token) for piece in pieces],
            "token_logprobs": [_finite(piece.logprob) for piece in pieces],
            "top_logprobs": [{self._name(t): _finite(p) for t, p in top.items()} for top in tops],
            "text_offset": offsets,
        }

    def _name(self, token: int) -> str:
        text = self._bytes(token)
        try:
            return text.decode()
        except UnicodeDecodeError:
            return "bytes:" + "".join(f"\\x{byte:02x}" for byte in text)


def _finite(logprob: float | None) -> float:
    assert logprob is not None
    return max(_LEAST_LOGPROB, logprob)
