"""Exports well-known networks through either of PyTorch's exporters, with dynamic axes.

A network has its published weights, which are downloaded, or seeded random ones. It needs the
packages onnx, onnxscript, torch and transformers.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch
import transformers as hf

EXPORTERS = ("torchscript", "dynamo")
OPSETS = {"torchscript": 17, "dynamo": None}  # the usual choice, and the exporter's own

Tensors = dict[str, Any]
Axes = tuple[int | str, ...]  # a name stands for a dynamic axis

# Tracing would take a size of 1, or two equal sizes, for a rule.
TRACED_SIZES = {"batch": 2, "length": 7, "past": 5, "total": 12, "height": 160, "width": 192}


@dataclass
class Network:
    repository: str
    kind: str  # the class in transformers
    config: Callable[[], Any]
    inputs: dict[str, Axes]
    outputs: list[str]
    forward: Callable[[Any, Tensors], tuple[Any, ...]] | None = None
    renamed: dict[str, str] = field(default_factory=dict)  # patterns of the published names


def resnet_backbone_names() -> dict[str, str]:
    """DETR is published with timm's ResNet. These names load it into that of transformers."""
    parts = {"downsample.0": "shortcut.convolution", "downsample.1": "shortcut.normalization"}
    for index in range(3):
        parts[f"conv{index + 1}"] = f"layer.{index}.convolution"
        parts[f"bn{index + 1}"] = f"layer.{index}.normalization"
    names = {
        r"\.model\.conv1\.": ".model.embedder.embedder.convolution.",
        r"\.model\.bn1\.": ".model.embedder.embedder.normalization.",
    }
    for stage, count in enumerate((3, 4, 6, 3)):
        for block in range(count):
            theirs, ours = f"layer{stage + 1}.{block}", f"encoder.stages.{stage}.layers.{block}"
            names |= {f"{theirs}.{old}": f"{ours}.{new}" for old, new in parts.items()}
    return names


def detr_config() -> Any:
    return hf.DetrConfig(backbone_config=hf.ResNetConfig(out_features=["stage4"]), num_labels=91)


def whisper_encoder(model: Any, inputs: Tensors) -> tuple[Any, ...]:
    return (model.model.encoder(**inputs).last_hidden_state,)


def whisper_decoder(model: Any, inputs: Tensors) -> tuple[Any, ...]:
    mask = torch.ones_like(inputs["input_ids"])  # Without one, the older exporter lacks an op.
    states = model.model.decoder(**inputs, attention_mask=mask, use_cache=False)
    return (model.proj_out(states.last_hidden_state),)


def cache_names(prefix: str, layers: int) -> list[str]:
    return [f"{prefix}.{layer}.{part}" for layer in range(layers) for part in ("key", "value")]


def decoder_inputs(layers: int, heads: int, depth: int) -> dict[str, Axes]:
    inputs: dict[str, Axes] = {
        "input_ids": ("batch", "length"),
        "attention_mask": ("batch", "total"),
        "position_ids": ("batch", "length"),
    }
    return inputs | dict.fromkeys(cache_names("past", layers), ("batch", heads, "past", depth))


def step_with_cache(model: Any, inputs: Tensors) -> tuple[Any, ...]:
    past = [inputs.pop(name) for name in list(inputs) if name.startswith("past.")]
    cache = hf.DynamicCache()
    for layer, pair in enumerate(zip(past[::2], past[1::2], strict=True)):
        cache.update(*pair, layer)
    logits = model(**inputs, past_key_values=cache, use_cache=True).logits
    return logits, *(part for layer in cache.layers for part in (layer.keys, layer.values))


IMAGES: dict[str, Axes] = {"pixel_values": ("batch", 3, "height", "width")}
NETWORKS = {
    "resnet-50": Network(
        "microsoft/resnet-50",
        "ResNetForImageClassification",
        lambda: hf.ResNetConfig(num_labels=1000),
        IMAGES,
        ["logits"],
    ),
    "vit": Network(
        "google/vit-base-patch16-224",
        "ViTForImageClassification",
        lambda: hf.ViTConfig(num_labels=1000),
        {"pixel_values": ("batch", 3, 224, 224)},
        ["logits"],
    ),
    "detr": Network(
        "facebook/detr-resnet-50",
        "DetrForObjectDetection",
        detr_config,
        IMAGES,
        ["logits", "pred_boxes"],
        renamed=resnet_backbone_names(),
    ),
    "whisper-encoder": Network(
        "openai/whisper-tiny",
        "WhisperForConditionalGeneration",
        hf.WhisperConfig,
        {"input_features": ("batch", 80, 3000)},
        ["last_hidden_state"],
        whisper_encoder,
    ),
    "whisper-decoder": Network(
        "openai/whisper-tiny",
        "WhisperForConditionalGeneration",
        hf.WhisperConfig,
        {"input_ids": ("batch", "length"), "encoder_hidden_states": ("batch", 1500, 384)},
        ["logits"],
        whisper_decoder,
    ),
    "gpt2": Network(
        "openai-community/gpt2",
        "GPT2LMHeadModel",
        hf.GPT2Config,
        decoder_inputs(12, 12, 64),
        ["logits", *cache_names("present", 12)],
        step_with_cache,
    ),
    "bert": Network(
        "google-bert/bert-base-uncased",
        "BertModel",
        hf.BertConfig,
        dict.fromkeys(["input_ids", "attention_mask", "token_type_ids"], ("batch", "length")),
        ["last_hidden_state", "pooler_output"],
    ),
    "minilm": Network(
        "sentence-transformers/all-MiniLM-L6-v2",
        "BertModel",
        lambda: hf.BertConfig(hidden_size=384, num_hidden_layers=6, intermediate_size=1536),
        dict.fromkeys(["input_ids", "attention_mask", "token_type_ids"], ("batch", "length")),
        ["last_hidden_state"],
    ),
}
NETWORKS["multilingual"] = replace(
    NETWORKS["minilm"],
    repository="sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    config=lambda: hf.BertConfig(vocab_size=250037, hidden_size=384, intermediate_size=1536),
)


def published(network: Network) -> Any:
    options = (
        {"config": network.config(), "key_mapping": network.renamed} if network.renamed else {}
    )
    model, report = getattr(hf, network.kind).from_pretrained(
        network.repository, output_loading_info=True, **options
    )
    if report["missing_keys"]:
        raise ValueError(f"{network.repository} lacks {sorted(report['missing_keys'])}")
    return model.eval()


def seeded(network: Network) -> Any:
    """Biases and norms are random too, or an exporter would drop the zeros and share the ones."""
    torch.manual_seed(0)
    model = getattr(hf, network.kind)(network.config()).eval()
    for name, weight in model.state_dict().items():
        if weight.ndim == 1:
            weight += 0.05 * torch.randn_like(weight)
        if name.endswith("layer.2.normalization.weight"):
            weight *= 0.2  # keeps the sum of a ResNet's sixteen branches near 1
    return model


def random_inputs(network: Network, **sizes: int) -> Tensors:
    generator = torch.Generator().manual_seed(0)
    inputs = {}
    for name, axes in network.inputs.items():
        shape = [sizes[axis] if isinstance(axis, str) else axis for axis in axes]
        if name == "attention_mask":
            inputs[name] = torch.ones(shape, dtype=torch.int64)
            inputs[name][1:, -2:] = 0  # All rows but the first are padded.
        elif name == "position_ids":
            inputs[name] = torch.arange(shape[1]).repeat(shape[0], 1) + sizes["past"]
        elif name.endswith("_ids"):
            count = 2 if name == "token_type_ids" else 1000
            inputs[name] = torch.randint(count, shape, generator=generator)
        else:
            inputs[name] = torch.randn(shape, generator=generator)
    return inputs


class Flat(torch.nn.Module):  # type: ignore[misc]
    """A network that takes and gives plain tuples of tensors, as an ONNX graph does."""

    def __init__(self, network: Network, model: Any) -> None:
        super().__init__()
        self.network, self.model = network, model

    def forward(self, *tensors: Any) -> tuple[Any, ...]:
        inputs = dict(zip(self.network.inputs, tensors, strict=True))
        if self.network.forward:
            return self.network.forward(self.model, inputs)
        results = self.model(**inputs)
        return tuple(results[name] for name in self.network.outputs)


def export(network: Network, model: Any, exporter: str, path: Path) -> None:
    """The newer exporter puts the weights in a second file, beside `path`."""
    axes = {
        name: {index: axis for index, axis in enumerate(shape) if isinstance(axis, str)}
        for name, shape in network.inputs.items()
    }
    dynamo, inputs = exporter == "dynamo", random_inputs(network, **TRACED_SIZES)
    torch.onnx.export(
        Flat(network, model).eval(),
        tuple(x.to(model.dtype) if x.is_floating_point() else x for x in inputs.values()),
        path,
        input_names=list(network.inputs),
        output_names=network.outputs,
        opset_version=OPSETS[exporter],
        dynamo=dynamo,
        verbose=False,
        **({"dynamic_shapes": (tuple(axes.values()),)} if dynamo else {"dynamic_axes": axes}),
    )
