"""Downloads SmolLM2, converts it to GGUF, and has llama.cpp quantise it."""

import json
import subprocess
from functools import cache
from pathlib import Path

import gguf
import torch
from huggingface_hub import snapshot_download
from safetensors.torch import load_file

from command import COMMAND

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
FORMATS = ("f16", "q8_0", "q4_0", "q4_k_m")
FOLDER = COMMAND.parent / "models"

LAYER_NAMES = {
    "input_layernorm": "attn_norm",
    "self_attn.q_proj": "attn_q",
    "self_attn.k_proj": "attn_k",
    "self_attn.v_proj": "attn_v",
    "self_attn.o_proj": "attn_output",
    "post_attention_layernorm": "ffn_norm",
    "mlp.gate_proj": "ffn_gate",
    "mlp.up_proj": "ffn_up",
    "mlp.down_proj": "ffn_down",
}


@cache
def download():
    wanted = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]
    return Path(snapshot_download(MODEL, allow_patterns=wanted))


def read_json(name):
    return json.loads((download() / name).read_text(encoding="utf-8"))


def gguf_names(config):
    """Each tensor's name in GGUF, by its name in transformers. The output layer is tied."""
    names = {"model.embed_tokens": "token_embd", "model.norm": "output_norm"}
    for layer in range(config["num_hidden_layers"]):
        for theirs, ours in LAYER_NAMES.items():
            names[f"model.layers.{layer}.{theirs}"] = f"blk.{layer}.{ours}"
    return {f"{theirs}.weight": f"{ours}.weight" for theirs, ours in names.items()}


def reorder_rotary_rows(name, weight, config, *, to_gguf):
    """transformers rotates element j of a head with j + depth / 2, and GGUF 2j with 2j + 1."""
    if not name.endswith(("q_proj.weight", "k_proj.weight")):
        return weight
    pairs = config["hidden_size"] // config["num_attention_heads"] // 2
    head = (2, pairs) if to_gguf else (pairs, 2)
    return weight.reshape(-1, *head, weight.shape[1]).swapaxes(1, 2).reshape(weight.shape)


def add_hyperparameters(writer, config):
    writer.add_name(MODEL.split("/")[1])
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_vocab_size(config["vocab_size"])


def add_tokenizer(writer, config):
    tokenizer = read_json("tokenizer.json")
    ids = tokenizer["model"]["vocab"]
    types = [gguf.TokenType.NORMAL] * len(ids)
    for token in tokenizer["added_tokens"]:
        is_control = token["special"]
        types[token["id"]] = gguf.TokenType.CONTROL if is_control else gguf.TokenType.USER_DEFINED
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(ids, key=ids.get))
    writer.add_token_types(types)
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(read_json("tokenizer_config.json")["chat_template"])


def convert(path):
    config = read_json("config.json")
    weights = load_file(download() / "model.safetensors")
    writer = gguf.GGUFWriter(path, "llama")
    add_hyperparameters(writer, config)
    add_tokenizer(writer, config)
    for name, stored_name in gguf_names(config).items():
        weight = reorder_rotary_rows(name, weights[name], config, to_gguf=True)
        dtype = torch.float16 if weight.ndim == 2 else torch.float32
        writer.add_tensor(stored_name, weight.to(dtype).numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def run_llama_cpp(program, *args):
    """All that the program prints."""
    done = subprocess.run([program, *map(str, args)], capture_output=True, errors="replace")
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def model_file(file_format):
    """The path of the model in one of FORMATS. It is made once, and kept."""
    path = FOLDER / f"smollm2-{file_format}.gguf"
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(".part")
        if file_format == "f16":
            convert(unfinished)
        else:
            run_llama_cpp("llama-quantize", model_file("f16"), unfinished, file_format)
        unfinished.replace(path)
    return path


def decoded_weights(file_format):
    """A file's weights as the gguf package decodes them, named and ordered for transformers."""
    config = read_json("config.json")
    stored = {tensor.name: tensor for tensor in gguf.GGUFReader(model_file(file_format)).tensors}
    weights = {}
    for name, stored_name in gguf_names(config).items():
        tensor = stored[stored_name]
        weight = torch.tensor(gguf.dequantize(tensor.data, tensor.tensor_type))
        weights[name] = reorder_rotary_rows(name, weight, config, to_gguf=False)
    return weights | {"lm_head.weight": weights["model.embed_tokens.weight"]}
