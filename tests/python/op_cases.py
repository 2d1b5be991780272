"""A call of every public op, on inputs that pass the smallest binding of 4 KiB."""

import inspect
import re

import numpy as np

import tenweft as tw
from op_oracles import words

RANDOM = np.random.default_rng(0)


def reals(*shape, low=-1.0, high=1.0):
    return RANDOM.uniform(low, high, shape).astype(np.float32)


def integers(high, *shape):
    return RANDOM.integers(high, size=shape, dtype=np.int32)


INPUTS = {
    "x": reals(3, 19, 23),
    "a": reals(37, 45),
    "c": reals(45, 29),
    "row": reals(45),
    "long": reals(2500),
    "short": reals(7, 33),
    "p": reals(37, 45, low=0.1, high=0.9),
    "image": reals(2, 4, 13, 11),
    "filters": reals(6, 2, 3, 2),
    "channels": reals(4),
    "q": reals(1, 4, 19, 16),
    "kv": reals(1, 2, 35, 16),
    "weights": reals(130, 64),
    "m": integers(9, 37, 45),
    "b": reals(37, 45) > 0,
    "u": integers(256, 70, 67).astype(np.uint8),
    "h": reals(51, 45).astype(np.float16),
    "rows": integers(37, 50),
    "labels": integers(45, 37),
    "order": np.argsort(reals(37, 45)).astype(np.int32),
    "none": reals(0, 45),
}

# `on` is the device's keyword, and `draws` a new generator. Sorts take only what fits a binding.
WRITTEN = """
arange(3, 3000, 2, **on); linspace(-1, 2, 1500, **on); eye(37, 45, k=2, **on)
zeros(1500, **on); ones((37, 45), dtype=uint8, **on); full(2500, 1.5, dtype=float16, **on)
zeros_like(a); ones_like(m); full_like(u, 7); empty((0, 3), **on); empty_like(none)
tril(x, k=-1); triu(b, k=1); meshgrid(row, c[0]); astype(a * 9, int32); astype(a, bfloat16)
astype(u, float16); astype(h, float32); stop_gradient(a) * a; clip(a, -0.5, p); where(b, a, row)
nextafter(stop_gradient(a), stop_gradient(p))
reshape(a.T, (15, -1)); expand_dims(a, 1); squeeze(x[:1], 0); permute_dims(x, (2, 0, 1))
moveaxis(x, 0, -1); matrix_transpose(u); broadcast_to(row, (37, 45))
broadcast_arrays(row, a[:, :1])
concat([a, c.T, none, a * 2]); concat([u, u[:, :3]], axis=1); concat([h, h], axis=None)
stack([a, -a, p], axis=-1); unstack(x); flip(x, axis=(0, 2)); roll(x, (1, -6), axis=(1, 2))
roll(u, 5)
repeat(a, 2, axis=1); tile(a, (2, 2)); pad(a, ((1, 0), (2, 3)), constant_values=7); pad(u, 1)
x[1:, ::-2, None, 3:]; a[rows]; a[rows, rows]; written(a, (slice(1, None, 2), slice(3, 9)), 5.0)
written(a, (slice(None), order[0, :9]), p[:, :9]); written(u, (slice(2, 60, 3), 5), 9)
take(a, rows, axis=0); take(u, rows, axis=1); take(long, m * 277); take_along_axis(a, m, axis=1)
scatter(a, order, p); scatter_add(a, m, p, axis=0); scatter_add(m, m, m)
sum(x); sum(a, axis=0); sum(x, axis=(0, 2)); sum(u, axis=1); sum(none, axis=0); sum(h, axis=0)
prod(1 + a / 8, axis=1); mean(long); max(a, axis=0); min(x, axis=-1, keepdims=True)
var(a, axis=1, correction=1); std(long); any(b, axis=0); all(m, axis=1); count_nonzero(m)
argmax(long); argmin(a, axis=0); cumulative_sum(long)
cumulative_sum(m, axis=0, include_initial=True)
cumulative_prod(1 + a / 8, axis=1); diff(a, axis=0, n=2)
sort(short); argsort(short, axis=0, descending=True); searchsorted(sort(row), a)
topk(long, 5)
matmul(a, c); tanh(a @ p.T + 1); a @ row; row @ c; x @ x.mT; h @ h.T; m @ m.T; none @ c
reshape(long, (5, 500)) @ reshape(long, (500, 5)); tensordot(x, x[0]); vecdot(a, p)
einsum("bij,bkj->kbi", x, x); split(a, 3, axis=1); logsumexp(a, axis=1)
dequantize(q4); weights[:9] @ q4.T; q4 @ weights[0]; q8 @ weights[0]; nn.embedding(rows, q8)
weights @ weights[:32].T; weights.T[:9] @ q4
nn.linear(a, c.T, c[0]); nn.embedding(rows, a); nn.pad(x, (1, 2)); nn.leaky_relu(a, 0.2)
nn.softmax(a, 1); nn.softmax(long, 0); nn.log_softmax(a, 0); nn.softmax(h, 1)
nn.relu(a); nn.gelu(a); nn.silu(a); nn.sigmoid(a); nn.tanh(a); nn.softplus(a, 2.0, 1.0)
nn.layer_norm(a, 45, row, p[0]); nn.rms_norm(long, 2500)
nn.batch_norm(image, None, None, channels, channels, training=True)
nn.batch_norm(image, channels, channels + 2)
nn.conv1d(reshape(image, (2, 4, -1)), filters[..., 0], padding=1, groups=2)
nn.conv2d(image, filters, row[:6], (2, 1), 1, groups=2)
nn.conv_transpose2d(image, filters[:4], stride=2)
nn.conv3d(image[..., None], filters[..., None], groups=2)
nn.conv_transpose1d(image[..., 0], filters[:4, :, 0], stride=3)
nn.conv_transpose3d(image[..., None], filters[:4, ..., None], stride=3)
nn.max_pool1d(image[0], 2); nn.avg_pool1d(image[0], 2)
nn.max_pool2d(image, 3, 2, 1); nn.avg_pool2d(image, 2, ceil_mode=True)
nn.interpolate(image, (9, 17), mode="bilinear"); nn.adaptive_avg_pool2d(image, (13, 3))
nn.grid_sample(image, reshape(long[:120], (2, 5, 6, 2))); nn.pixel_shuffle(image, 2)
nn.group_norm(reshape(long, (1, 4, -1)), 1, channels); nn.instance_norm(x); nn.normalize(a)
nn.one_hot(labels, 45); nn.binary_cross_entropy_with_logits(a, p); nn.kl_div(a, p)
nn.smooth_l1_loss(a, p)
nn.cross_entropy(a, labels, label_smoothing=0.1); nn.mse_loss(a, p)
nn.rotary_embedding(q, rows[:19], row[:8]); nn.dropout(a, 0.3, generator=draws)
nn.scaled_dot_product_attention(q, kv, kv, is_causal=True, enable_gqa=True)
nn.scaled_dot_product_attention(q[:, :2, :1], kv, kv, row[:35])
draws.uniform(1500); draws.normal((37, 45)); draws.integers(1500, -3, 9); draws.bits(1501)
draws.bernoulli(p=p); draws.categorical(reshape(long, (-1, 2)))
"""

UNARY = words(
    "abs acos asin asinh atan atanh ceil conj cos cosh erf exp expm1 floor gelu gelu_tanh isfinite "
    "isinf isnan log1p negative positive real relu round sigmoid sign signbit silu sin sinh "
    "softplus square tan tanh trunc"
)
BINARY = words(
    "add atan2 copysign equal greater greater_equal hypot less less_equal logaddexp maximum "
    "minimum multiply not_equal pow subtract"
)
ELEMENTWISE = {
    "(p - 0.5)": UNARY,
    "(p + 1)": words("acosh log log2 log10 reciprocal rsqrt sqrt"),
    "(p, row)": BINARY,
    "(row, p)": words("divide floor_divide remainder"),
    "(m, labels[:, None] % 8)": words(
        "bitwise_and bitwise_or bitwise_xor bitwise_left_shift bitwise_right_shift "
        "logical_and logical_or logical_xor"
    ),
    "(u)": words("bitwise_invert logical_not"),
}

CASES = [case for line in WRITTEN.strip().splitlines() for case in line.split("; ")]
CASES += [name + given for given, names in ELEMENTWISE.items() for name in sorted(names)]

# The sizes of their results depend on the data, so they cannot be compiled.
SIZED_BY_DATA = [
    "a[a > 0]", "written(a, a[:, 0] > 0, p[a[:, 0] > 0])", "nonzero(a > 0)",
    "repeat(a, astype(p[:, 0] * 4, int32), axis=0)",
    *(f"unique_{what}(round(short * 9))" for what in ("all", "counts", "inverse", "values")),
]  # fmt: skip
CASES += SIZED_BY_DATA

NOT_OPS = words(
    "__array_namespace_info__ asarray can_cast clear_pipeline_cache clear_pool compile devices "
    "eval finfo from_bytes from_dlpack grad iinfo inspect_file isdtype kernel load load_checkpoint "
    "matmul_streamed open_device profile quantize remat reset_stats result_type save "
    "save_checkpoint set_fusion set_int8_activations set_memory_budget set_pipeline_cache_size "
    "set_pool_bytes set_precision stats synchronize to_bytes tree_map value_and_grad vjp wgsl "
    "call_async"
) | set(tw._numpy_names.__all__)  # other names of ops, which test_numpy_habits.py checks


def ops_without_a_case():
    public = {name: getattr(tw, name) for name in tw.__all__}
    public |= {f"nn.{name}": getattr(tw.nn, name) for name in tw.nn.__all__}
    called = set(re.findall(r"([\w.]+)\(", " ".join(CASES)))
    return {name for name, f in public.items() if inspect.isroutine(f)} - called - NOT_OPS


def written(x, key, value):
    copy = +x
    copy[key] = value
    return copy


def weighted_sum(y):
    weights = np.cos(np.arange(y.size, dtype=np.float32)).reshape(y.shape)
    return tw.sum(y * tw.asarray(weights, device=y.device))


def results_of(case, gradients, device, transform):
    """The case's results, and then any gradients by its f32 inputs, as dtypes and arrays."""
    names = sorted(set(re.findall(r"(?<![.\w])\w+", case)))
    given = {name: tw.asarray(INPUTS[name], device=device) for name in names if name in INPUTS}
    floats = {name: t for name, t in given.items() if t.dtype == tw.float32}
    scope = vars(tw) | given | {"on": {"device": device}, "written": written}
    scope["draws"] = tw.random.Generator(1, device=device)
    for name, dtype in {"q4": tw.q4_0, "q8": tw.q8_0}.items():
        if name in names:
            scope[name] = tw.quantize(tw.asarray(INPUTS["weights"], device=device), dtype)

    def run(floats):
        results = eval(case, scope | floats)
        results = list(results) if isinstance(results, list | tuple) else [results]
        totals = [weighted_sum(y) for y in results if tw.isdtype(y.dtype, "real floating")]
        return sum(totals, tw.zeros((), device=device)), results

    def both(floats):
        if not (gradients and floats):
            return run(floats)[1]
        by_name, results = tw.grad(run, has_aux=True)(floats)
        return results + list(by_name.values())

    tensors = transform(both)(floats)
    tw.eval(*tensors)
    return [(t.dtype, np.asarray(t)) for t in tensors]
