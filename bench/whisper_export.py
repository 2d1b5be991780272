"""Exports Whisper in the layout of Optimum, with its names for the inputs and the outputs.

It needs the packages onnx, torch and transformers.
"""

import hashlib
import io
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn import functional

import onnx
from onnx import helper, numpy_helper

FLOAT, HALF = onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16
PARTS = ("decoder.key", "decoder.value", "encoder.key", "encoder.value")


# The classes of transformers' caches change between its versions, so this calls only its layers.
def heads(attention: Any, x: Any) -> Any:
    return x.view(x.shape[0], -1, attention.num_heads, attention.head_dim).transpose(1, 2)


def keys_and_values(attention: Any, x: Any) -> list[Any]:
    return [heads(attention, attention.k_proj(x)), heads(attention, attention.v_proj(x))]


def attend(attention: Any, x: Any, cache: list[Any], causal: bool = False) -> Any:
    queries = heads(attention, attention.q_proj(x))
    mixed = functional.scaled_dot_product_attention(queries, *cache, is_causal=causal)
    return attention.out_proj(mixed.transpose(1, 2).reshape(x.shape))


def feed_forward(layer: Any, x: Any) -> Any:
    return x + layer.fc2(functional.gelu(layer.fc1(layer.final_layer_norm(x))))


class Encoder(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.encoder = model.model.encoder

    def forward(self, features: Any) -> Any:
        x = functional.gelu(self.encoder.conv2(functional.gelu(self.encoder.conv1(features))))
        x = x.permute(0, 2, 1) + self.encoder.embed_positions.weight
        for layer in self.encoder.layers:
            y = layer.self_attn_layer_norm(x)
            x = x + attend(layer.self_attn, y, keys_and_values(layer.self_attn, y))
            x = feed_forward(layer, x)
        return self.encoder.layer_norm(x)


class Decoder(torch.nn.Module):  # type: ignore[misc]
    """It takes the encoder's states, or else a cache and one token."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.decoder, self.head = model.model.decoder, model.proj_out

    def forward(self, ids: Any, *given: Any) -> tuple[Any, ...]:
        has_past, present = len(given) > 1, []
        start = given[0].shape[2] if has_past else 0
        positions = self.decoder.embed_positions.weight[start : start + ids.shape[1]]
        x = self.decoder.embed_tokens(ids) + positions
        for index, layer in enumerate(self.decoder.layers):
            y, past = layer.self_attn_layer_norm(x), given[4 * index : 4 * index + 4]
            own = keys_and_values(layer.self_attn, y)
            if has_past:
                own = [torch.cat(pair, 2) for pair in zip(past[:2], own, strict=True)]
            heard = list(past[2:]) if has_past else keys_and_values(layer.encoder_attn, given[0])
            x = x + attend(layer.self_attn, y, own, causal=not has_past)
            x = x + attend(layer.encoder_attn, layer.encoder_attn_layer_norm(x), heard)
            x = feed_forward(layer, x)
            present += own if has_past else own + heard
        return self.head(self.decoder.layer_norm(x)), *present


def to_half(model: Any) -> None:
    graph = model.graph
    attributes = [(node.op_type, a) for node in graph.node for a in node.attribute]
    for tensor in [*graph.initializer, *(a.t for _, a in attributes if a.HasField("t"))]:
        if tensor.data_type == FLOAT:
            halves = numpy_helper.to_array(tensor).astype(np.float16)
            tensor.CopyFrom(numpy_helper.from_array(halves, tensor.name))
    for op, attribute in attributes:
        if (op, attribute.name, attribute.i) == ("Cast", "to", FLOAT):
            attribute.i = HALF
    for value in [*graph.input, *graph.output, *graph.value_info]:
        if value.type.tensor_type.elem_type == FLOAT:
            value.type.tensor_type.elem_type = HALF


def trace(module: Any, inputs: dict[str, Any], outputs: list[str], half: bool) -> Any:
    axes = {name: {0: "batch"} for name in [*inputs, *outputs]}
    for name, named in axes.items():
        if "." in name or name in ("input_ids", "logits"):
            named[2 if "." in name else 1] = f"{name}_length"
    file = io.BytesIO()
    torch.onnx.export(
        module.eval(),
        tuple(inputs.values()),
        file,
        input_names=list(inputs),
        output_names=outputs,
        dynamic_axes=axes,
        opset_version=17,
        dynamo=False,
    )
    model = onnx.load_from_string(file.getvalue())
    if half:
        to_half(model)
    return model


def merge(first: Any, later: Any) -> Any:
    """One If over the two, which share their weights. The second's encoder cache is empty."""
    weights, branches = {}, []
    for graph in (first.graph, later.graph):
        renamed = {t.name: hashlib.sha256(t.raw_data).hexdigest()[:16] for t in graph.initializer}
        for tensor in graph.initializer:
            renamed[tensor.name] += str(list(tensor.dims))
            tensor.name = renamed[tensor.name]
            weights[tensor.name] = tensor
        for node in graph.node:
            node.input[:] = [renamed.get(name, name) for name in node.input]
        nodes, outputs = list(graph.node), {value.name: value for value in graph.output}
        for value in (value for value in first.graph.output if value.name not in outputs):
            empty = helper.make_tensor("", value.type.tensor_type.elem_type, (0, 1, 1, 1), [])
            nodes.append(helper.make_node("Constant", [], [value.name], value=empty))
        ordered = [outputs.get(value.name, value) for value in first.graph.output]
        branches.append(helper.make_graph(nodes, graph.name, [], ordered))
    names = [value.name for value in first.graph.output]
    choice = helper.make_node(
        "If", ["use_cache_branch"], names, else_branch=branches[0], then_branch=branches[1]
    )
    flag = helper.make_tensor_value_info("use_cache_branch", onnx.TensorProto.BOOL, [1])
    inputs = [*first.graph.input, *later.graph.input[1:], flag]
    graph = helper.make_graph([choice], "merged", inputs, first.graph.output, [*weights.values()])
    return helper.make_model(graph, opset_imports=first.opset_import, ir_version=first.ir_version)


def export(model: Any, folder: Path, *, merged: bool = True, half: bool = False) -> None:
    """Writes the ONNX files of a model that is in f32."""
    config = model.config
    cache = [f"{layer}.{part}" for layer in range(config.decoder_layers) for part in PARTS]
    features = torch.zeros(1, config.num_mel_bins, 2 * config.max_source_positions)
    states = torch.zeros(1, config.max_source_positions, config.d_model)
    ids = torch.zeros(1, 3, dtype=torch.int64)
    with torch.no_grad():
        encoder = trace(Encoder(model), {"input_features": features}, ["last_hidden_state"], half)
        inputs = {"input_ids": ids, "encoder_hidden_states": states}
        first = trace(Decoder(model), inputs, ["logits", *(f"present.{n}" for n in cache)], half)
        past = zip(cache, Decoder(model)(ids, states)[1:], strict=True)
        inputs = {"input_ids": ids[:, :1]} | {f"past_key_values.{name}": x for name, x in past}
        outputs = ["logits", *(f"present.{name}" for name in cache if ".decoder." in name)]
        later = trace(Decoder(model), inputs, outputs, half)
    files = {"encoder_model": encoder}
    if merged:
        files["decoder_model_merged"] = merge(first, later)
    else:
        files |= {"decoder_model": first, "decoder_with_past_model": later}
    (folder / "onnx").mkdir(parents=True, exist_ok=True)
    for name, proto in files.items():
        onnx.save(proto, folder / "onnx" / f"{name}.onnx")
