"""Each family of language models, from both kinds of file. tests/models has transformers' word."""

import json

import gguf
import numpy as np
import pytest

from tiny_families import CASES, TOKENS, TOLERANCE, Family, probed, stepwise, worst_error


def assert_right(family, folder, files, *options):
    logits = probed(folder, files, "--prefill", 13, *options)
    assert worst_error(logits, stepwise(family.logits, 13)) < TOLERANCE


def refusal(folder, files, *options):
    return probed(folder, files, *options, code=1)


@pytest.mark.parametrize("name", CASES)
def test_each_family_from_each_container(name, tmp_path):
    family = Family(name)
    assert_right(family, tmp_path, family.write_folder(tmp_path, shards=3), "--piece", 333)
    if family.case.metadata is not None:
        assert_right(family, tmp_path, family.write_gguf(tmp_path, most=7), "--chunk", 5)


@pytest.mark.parametrize(("name", "position"), [("mistral", 9), ("phi3", 9), ("phi3", 20)])
def test_going_back_past_a_window_and_to_a_short_text(name, position, tmp_path):
    family = Family(name)
    logits = probed(tmp_path, family.write_folder(tmp_path), "--rewind", position)
    expected = [family.logits(TOKENS), family.logits(TOKENS[: position + 1])[-1:]]
    assert worst_error(logits, np.concatenate(expected)) < TOLERANCE


@pytest.mark.parametrize("name", ["qwen3", "llama 3"])
@pytest.mark.parametrize("apart", ["attn_q", "attn_k", "attn_v", "ffn_up"])
def test_a_matrix_in_another_dtype_than_its_neighbours(name, apart, tmp_path):
    family = Family(name)
    assert_right(family, tmp_path, family.write_gguf(tmp_path, {f"{apart}.weight": "F32"}))


@pytest.mark.parametrize(("kind", "dtype"), [("Q8_0", "float16"), ("Q4_0", "bfloat16")])
@pytest.mark.parametrize("name", ["phi3", "mistral"])
def test_quantizing_while_loading(name, kind, dtype, tmp_path):
    family, blocks = Family(name), gguf.GGMLQuantizationType[kind]
    folder, file = family.write_folder(tmp_path, dtype, shards=2), family.write_gguf(tmp_path)
    for key, values in family.weights.items():
        if values.ndim == 2:
            family.weights[key] = gguf.dequantize(gguf.quantize(np.float32(values), blocks), blocks)
    for files in (folder, file):
        assert_right(family, tmp_path, files, "--quantize", kind.lower(), "--piece", 1001)
    files = family.write_gguf(tmp_path, {"ffn_down.weight": "Q5_0"})
    assert "ffn_down.weight is q5_0 already" in refusal(tmp_path, files, "--quantize", kind.lower())


@pytest.mark.parametrize("prefix", ["language_model.model.", "model.language_model."])
def test_the_text_part_of_a_model_that_sees_images(prefix, tmp_path):
    family = Family("gemma3")
    expected = family.logits(TOKENS)
    family.config = {"model_type": "gemma3", "text_config": family.config, "vision_config": {}}
    family.weights = {name.replace("model.", prefix): x for name, x in family.weights.items()}
    family.weights["vision_tower.vision_model.post_layernorm.weight"] = np.ones(3)
    assert worst_error(probed(tmp_path, family.write_folder(tmp_path)), expected) < TOLERANCE


def test_folders_as_other_exporters_write_them(tmp_path):
    family = Family("qwen3")
    expected = family.logits(TOKENS)
    family.weights["lm_head.weight"] = family.weights.pop("model.embed_tokens.weight")
    family.weights["model.layers.0.self_attn.rotary_emb.inv_freq"] = np.ones(8)
    files = family.write_folder(tmp_path, "float32")
    config = dict(reversed(family.config.items())) | {"hidden_size": 64.0, "": [{"a": []}]}
    (tmp_path / "config.json").write_text(json.dumps(config, indent=1), "utf-8-sig", newline="\r\n")
    assert worst_error(probed(tmp_path, files), expected) < TOLERANCE


def test_gguf_files_that_llama_cpp_runs(tmp_path):
    family = Family("qwen3")
    family.metadata |= {
        "attention.head_count_kv": [2, 2],
        "attention.sliding_window": 0,
        "rope.scaling.factor": 0.0,
        "rope.scaling.finetuned": True,
        "rope.scaling.yarn_ext_factor": -1.0,
        "expert_count": 0,
        "remark": "any",
    }
    bias = np.linspace(-1, 1, 96)
    expected = family.logits(TOKENS) + bias
    family.weights["lm_head.bias"] = bias
    assert worst_error(probed(tmp_path, family.write_gguf(tmp_path)), expected) < TOLERANCE


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("attn_logit_softcapping", 50.0),
        ("attention.causal", False),
        ("attention.max_alibi_bias", 8.0),
        ("attention.temperature_scale", 0.1),
        ("attention.head_count_kv", [2, 1]),
        ("attention.sliding_window_pattern", [True]),
        ("attention.key_length_swa", 8),
        ("logit_scale", 8.0),
        ("rope.dimension_sections", [4, 4]),
        ("rope.scaling.type", "dynamic"),
        ("rope.scaling.yarn_log_multiplier", 0.1),
        ("rope.scaling.yarn_ext_factor", 0.5),
        ("rope.scaling.unheard_of", 2.0),
    ],
)
def test_gguf_keys_that_are_refused_by_name(key, value, tmp_path):
    family = Family("qwen2")
    family.metadata[key] = value
    assert f"qwen2.{key}" in refusal(tmp_path, family.write_gguf(tmp_path))


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("qwen3", {"model_type": "qwen3_moe"}, "model_type 'qwen3_moe' is not supported"),
        ("qwen3", {"model_type": None}, "has no model_type"),
        ("qwen3", {"quantization_config": {"bits": 4}}, "quantization_config is set"),
        ("qwen3", {"hidden_act": "mish"}, "hidden_act is 'mish'"),
        ("qwen3", {"hidden_size": "64"}, "hidden_size is not one integer"),
        ("qwen3", {"partial_rotary_factor": 0.5}, "partial_rotary_factor is 0.5"),
        ("qwen3", {"rope_scaling": "yarn"}, "rope_scaling is not an object"),
        ("qwen3", {"rope_scaling": {"type": "ntk"}}, "rope_type is 'ntk'"),
        ("qwen3", {"rope_scaling": {"type": "linear"}}, "no rope_scaling.factor"),
        ("qwen3", {"rope_parameters": {"mrope_section": [8]}}, "rope_parameters.mrope_section"),
        ("qwen3", {"layer_types": ["linear_attention"] * 2}, "has 'linear_attention'"),
        ("qwen3", {"attention_bias": True}, "q_proj.bias is missing"),
        ("qwen3", {"tie_word_embeddings": False}, "lm_head.weight is missing"),
        ("qwen3", {"num_hidden_layers": 1}, "has no place in this qwen3 model"),
        ("llama 3", {"mlp_bias": False}, "proj.bias' has no place"),
        ("gemma3", {"attn_logit_softcapping": 50.0}, "attn_logit_softcapping is set"),
        ("gemma3", {"use_bidirectional_attention": True}, "use_bidirectional_attention is set"),
        ("gemma3", {"rope_parameters": {"rope_theta": 9}}, "rope_parameters.rope_theta"),
        ("phi3", {"partial_rotary_factor": 0.5}, "short_factor is not a list of 4"),
    ],
)
def test_configurations_that_are_refused_by_name(name, changes, message, tmp_path):
    family = Family(name)
    family.config |= changes
    assert message in refusal(tmp_path, family.write_folder(tmp_path))


def test_shards_that_do_not_make_one_model(tmp_path):
    paths, *config = Family("qwen3").write_folder(tmp_path, shards=2)
    first = paths.split(",")[0]
    assert "is missing" in refusal(tmp_path, [first, *config])
    assert "is in two files" in refusal(tmp_path, [f"{paths},{first}", *config])
