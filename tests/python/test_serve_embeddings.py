"""The server's embeddings, through the official client."""

import numpy as np
import pytest

import tenweft as tw
from serving import Running, error_of, serving, start
from tiny_model import Model
from tiny_tasks import write_embedder

TEXTS = ["the loom", "a", "she weaves the warp and the weft"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("e") / "vectors"
    write_embedder(folder)
    return folder


@pytest.fixture(scope="module")
def embedder(folder):
    return tw.tasks.embedder(folder)


@pytest.fixture(scope="module")
def server(embedder):
    with serving({"vectors": embedder}) as running:
        yield running


def embed(server, texts, **options):
    # The client asks for base64 by default, and would check the types before it decodes that.
    server.client._strict_response_validation = "encoding_format" in options
    reply = server.client.embeddings.create(model="vectors", input=texts, **options)
    assert [each.index for each in reply.data] == list(range(len(reply.data)))
    assert reply.usage.prompt_tokens == reply.usage.total_tokens
    return np.array([each.embedding for each in reply.data]), reply.usage.total_tokens


@pytest.mark.parametrize("options", [{}, {"encoding_format": "float"}], ids=["base64", "float"])
def test_vectors_are_the_librarys(server, embedder, options):
    for texts in (TEXTS[0], TEXTS, TEXTS * 100):
        vectors, tokens = embed(server, texts, **options)
        expected, count = embedder.embed([texts] if isinstance(texts, str) else texts)
        np.testing.assert_allclose(vectors, expected, atol=1e-5)
        assert tokens == count


def test_dimensions(server):
    first = embed(server, TEXTS)[0][:, :3]
    expected = first / np.linalg.norm(first, axis=1, keepdims=True)
    np.testing.assert_allclose(embed(server, TEXTS, dimensions=3)[0], expected, atol=1e-5)


def test_a_long_text_is_cut_only_if_asked(server, embedder):
    text = "a " * embedder.max_length
    assert error_of(server.ask("embeddings", {"input": text}), 400)["param"] == "input"
    with serving({"vectors": embedder}, truncates=True) as cutting:
        assert embed(cutting, text)[1] == embedder.max_length


@pytest.mark.parametrize(
    ("key", "value"),
    [("dimensions", 0), ("dimensions", 10**6), ("encoding_format", "int8"), ("task", "query")]
    + [("input", bad) for bad in (None, "", [], [1, 2], [[1]], ["a", 1], ["a"] * 2049)],
)
def test_refusals(server, key, value):
    assert error_of(server.ask("embeddings", {"input": "a", key: value}), 400)["param"] == key


def test_an_embedder_does_not_write(server):
    assert error_of(server.ask("completions", {"prompt": "a"}), 400)["param"] == "model"


def test_the_command_serves_either_kind_or_both(folder, tmp_path):
    path = Model(layers=1).write(tmp_path / "m.gguf")
    both = (path, "--name", "tiny", "--embedder", folder)
    for args, names in (((folder,), "vectors"), (both, "tiny and vectors")):
        with start(*args) as process:
            try:
                line = process.stdout.readline()
                assert line.startswith(f"Serving {names} at ")
                assert embed(Running(line.split()[-1]), TEXTS)[0].shape[0] == len(TEXTS)
            finally:
                process.terminate()
