"""The fused ops of transformers: ONNX Runtime's own, and the newest of ONNX's."""

import itertools

import numpy as np
import pytest
from onnxruntime.transformers import fusion_options, optimizer

import tenweft as tw
from onnx import helper
from onnx_graphs import load, normal, parse, reference
from onnx_nodes import check, expect, model_of, run, single, sweep

EVERY = range(16)
HEADS, GROUPS, DEPTH = 4, 2, 16
ANGLES = normal(40, DEPTH // 2)


def ints(*values):
    return np.array(values, np.int32)


def softmax(x):
    weights = np.exp(x - x.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def gelu(x):
    return np.asarray(tw.gelu(tw.asarray(x)))


# ---- GroupQueryAttention ----

# The number of queries, the length of the cache that comes in, and each sample's keys in all.
STEPS = {
    "prompt": (5, 0, [5]),
    "padded prompt": (5, 0, [5, 3]),
    "prompt into a buffer": (5, 12, [4, 5]),
    "first token": (1, 0, [1]),
    "token": (1, 6, [7]),
    "token into a buffer": (1, 12, [6, 8]),
    "more prompt": (3, 4, [7]),
    "more prompt into a buffer": (3, 12, [7]),
    "tokens of a batch": (1, 6, [7, 4]),
}


def grouped_inputs(step, packed=False, dtype=np.float32):
    queries, held, lengths = STEPS[step]
    q, k, v = (
        normal(len(lengths), queries, heads * DEPTH, seed=seed).astype(dtype)
        for seed, heads in enumerate((HEADS, GROUPS, GROUPS))
    )
    past = [normal(len(lengths), GROUPS, held, DEPTH, seed=s).astype(dtype) for s in (3, 4)]
    new = [np.concatenate([q, k, v], -1), None, None] if packed else [q, k, v]
    return [*new, *past, ints(*lengths) - 1, np.int32(max(lengths))]


def grouped(arrays, **attributes):
    options = {"outputs": 3, "fed": EVERY, "num_heads": HEADS, "kv_num_heads": GROUPS}
    return single(".GroupQueryAttention", arrays, **options, **attributes)


@pytest.mark.parametrize("step", sweep(*STEPS))
def test_group_query_attention(step):
    arrays, tables = grouped_inputs(step), [np.cos(ANGLES), np.sin(ANGLES)]
    queries, _, lengths = STEPS[step]
    positions = np.tile(np.arange(queries) + 9, (len(lengths), 1))
    bias = normal(len(lengths), 1, queries, max(lengths))
    expect(*grouped(arrays))
    expect(*grouped(grouped_inputs(step, packed=True) + tables, do_rotary=1, local_window_size=3))
    expect(*grouped([*arrays, *tables, positions, bias], do_rotary=1, rotary_interleaved=1))
    expect(*grouped([*arrays, None, None, None, bias, normal(HEADS)], softcap=1.5, scale=0.5))
    expect(*grouped(arrays, smooth_softmax=1, causal=0))


def test_group_query_attention_in_halves_and_with_no_cache():
    expect(*grouped(grouped_inputs("token", dtype=np.float16)), tolerance=2e-3)
    arrays = grouped_inputs("prompt")
    expect(*grouped([*arrays[:3], None, None, *arrays[5:]]))


def test_group_query_attention_normalises_its_heads():
    arrays, gains = grouped_inputs("token"), [normal(DEPTH), normal(DEPTH, seed=1)]
    model, inputs = grouped([*arrays, *[None] * 7, *gains], qk_norm_epsilon=0.1)
    for i, gain in enumerate(gains):
        x = arrays[i].reshape(-1, DEPTH)
        arrays[i] = (x / np.sqrt((x * x).mean(-1, keepdims=True) + 0.1) * gain).reshape(1, 1, -1)
    expect(model, inputs, reference(*grouped(arrays)))


def test_a_buffer_may_hold_anything_past_its_keys():
    arrays = grouped_inputs("token into a buffer")
    wanted = reference(*grouped(arrays))
    for past in arrays[3:5]:
        past[0, :, 5:] = past[1, :, 7:] = np.nan
    expect(*grouped(arrays), wanted)


@pytest.mark.parametrize("last", [-1, 7])
def test_a_bad_seqlens_k_is_an_error(last):
    model, inputs = grouped(grouped_inputs("token"))
    for given in (ints(last), tw.asarray(ints(last)) * tw.asarray(ints(1))):
        with pytest.raises(IndexError):
            np.asarray(load(model).run(inputs | {"x5": given})["y0"])


# ---- Attention and MultiHeadAttention ----


def masks(queries, keys):
    yield from (None, ints(keys, 2), ints(keys, 3, 0, 1))
    yield from (np.int32(normal(*shape) > -0.5) for shape in [(2, keys), (2, queries, keys)])


def with_first_key(mask):
    """A row of nothing but padding keeps few bits of its scores."""
    if mask is not None and mask.ndim > 1:
        mask[..., 0] = 1
    return mask


@pytest.mark.parametrize("held", sweep(None, 0, 3))
@pytest.mark.parametrize("causal", sweep(0, 1))
def test_attention(held, causal):
    past, keys = None if held is None else normal(2, 2, 3, held, 8), 5 + (held or 0)
    layer = [normal(2, 5, 10), normal(10, 72) / 3, normal(72)]
    options = {"num_heads": 3, "unidirectional": causal, "outputs": 1 if past is None else 2}
    for mask in masks(5, keys):
        check(".Attention", [*layer, with_first_key(mask), past], mask_filter_value=-3.0, **options)
    check(".Attention", [*layer, None, past], scale=0.2, fed=EVERY, **options)
    quantized = [np.uint8(layer[0] * 20 + 120), np.int8(layer[1] * 30), layer[2]]
    rest = [np.float32(0.05), np.float32(0.03), ints(keys, 2), np.uint8(120), np.int8(1), past]
    check(".QAttention", quantized + rest, **options)


def test_attention_with_other_sizes_and_masks():
    layer = [normal(2, 5, 10), normal(10, 66) / 3, normal(66)]
    options = {"num_heads": 3, "qkv_hidden_sizes": [24, 24, 18]}
    check(".Attention", [*layer, None, None, normal(1, 3, 5, 5)], **options)
    longest = with_first_key(np.int32(normal(2, 1, 9, 9) > 0))
    for mask, same in [
        (longest, longest[:, 0, :5, :5]),
        (ints(4, 2, 0, 5, 10, 0, 5, 10), ints(4, 2)),
    ]:
        wanted = reference(*single(".Attention", [*layer, same], **options))
        expect(*single(".Attention", [*layer, mask], **options), wanted)


@pytest.mark.parametrize("queries", sweep(5, 1))
@pytest.mark.parametrize("causal", sweep(0, 1))
def test_multi_head_attention(queries, causal):
    q, k, v = (normal(2, queries, 24, seed=seed) for seed in range(3))
    options = {"num_heads": 3, "unidirectional": causal, "fed": EVERY}
    for held in (0, 3):
        past = [normal(2, 3, held, 8, seed=seed) for seed in (3, 4)]
        bias = normal(2, 1, queries, queries + held)
        for mask in itertools.islice(masks(queries, queries + held), 0, None, 3):
            arrays = [q, k, v, normal(72), with_first_key(mask), bias, *past]
            check(".MultiHeadAttention", arrays, outputs=3, **options)
    wanted = reference(*single(".MultiHeadAttention", [q, k, v], **options))
    packed = np.stack([x.reshape(2, queries, 3, 8) for x in (q, k, v)], 3)
    for arrays in ([packed], [q, packed[:, :, :, 1:]]):
        expect(*single(".MultiHeadAttention", arrays, **options), wanted)


def test_cross_attention():
    q, options = normal(2, 3, 24), {"num_heads": 3, "fed": EVERY}
    check(
        ".MultiHeadAttention",
        [q, normal(2, 7, 24), normal(2, 7, 15), normal(63), ints(7, 4)],
        **options,
    )
    arrays = [q, normal(2, 3, 7, 8), normal(2, 3, 7, 8, seed=1), normal(72)]
    check(".MultiHeadAttention", arrays, **options)
    model, inputs = single(".MultiHeadAttention", [*arrays, None, normal(1, 3, 3, 7)], **options)
    model.graph.node[0].output.extend(["", "", "scores"])
    model.graph.output.append(helper.make_tensor_value_info("scores", 1, None))
    expect(model, inputs)


def test_attention_windows_and_padding():
    q, k, v, lengths = normal(2, 2, 3, 8), normal(2, 1, 9, 8), normal(2, 1, 9, 4), np.array([9, 5])
    ends, keys = lengths.reshape(2, 1, 1, 1), np.arange(9)
    ahead = keys - (ends - 3 + np.arange(3)[:, None])
    for causal, left, right in sweep(
        (1, -1, -1), (1, 2, -1), (0, -1, 0), (0, 2**40, -1), (0, 1, 1)
    ):
        seen = (keys < ends) & (ahead <= (0 if causal else right % 99)) & (-ahead <= left % 2**41)
        want = np.float32(softmax(np.where(seen, q @ k.mT / 8**0.5, -np.inf)) @ v)
        options = {"is_causal": causal, "left_window_size": left, "right_window_size": right}
        arrays = [q, k, v, None, None, None, lengths]
        expect(*single("Attention", arrays, fed=EVERY, opset=25, **options), {"y0": want})


@pytest.mark.parametrize("interleaved", sweep(0, 1))
def test_rotary_embedding(interleaved):
    tables, options = [np.cos(ANGLES), np.sin(ANGLES)], {"interleaved": interleaved, "fed": [0, 1]}
    for positions in (np.array([6]), np.array([[3, 0, 39], [5, 6, 7]])):
        for x in (normal(2, 3, 2 * DEPTH), normal(2, 2, 3, DEPTH)):
            check(".RotaryEmbedding", [x, positions, *tables], **options)
        partial = {"num_heads": 2, "rotary_embedding_dim": DEPTH}
        check(".RotaryEmbedding", [normal(2, 3, 48), positions, *tables], **partial, **options)
    with pytest.raises(IndexError, match="position_ids"):
        run(".RotaryEmbedding", [normal(1, 3, DEPTH), np.array([[0, -1, 2]]), *tables])


# ---- Norms and feed-forward layers ----


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 2e-5), (np.float16, 4e-3)])
def test_skip_norms(dtype, tolerance):
    x, gain, beta, bias = (
        normal(*s, seed=i).astype(dtype) for i, s in enumerate([(2, 3, 8), *[(8,)] * 3])
    )
    for skip in (x[::-1], x[0]):
        check(".SkipLayerNormalization", [x, skip, gain], tolerance)
        check(
            ".SkipLayerNormalization",
            [x, skip, gain, beta, bias],
            tolerance,
            outputs=4,
            epsilon=0.1,
        )
        check(".SkipSimplifiedLayerNormalization", [x, skip, gain, bias], tolerance, outputs=4)


def test_embed_layer_normalization():
    ids, segments = ints([3, 0, 8], [1, 1, 5]), ints([0, 1, 1], [0, 0, 1])
    tables, norm = [normal(9, 8), normal(6, 8), normal(2, 8)], [normal(8), normal(8, seed=1)]
    arrays = [ids, segments, *tables, *norm, ints([1, 1, 1], [1, 0, 0]), ints([5, 2, 0])]
    check(".EmbedLayerNormalization", arrays, outputs=3, fed=[0, 1, 7, 8])
    check(".EmbedLayerNormalization", [ids, None, *tables[:2], None, *norm], outputs=2)


def test_group_norm():
    x, gain, bias = normal(2, 3, 5, 6), normal(6), normal(6, seed=1)
    groups = x.reshape(2, 15, 2, 3)
    centred = groups - groups.mean((1, 3), keepdims=True)
    y = (centred / np.sqrt(groups.var((1, 3), keepdims=True) + 1e-5)).reshape(x.shape) * gain + bias
    expect(
        *single(".GroupNorm", [x, gain, bias], groups=2, activation=1), {"y0": y / (1 + np.exp(-y))}
    )
    first = single(
        ".GroupNorm", [np.moveaxis(x, 3, 1), gain, bias], groups=2, activation=0, channels_last=0
    )
    expect(*first, {"y0": np.moveaxis(y, 3, 1)})


def test_activations():
    x, other, bias = normal(2, 3, 8) * 3, normal(2, 3, 8, seed=1), normal(8)
    for op, arrays in [
        ("Gelu", [x]),
        ("FastGelu", [x]),
        ("FastGelu", [x, bias]),
        ("BiasGelu", [x, bias]),
    ]:
        check(f".{op}", arrays)
    check(".QuickGelu", [x])
    check(
        ".QuickGelu",
        [
            x,
        ],
        alpha=1.0,
    )
    with pytest.raises(ValueError, match="differ"):
        run("GeGLU", [x, other[..., :1]], opset=29)
    halves = np.split(x + bias, 2, -1)
    expect(*single(".BiasSplitGelu", [x, bias]), {"y0": halves[0] * gelu(halves[1])})
    expect(*single(".BiasAdd", [x, bias, other]), {"y0": x + bias + other})
    expect(*single("GeGLU", [x, other], opset=29), {"y0": gelu(x) * other})
    expect(
        *single("SwiGLU", [x, other], opset=28, alpha=0.5), {"y0": x / (1 + np.exp(-x / 2)) * other}
    )


def test_fused_products():
    a, b = normal(4, 4, 4, 4), normal(4, 4, 4, 4, seed=1)
    names = ("transA", "transB", "transBatchA", "transBatchB")
    for flags in sweep(*itertools.product((0, 1), repeat=4)):
        check(".FusedMatMul", [a, b], alpha=0.5, **dict(zip(names, flags, strict=True)))
    check(".FusedMatMul", [normal(4), b], transA=1)
    arrays, options = (
        [normal(3, 5), normal(4, 5), normal(4)],
        {"transB": 1, "alpha": 0.5, "beta": 2.0},
    )
    check(".FusedGemm", arrays, activation="Relu", **options)
    check(".FusedGemm", arrays, activation="LeakyRelu", activation_alpha=0.3, **options)


def test_grouped_matmul():
    x, weights, bias, groups = (
        normal(3, 5),
        normal(4, 5, 6),
        normal(4, 6),
        np.array([[3, 0], [1, 1], [2, 3]]),
    )
    wanted = {"y0": np.einsum("mk,mskn->msn", x, weights[groups]) + bias[groups]}
    for flips, w in enumerate((weights, weights.mT)):
        expect(
            *single("GroupedMatMul", [x, w, groups, bias], fed=[0, 2], opset=29, transB=flips),
            wanted,
        )


# ---- Layers with a state ----


@pytest.mark.parametrize("tokens", [0, 3])
def test_linear_attention_with_more_value_heads(tokens):
    q, k, v = normal(2, tokens, 2, 3), normal(2, tokens, 2, 3, seed=1), normal(2, tokens, 4, 5)
    decay, beta, states = (
        -abs(normal(2, tokens, 4)),
        abs(normal(2, tokens, 1)),
        [normal(2, 4, 3, 5)],
    )
    for t in range(tokens):
        state, key = states[-1] * np.exp(decay[:, t, :, None, None]), k[:, t].repeat(2, 1)
        update = beta[:, t, None] * (v[:, t] - np.einsum("bhk,bhkv->bhv", key, state))
        states.append(state + key[..., None] * update[:, :, None])
    history = np.stack(states, 1)[:, 1:]
    y = np.einsum("bthk,bthkv->bthv", q.repeat(2, 2), history).reshape(2, tokens, 20) / 3**0.5
    packed = [x.reshape(2, tokens, x.shape[2] * x.shape[3]) for x in (q, k, v)]
    options = {"q_num_heads": 2, "kv_num_heads": 2, "v_num_heads": 4, "outputs": 3, "opset": 29}
    model = single("LinearAttention", [*packed, states[0], decay, beta], **options)
    expect(*model, {"y0": y, "y1": states[-1], "y2": history})


@pytest.mark.parametrize("length", [0, 2, 7])
def test_dilated_causal_convolution(length):
    x, weight, past = normal(2, 5, length), normal(5, 1, 3), normal(2, 5, 4)
    joined = np.concatenate([past, x], 2)
    y = sum(weight[:, :, j] * joined[..., 2 * j : 2 * j + length] for j in range(3))
    model = single("CausalConvWithState", [x, weight, None, past], outputs=2, opset=29, dilation=2)
    expect(*model, {"y0": y, "y1": joined[..., length:]})


# ---- Whole files ----


def test_a_decoder_feeds_its_cache_back():
    attention = {
        "num_heads": HEADS,
        "kv_num_heads": GROUPS,
        "do_rotary": 1,
        "domain": "com.microsoft",
    }
    sources = ["qkv", "", "", "keys", "values", "last", "total", "cos", "sin"]
    nodes = [
        helper.make_node("MatMul", ["x", "w"], ["qkv"]),
        helper.make_node("ReduceSum", ["mask", "one"], ["count"], keepdims=0),
        helper.make_node("Sub", ["count", "one"], ["place"]),
        helper.make_node("Cast", ["place"], ["last"], to=6),
        helper.make_node("Shape", ["mask"], ["size"], start=1),
        helper.make_node("Cast", ["size"], ["total"], to=6),
        helper.make_node(
            "GroupQueryAttention", sources, ["y", "new_keys", "new_values"], **attention
        ),
    ]
    weights = {
        "w": normal(8, 8 * DEPTH),
        "one": np.array([1]),
        "cos": np.cos(ANGLES),
        "sin": np.sin(ANGLES),
    }
    x, empty = normal(1, 9, 8), normal(1, GROUPS, 0, DEPTH)
    whole = {"x": x, "mask": np.ones((1, 9), np.int64), "keys": empty, "values": empty}
    model = model_of(nodes, whole, ["y", "new_keys", "new_values"], weights)
    loaded, want, keys, values = load(model), reference(model, whole)["y"], empty, empty
    for start, stop in itertools.pairwise([0, 4, 5, 6, 8, 9]):
        step = {
            "x": x[:, start:stop],
            "mask": whole["mask"][:, :stop],
            "keys": keys,
            "values": values,
        }
        y, keys, values = loaded.run(step).values()
        np.testing.assert_allclose(y, want[:, start:stop], atol=1e-4)


def tiny_bert():
    def linear(y, x):
        return f"{y}_ = MatMul({x}, {y}_w) {y} = Add({y}_b, {y}_)"

    def norm(y, a, b):
        return f"{y}_ = Add({a}, {b}) {y} = LayerNormalization<axis=-1>({y}_, {y}_w, {y}_b)"

    def heads(y, order):
        return f"{linear(y, 'x')} {y}r = Reshape({y}, split) {y}h = Transpose<perm={order}>({y}r)"

    text = f"""(int64[2, 5] ids, int64[2, 5] mask) => (float[2, 5, 16] y) {{
        e = Gather(words, ids) {norm("x", "e", "places")}
        m1 = Unsqueeze(mask, first) m2 = Unsqueeze(m1, second) m3 = Cast<to=1>(m2)
        m4 = Sub(one, m3) m = Mul(m4, filler)
        {heads("q", [0, 2, 1, 3])} {heads("k", [0, 2, 3, 1])} {heads("v", [0, 2, 1, 3])}
        s1 = MatMul(qh, kh) s2 = Div(s1, two) s3 = Add(s2, m) s = Softmax<axis=3>(s3)
        c1 = MatMul(s, vh) c2 = Transpose<perm=[0, 2, 1, 3]>(c1) c = Reshape(c2, join)
        {linear("o", "c")} {norm("h", "o", "x")} {linear("u", "h")}
        g1 = Div(u, root) g2 = Erf(g1) g3 = Add(g2, one) g4 = Mul(u, g3) g = Mul(g4, half)
        {linear("d", "g")} {norm("y", "d", "h")} }}"""
    weights = {"words": normal(9, 16), "places": normal(2, 5, 16), "first": [1], "second": [2]}
    weights |= {"one": 1.0, "two": 2.0, "half": 0.5, "root": 2**0.5, "filler": -10000.0}
    weights |= {"split": [0, 0, 4, 4], "join": [0, 0, 16]}
    for seed, name in enumerate("qkvoudxhy"):
        weights[f"{name}_w"] = (
            normal(16, seed=seed) if name in "xhy" else normal(16, 16, seed=seed) / 4
        )
        weights[f"{name}_b"] = normal(16, seed=seed + 9)
    return parse(text, **weights)


@pytest.mark.parametrize("attention", sweep("Attention", "MultiHeadAttention"))
def test_files_from_the_transformer_optimiser(attention):
    options = fusion_options.FusionOptions("bert")
    options.use_multi_head_attention = attention == "MultiHeadAttention"
    options.enable_shape_inference = False
    model = optimizer.optimize_by_fusion(tiny_bert(), "bert", 4, 16, options).model
    ops = {node.op_type for node in model.graph.node}
    assert ops >= {attention, "SkipLayerNormalization", "BiasGelu"}
    inputs = {"ids": np.arange(10).reshape(2, 5) % 9, "mask": np.array([[1] * 5, [1, 1, 1, 0, 0]])}
    expect(model, inputs, reference(tiny_bert(), inputs))


REFUSED = [
    (".GroupQueryAttention", {"sliding_window_cache": 1}, "sliding_window_cache"),
    (".GroupQueryAttention", {"k_quant_type": "PER_TENSOR"}, "k_quant_type"),
    (".GroupQueryAttention", {"do_rotary": 1}, "cos_cache"),
    (".GroupQueryAttention", {"kv_num_heads": 0}, "kv_num_heads"),
    (".Attention", {"past_present_share_buffer": 1}, "past_present_share_buffer"),
    (".Attention", {"do_rotary": 1}, "do_rotary"),
]


@pytest.mark.parametrize(("op", "attributes", "name"), REFUSED)
def test_what_is_not_applied_is_refused_at_load(op, attributes, name):
    heads = {"num_heads": HEADS} | ({"kv_num_heads": GROUPS} if "Group" in op else {})
    with pytest.raises(NotImplementedError, match=name):
        load(single(op, grouped_inputs("token"), **heads | attributes)[0])
