"""Folders with tiny random models, in the layout of Optimum."""

import json

import onnx
from onnx_graphs import normal, parse
from tiny_vocabulary import write_bert

WORDS = "hello world , ! ? the a cat dog sat ran on mat query : passage Up up"
WIDTH, POSITIONS = 8, 48
LABELS = ["cat", "dog", "bird", "fish", "frog", "crab"]

# One layer of attention, so that padding and positions matter.
ENCODER = """
(int64[b, n] input_ids, int64[b, n] attention_mask, int64[b, n] token_type_ids)
=> (float[b, n, width] last_hidden_state) {
    size = Shape<start = 1>(input_ids)
    places = Slice(positions, zero, size)
    words = Gather(table, input_ids)
    kinds = Gather(types, token_type_ids)
    placed = Add(words, places)
    x = Add(placed, kinds)
    keys = Transpose<perm = [0, 2, 1]>(x)
    scores = MatMul(x, keys)
    flags = Cast<to = 9>(attention_mask)
    seen = Unsqueeze(flags, one)
    masked = Where(seen, scores, lowest)
    shares = Softmax(masked)
    mixed = MatMul(shares, x)
    last_hidden_state = Add(x, mixed)
}"""

CLASSIFIER = """
(float[b, 3, h, w] pixel_values) => (float[b, n] logits) {
    features = Conv(pixel_values, filters)
    active = Relu(features)
    means = GlobalAveragePool(active)
    logits = Flatten(means)
}"""


def write_json(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value))


def encoder(graph=ENCODER, seed=0):
    sizes = {"table": 4 + len(WORDS.split()), "positions": POSITIONS, "types": 2}
    weights = {name: normal(size, WIDTH, seed=seed) / 3 for name, size in sizes.items()}
    return parse(graph, zero=[0], one=[1], lowest=-1e9, **weights)


def write_embedder(folder, model=None):
    write_bert(folder, WORDS)
    write_json(folder / "config.json", {"hidden_size": WIDTH, "max_position_embeddings": POSITIONS})
    (folder / "onnx").mkdir()
    onnx.save(model or encoder(), folder / "onnx/model.onnx")
    return folder


def write_classifier(folder, config=None, **processor):
    config = {"model_type": "vit", "id2label": dict(enumerate(LABELS)), **(config or {})}
    write_json(folder / "config.json", config)
    write_json(folder / "preprocessor_config.json", {"size": 12, **processor})
    onnx.save(parse(CLASSIFIER, filters=normal(len(LABELS), 3, 2, 2)), folder / "model.onnx")
    return folder
