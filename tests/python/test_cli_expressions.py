"""The language of `tenweft eval`. Python evaluates the same text with NumPy, as the reference."""

import numpy as np
import pytest

from command import run

RANDOM = np.random.default_rng(0)
INPUTS = {
    "a": RANDOM.uniform(-2, 2, (3, 4)).astype(np.float32),
    "b": RANDOM.uniform(0.5, 2, (3, 4)).astype(np.float32),
    "t": RANDOM.uniform(-2, 2, (2, 3, 4)).astype(np.float32),
    "n": RANDOM.integers(-20, 20, (3, 4), np.int32),
    "i": np.int32([[2, 0], [-1, 1], [0, 0]]),
    "u": np.uint8([1, 2, 250]),
    "h": np.float16([0.5, -3]),
}
NARROWED = {"float64": "float32", "int64": "int32"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    for name, value in INPUTS.items():
        np.save(folder / f"{name}.npy", value)
    return folder


def evaluate(folder, text, code=0):
    bindings = [f"{name}={name}.npy" for name in INPUTS]
    return run("eval", "-o", "y.npy", "--", text, *bindings, code=code, cwd=folder)


def assert_matches(folder, text, numpy_text):
    evaluate(folder, text)
    expected = np.asarray(eval(numpy_text, {**vars(np), **INPUTS}))
    expected = expected.astype(NARROWED.get(expected.dtype.name, expected.dtype))
    np.testing.assert_allclose(np.load(folder / "y.npy"), expected, 1e-5, 1e-6, strict=True)


@pytest.mark.parametrize(
    "text",
    [
        # Precedence and grouping
        "a - b - 1 + a * b / 2 / b",
        "-b ** 2 + 2 ** -b + b ** 2 ** .5",
        "- - +a",
        "a @ b.T * 2 @ a",
        "n // 3 % 4 * 2",
        "n | 1 ^ n >> 1 & 0x1e << 1 + 1",
        "n & 3 == 1",
        "(a < 0) & ~(b >= 1) | (n != 2) ^ (a > b) & (n <= 0)",
        # Plain numbers
        "h * (1 / 4) + 2 ** -1",
        "u + (2 * 5 - 1) & 1 << 3",
        "n + -7 // 2 + -7 % 3 + ~5",
        "a * 10 ** 20",
        "a * 10**-3 + (n | 1) ** -1.0",
        "~True + ~(1 > 2) + 00",
        "a * pi + e - 1e-1",
        "where(a > 0, inf, nan)",
        "True",
        "a * 10**10 + a * -3000000000",
        "(10**10 >> 3) + (10**10 & 0xffff) + (-1 ^ 5) + (2**40 | 1) % 7",
        "(2**53 - 1) // 3 % 1000 + (0 << 2000) + (-5 >> 99)",
        "(16777217 == 16777216.0) | (0.1 + 0.2 == 0.3) | (10**20 < 10**10)",
        "-1 // inf + 10**20 / 10**19",
        "array([16777217.0, -2.5], int32)",
        "array([[3000000000], [1]], uint32)",
        "array([[10**10], [0.5]]) + array(10**10, float32) + full(1, 10**10, float32)",
        "array([1e-50, 0], bool)",
        # Attributes and indexing
        "t.T",
        "t.mT / t.shape[-1] + t.ndim * t.size",
        "n.astype(a.dtype)",
        "t[1]",
        "t[-1, 2, -4]",
        "t[:, ::-1, 1:-1]",
        "t[..., None, 3::-2]",
        "t[None, 0, ..., :2,]",
        "t[(1, 2)]",
        "t[5:]",
        "t[:, i, 1:]",
        "t[0, [2, 0]]",
        # Functions, methods and keywords
        "sum(a * b, axis=-1)",
        "t.sum(axis=(0, 2), keepdims=True)",
        "a.max(0, keepdims=1)",
        "mean(t, 1) + prod(b, axis=None)",
        "max(a) - a.min(0)",
        "argmax(t, axis=1) + argmin(t)",
        "cumsum(t, axis=1) + sort(t) * sort(t, 0)",
        "cumsum(a)",
        "var(t, axis=0, ddof=1) + std(t)",
        "any(a > 1, axis=0) ^ all(n, axis=0)",
        "arctan2(a, b) + power(b, a) + maximum(exp(a), sqrt(b))",
        "clip(a, -1, b) + clip(a, None, 0) + a.clip(min=0.5)",
        "matmul(t, a[0])",
        "t.reshape(4, -1) + reshape(t, (4, 6))",
        "t.reshape(t.shape[0] * 3, 4).flatten()",
        "t.transpose(1, 0, 2) + transpose(t, axes=[1, 0, 2]) + swapaxes(t, 0, 1)",
        "transpose(t)",
        "squeeze(expand_dims(a, 1)[:1])",
        "broadcast_to(u, (2, 3))",
        "concatenate([a, b, a], axis=1)",
        "stack((a, b), -1)",
        "pad(a, ((0, 1), (2, 0)), constant_values=7)",
        "pad(a, 1) + pad(a, (2, 0))",
        "pad(a, ((1,), (2,)))",
        "take(a, i, axis=1) + take(a, i)",
        "take_along_axis(a, i, 1)",
        "a.astype('int32') + b.astype(int32)",
        "array([[1, 2.5], [3, 4]]) * [2, 3]",
        "array([True, False])",
        "arange(4) + arange(8, 0, -2) + full(4, 2) + ones((1, 4), dtype=int32)",
        "arange(0, 1, 0.25) + zeros(4)",
    ],
)
def test_same_as_numpy(folder, text):
    assert_matches(folder, text, text)


@pytest.mark.parametrize(
    ("text", "numpy_text"),
    [
        ("silu(a @ b.T)", "a @ b.T / (1 + exp(-a @ b.T))"),
        ("leaky_relu(a) + leaky_relu(a, 0.5)", "where(a > 0, 2 * a, 0.51 * a)"),
        ("softmax(a)", "exp(a) / exp(a).sum(-1, keepdims=True)"),
        ("log_softmax(a, axis=0)", "a - log(exp(a).sum(0))"),
        ("std(array([-1000, 1000], f16))", "float16(1000)"),
        ("cast(a, f16)", "a.astype(float16)"),
        ("scatter_add(zeros(3), [2, 0, 2], [1, 2, 3])", "[2.0, 0.0, 4.0]"),
        ("(" * 100 + "a" + ")" * 100, "a"),
        ("n" + " + 1" * 300, "n + 300"),
    ],
    ids=lambda text: text[:30],
)
def test_beyond_numpy(folder, text, numpy_text):
    assert_matches(folder, text, numpy_text)


@pytest.mark.parametrize(
    ("marked", "message"),
    [
        ("¦", "expected a value"),
        ("a + ¦* b", "expected a value, not '*'"),
        ("a ¦b", "expected an operator"),
        ("(a¦", "expected ',' or ')'"),
        ("a[¦]", "expected an index"),
        ("a[::1¦:]", "expected ',' or ']'"),
        ("a ¦$ b", "unexpected character"),
        ("a + ¦2x", "malformed number"),
        ("a + ¦q", "unknown name 'q'"),
        ("¦frob(a)", "unknown function 'frob'"),
        ("a.¦real", "unknown attribute 'real'"),
        ("cast(a, ¦'f128')", "unknown dtype"),
        ("cast(a, ¦'f32)", "does not end"),
        ("cast(a, ¦3)", "expected a dtype"),
        ("a ¦@ b", "[3,4]"),
        ("¦sum(a, axis=2)", "axis"),
        ("sum(a, axis=¦0.5)", "expected an integer, not a float"),
        ("softmax(a, ¦4294967296)", "out of range"),
        ("sum(a, 0, ¦axis=1)", "'axis' is given twice"),
        ("sum(axis=1, ¦a)", "follows a keyword"),
        ("exp(a, ¦b)", "too many arguments"),
        ("¦maximum(a)", "needs the argument 'b'"),
        ("exp(¦None)", "expected a tensor"),
        ("concat(¦a)", "expected a list"),
        ("zeros([" + "1," * 16 + "¦1])", "too many axes"),
        ("maximum(a, ¦axis=1)", "no parameter 'axis'"),
        ("var(a, 0, ¦1)", "True or False for keepdims"),
        ("sum(a, keepdims=¦0.5)", "True or False for keepdims"),
        ("n ** ¦-1", "no negative power"),
        ("power(2, ¦[1, -1])", "no negative power"),
        ("(-8) ¦** 0.5", "complex"),
        ("¦010", "malformed number"),
        ("a < b ¦< 1", "do not chain"),
        ("1 ¦// 0", "division by zero"),
        ("0 ¦** -1", "division by zero"),
        ("1 ¦>> -1", "negative"),
        ("¦10**10", "10000000000 is out of range for i32"),
        ("¦-3000000000", "-3000000000 is out of range for i32"),
        ("¦10**20", "out of range for i32"),
        ("sum(¦10**10)", "out of range for i32"),
        ("[1, ¦10**10]", "out of range for i32"),
        ("[a.sum(), ¦1e39]", "out of range for f32"),
        ("full(2, ¦10**10)", "out of range for i32"),
        ("full(2, ¦70000, f16)", "out of range for f16"),
        ("array([[1], [¦300]], u8)", "out of range for u8"),
        ("cast(¦-1, u32)", "out of range for u32"),
        ("array(¦nan, i32)", "out of range for i32"),
        ("pad(h, 1, ¦1e5)", "out of range for f16"),
        ("arange(0, ¦1e5, 1e4, f16)", "out of range for f16"),
        ("a * ¦1e39", "out of range for f32"),
        ("a * ¦10**39", "out of range for f32"),
        ("¦1e999", "too large"),
        ("10.0 ¦** 400", "too large"),
        ("(2**53 + 1) ¦% 2", "exact only below"),
        ("2**53 + 1 ¦- 2**53", "exact only below"),
        ("2**53 + 1 ¦== 2**53", "exact only below"),
        ("a[¦2**64]", "out of range"),
        ("concat([a, b], axis=¦None)", "not None"),
        ("take_along_axis(a, i, ¦None)", "not None"),
        ("cast(a, ¦None)", "expected a dtype"),
        ("pad(a, ¦(1, 2, 3, 4))", "pair"),
        ("a.shape ¦+ (1,)", "must be a tensor"),
        ("a.shape[¦2]", "out of range"),
        ("a[0, ¦-5]", "index -5 is out of range for size 4"),
        ("a[0, 0, ¦0]", "too many indices"),
        ("a[..., ¦...]", "only one '...'"),
        ("a[¦::0]", "step"),
        ("a[a ¦> 0]", "mask"),
        ("a[i, ¦i]", "only one index"),
        ("t[0, :, ¦i]", "two steps"),
        ("(" * 101 + "¦" + "(" * 10000, "nested more than 100 deep"),
        ("-" * 101 + "¦" + "-" * 10000, "nested more than 100 deep"),
    ],
    ids=lambda text: text[:30],
)
def test_faults_point_at_their_column(folder, marked, message):
    stderr = evaluate(folder, marked.replace("¦", ""), code=1).stderr
    assert f"column {marked.index('¦') + 1}: " in stderr
    assert message in stderr


@pytest.mark.parametrize(
    "text", ["n + 10**10", "abs(-3000000000)", "where(n > 0, 10**10, 0)", "maximum(2**60, 1)"]
)
def test_an_integer_must_fit_the_dtype_that_it_adopts(folder, text):
    assert "out of range" in evaluate(folder, text, code=1).stderr


def test_doubles_past_f32_are_refused(tmp_path):
    np.save(tmp_path / "x.npy", [1, np.inf, -1e39])
    assert "-1e+39 at element 2" in run("eval", "x", "x=x.npy", code=1, cwd=tmp_path).stderr


def test_index_out_of_range_fails_at_the_read(folder):
    assert "out of range" in evaluate(folder, "a[i + 5]", code=1).stderr
