"""The logits that transformers gives, exactly and with the roundings that tenweft makes."""

import torch
from transformers import AutoModelForCausalLM, DynamicCache

from model_files import decoded_weights, download


class HalfCache(DynamicCache):
    def update(self, keys, values, *args, **options):
        return super().update(keys.half().float(), values.half().float(), *args, **options)


def round_to_int8(_layer, inputs):
    blocks = inputs[0].unflatten(-1, (-1, 32))
    step = blocks.abs().amax(-1, keepdim=True) / 127
    return ((blocks / step).nan_to_num().round() * step).flatten(-2)


@torch.no_grad()
def transformers_logits(file_format, ids):
    """By name: "exact" in f32, "default" with an f16 cache, "fast" with int8 activations too."""
    model = AutoModelForCausalLM.from_pretrained(download(), dtype=torch.float32)
    model.load_state_dict(decoded_weights(file_format))

    def logits(cache):
        return model(torch.tensor(ids[None]), cache=cache).logits[0].numpy()

    results = {"exact": logits(DynamicCache()), "default": logits(HalfCache())}
    for layer in model.modules():
        if isinstance(layer, torch.nn.Linear) and file_format != "f16":
            layer.register_forward_pre_hook(round_to_int8)
    return results | {"fast": logits(HalfCache())}
