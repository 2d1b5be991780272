"""The block formats, against the gguf package and float64."""

import gguf
import numpy as np
import pytest

import tenweft as tw
from command import run
from gguf_files import write_gguf

GGML = gguf.GGMLQuantizationType
# Where each format's blocks hold f16 numbers.
HALVES = {
    "q4_0": [0], "q4_1": [0, 2], "q5_0": [0], "q5_1": [0, 2], "q8_0": [0],
    "q2_k": [80, 82], "q3_k": [108], "q4_k": [0, 2], "q5_k": [0, 2], "q6_k": [208],
    "iq4_nl": [0], "iq4_xs": [0], "mxfp4": [],
}  # fmt: skip
every_format = pytest.mark.parametrize("name", HALVES)
# Tests share this shape, and so their compiled kernels. Its rows start inside the device's groups.
COLUMNS, DEPTH = 37, 1280
SHAPES = [(name, (COLUMNS, DEPTH)) for name in HALVES]
SHAPES += [("q5_1", (70, 96)), ("q8_0", (6, 8480)), ("q6_k", (70, 4352))]
every_shape = pytest.mark.parametrize(("name", "shape"), SHAPES, ids=str)
both_targets = pytest.mark.parametrize("name", ["q4_0", "q8_0"])


def sizes_of(name):
    """A block's elements and bytes."""
    return gguf.GGML_QUANT_SIZES[GGML[name.upper()]]


def random_blocks(name, shape, exponents=(12, 15)):
    elements, size = sizes_of(name)
    rng = np.random.default_rng(0)
    blocks = rng.integers(0, 256, (np.prod(shape) // elements, size), np.uint8)
    for at in HALVES[name]:
        exponent = rng.integers(*exponents, len(blocks), np.uint8)
        blocks[:, at + 1] = blocks[:, at + 1] & 0x83 | exponent << 2
    if name == "mxfp4":  # a power of two, of the same size as those halves
        blocks[:, 0] = 112 + rng.integers(*exponents, len(blocks), np.uint8)
    return blocks.reshape(*shape[:-1], -1)


def weights(name, shape, device=None, **options):
    """Random weights, and the values that they stand for."""
    blocks = random_blocks(name, shape, **options)
    tensor = tw.from_bytes(blocks, getattr(tw, name), shape, device=device)
    return tensor, gguf.dequantize(blocks, GGML[name.upper()])


def normal(*shape):
    return np.random.default_rng(1).standard_normal(shape, np.float32)


def linear(x, w):
    return np.asarray(tw.asarray(x, device=w.device) @ w.T)


def assert_product(got, x, values):
    """The error is measured against the size of the terms, as the sums may cancel."""
    x, values = x.astype(np.float64), values.astype(np.float64)
    assert got.shape == (len(x), len(values))
    rounding = 2.0**-21 * np.sqrt(x.shape[1])  # of a running sum in float32
    np.testing.assert_array_less(abs(got - x @ values.T), rounding * np.sqrt(x**2 @ values.T**2))


def assert_same_bits(got, want):
    np.testing.assert_array_equal(np.asarray(got).view(np.uint32), want.view(np.uint32))


@every_format
@pytest.mark.parametrize("exponents", [(0, 1), (0, 31)], ids=["subnormal", "finite"])
def test_decoding_matches_bit_for_bit(name, exponents):
    w, values = weights(name, (67, 768), exponents=exponents)
    assert w.dtype.name == name
    assert_same_bits(w, values)
    rows = [66, 0, -2, 31, 31]
    assert_same_bits(tw.take(w, tw.asarray(rows), axis=0), values[rows])


@every_format
def test_bytes_read_back_unchanged(name):
    elements, size = sizes_of(name)
    for count in (0, 1, 37, 2**20 // elements + 3):  # the last is uploaded in two pieces
        data = np.random.default_rng(0).bytes(count * size)
        assert tw.to_bytes(tw.from_bytes(data, getattr(tw, name), (count, elements))) == data


@every_shape
def test_products(name, shape):
    w, values = weights(name, shape)
    for rows in [*range(1, 9), 67]:
        x = normal(rows, shape[1])
        assert_product(linear(x, w), x, values)


@every_format
def test_gradients_reach_activations(name):
    w, values = weights(name, (37, 256))
    cotangent = normal(3, 37)
    _, pull_back = tw.vjp(lambda x: tw.nn.linear(x, w), tw.asarray(normal(3, 256)))
    assert_product(np.asarray(pull_back(tw.asarray(cotangent))[0]), cotangent, values.T)


@both_targets
def test_a_recorded_gradient_keeps_no_unpacked_copy(name):
    w, values = weights(name, (512, 768))
    x, cotangent = tw.asarray(normal(2, 12, 768)), normal(24, 512)
    slope = tw.compile(tw.grad(lambda x, c: tw.sum(tw.nn.linear(x, w) * c)))
    tw.reset_stats()
    before = tw.stats()["bytes_live"]
    got = np.asarray(slope(x, tw.asarray(cotangent.reshape(2, 12, 512))))
    assert tw.stats()["bytes_peak"] - before < 2 * values.size  # less than in float16
    assert_product(got.reshape(24, 768), cotangent, values.T)


@pytest.fixture(scope="module")
def apart():
    """A device whose counters no other module's tensors disturb."""
    return tw.open_device()


@every_format
def test_device_memory_is_near_the_files(name, apart):
    elements, size = sizes_of(name)
    for rows in range(64, 128):  # a doubling, so through every size class of the pool
        data = bytes(rows * 1024 // elements * size)
        before = tw.stats(apart)["bytes_live"]
        w = tw.from_bytes(data, getattr(tw, name), (rows, 1024), device=apart)
        assert len(data) <= tw.stats(apart)["bytes_live"] - before <= 1.1 * len(data)
        del w


@every_format
def test_no_unpacked_copy(name):
    w, values = weights(name, (COLUMNS, DEPTH))
    # 16 rows go in tiles. With many more, a large GPU's partial sums would outweigh such a copy.
    for rows in (1, 8, 16):
        x = tw.asarray(normal(rows, DEPTH))
        tw.reset_stats()
        before = tw.stats()["bytes_live"]
        tw.eval(x @ w.T)
        assert tw.stats()["bytes_peak"] - before < 2 * values.size  # less than in float16


@pytest.fixture(scope="module")
def small():
    return tw.open_device(max_binding_bytes=16384, max_buffer_bytes=65536)


@every_format
def test_weights_past_a_binding_and_a_buffer(name, small):
    w, values = weights(name, (301, 768), small)
    assert len(tw.to_bytes(w)) > 65536
    rows = [-1, 0, 141]
    assert_same_bits(tw.take(w, tw.asarray(rows, device=small), axis=0), values[rows])
    for x in (normal(1, 768), normal(9, 768)):
        assert_product(linear(x, w), x, values)


@every_format
def test_the_smallest_binding_works_or_says_why_not(name):
    device = tw.open_device(max_binding_bytes=4096)
    w, values = weights(name, (COLUMNS, DEPTH), device)
    if device.kind == "cpu" or name in ("q4_0", "q4_1", "q5_0", "q5_1", "iq4_nl"):
        assert_same_bits(w, values)
    else:
        with pytest.raises(ValueError, match="a binding of 4096 bytes is too small"):
            np.asarray(w)


@pytest.fixture
def fast():
    tw.set_int8_activations(True)
    yield
    tw.set_int8_activations(False)


def activations(rows, depth):
    """Activations that are far from any tie, and what int8 makes of them."""
    rng = np.random.default_rng(2)
    runs = rows * depth // 32
    codes = rng.integers(-126, 127, (runs, 32)).astype(np.float64)
    errors = rng.uniform(-0.45, 0.45, codes.shape)
    largest = np.arange(runs), rng.integers(0, 32, runs)
    codes[largest], errors[largest] = rng.choice([-127, 127], runs), 0
    steps = rng.uniform(0.5, 2, (runs, 1))
    steps[1] = 0
    x = ((codes + errors) * steps).astype(np.float32)
    return x.reshape(rows, depth), (codes * steps).reshape(rows, depth)


@every_shape
def test_fast_mode_rounds_activations(name, shape, fast):
    w, values = weights(name, shape)
    for rows in (1, 3, 8):
        x, rounded = activations(rows, shape[1])
        assert_product(linear(x, w), rounded, values)


@every_format
@pytest.mark.parametrize("rows", [8, 67])
def test_fast_mode_keeps_its_documented_error(name, rows, fast):
    w, values = weights(name, (COLUMNS, DEPTH))
    x = normal(rows, DEPTH)
    want = x.astype(np.float64) @ values.T
    assert np.linalg.norm(linear(x, w) - want) < 0.007 * np.linalg.norm(want)


@every_format
def test_fast_mode_passes_nan_on(name, fast):
    w, _ = weights(name, (COLUMNS, DEPTH))
    x = normal(3, DEPTH)
    x[1, 300] = np.nan
    np.testing.assert_array_equal(np.isnan(linear(x, w)).sum(axis=1), [0, COLUMNS, 0])


def test_fast_mode_is_off_at_first_and_a_program_keeps_its_mode():
    device = tw.open_device()
    w, values = weights("q4_k", (37, 512), device)
    x, rounded = activations(1, 512)
    exact, quick = tw.compile(lambda x: x @ w.T), tw.compile(lambda x: x @ w.T)
    given = tw.asarray(x, device=device)
    assert_product(np.asarray(exact(given)), x, values)
    tw.set_int8_activations(True, device)
    assert_product(np.asarray(quick(given)), rounded, values)
    assert_product(np.asarray(exact(given)), x, values)
    tw.set_int8_activations(False, device)
    assert_product(np.asarray(quick(given)), rounded, values)
    assert_product(linear(x, w), x, values)


def hard_blocks():
    rng = np.random.default_rng(3)
    every_size = normal(1104, 32) * np.exp2(np.arange(-150, 126, 0.25))[:, None]
    # Halves of a step are ties; under an inexact scale they show a fused multiply-add.
    ties = [rng.integers(-2 * top, 2 * top + 1, (2000, 32)) / 2 for top in (8, 127)]
    ties[0][:, 5], ties[1][:, 5] = 8, -127
    near_ties = [each * rng.uniform(0.1, 9, (2000, 1)) for each in ties]
    edges = np.zeros((6, 32))
    edges[1], edges[2, 1:], edges[3, :2], edges[4, :2] = -0.0, -0.0, (3, -3), (-3, 3)
    edges[5, :3] = 127, np.nextafter(np.float32(0.5), 0), -0.5
    return np.concatenate([every_size, *ties, *near_ties, edges]).astype(np.float32)


@both_targets
def test_quantize_matches_byte_for_byte(name):
    x = hard_blocks()
    with np.errstate(all="ignore"):
        want = gguf.quantize(x, GGML[name.upper()])
    # Where a scale has no finite inverse, NumPy's cast of the codes depends on the processor.
    scales = abs(x).max(axis=1) / {"q4_0": 8, "q8_0": 127}[name]
    want[(scales > 0) & (scales <= 2.0**-128), 2:] = 0
    got = tw.quantize(tw.asarray(x), name)
    assert (got.dtype, got.shape) == (getattr(tw, name), x.shape)
    np.testing.assert_array_equal(np.frombuffer(tw.to_bytes(got), np.uint8), want.ravel())


@both_targets
@pytest.mark.parametrize("special", [np.nan, np.inf, -np.inf])
def test_quantize_spoils_only_the_block_that_is_not_finite(name, special):
    x = normal(3, 32)
    x[1, 7] = special
    got = np.asarray(tw.quantize(tw.asarray(x), name))
    np.testing.assert_array_equal(np.isfinite(got).sum(axis=1), [32, 0, 32])


@pytest.mark.parametrize("dtype", [tw.float16, tw.bfloat16, tw.int32], ids=str)
def test_quantize_takes_what_a_read_gives(dtype):
    x = tw.astype(tw.asarray(normal(64, 3) * 50), dtype).T * 3
    got = tw.to_bytes(tw.quantize(x, tw.q8_0))
    assert got == gguf.quantize(np.asarray(x).astype(np.float32), GGML.Q8_0).tobytes()


def test_bad_requests():
    for dtype in ("q4_k", tw.q4_k, tw.float16, "q9"):
        with pytest.raises(TypeError, match="only q4_0 and q8_0"):
            tw.quantize(tw.ones(256), dtype)
    for shape in [(), (32, 2)]:
        with pytest.raises(ValueError, match="multiple of 32"):
            tw.quantize(tw.ones(shape), "q4_0")
    with pytest.raises(ValueError, match=r"q4_k.*multiple of 256"):
        tw.from_bytes(bytes(144), tw.q4_k, (8, 32))
    with pytest.raises(ValueError, match="144 bytes, not 143"):
        tw.from_bytes(bytes(143), tw.q4_k, (256,))
    w = tw.from_bytes(bytes(210), tw.q6_k, (256,))
    assert tw.can_cast(w, tw.float32)
    with pytest.raises(TypeError, match="block format"):
        w[0] = 1


def test_a_file_of_mixed_formats(tmp_path):
    stored = {name: (random_blocks(name, (3, 256)), GGML[name.upper()]) for name in HALVES}
    odd = {"odd": (np.zeros((1, 110), np.uint8), GGML.IQ3_S)}
    path = write_gguf(tmp_path / "x.gguf", odd | stored)
    with pytest.raises(ValueError, match="'odd' has the type iq3_s"):
        tw.load(path)
    loaded = tw.load(path, names=stored)
    assert list(loaded) == list(stored)
    for name, (blocks, kind) in stored.items():
        assert_same_bits(loaded[name], gguf.dequantize(blocks, kind))
    assert "'odd' has the type iq3_s" in run("eval", "x", f"x={path}:odd", code=1).stderr
    run("eval", "x * 1", f"x={path}:q5_k", "-o", tmp_path / "out.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), loaded["q5_k"])


@pytest.mark.parametrize("file", ["x.npz", "x.safetensors"])
def test_load_by_names(tmp_path, file):
    tw.save(tmp_path / file, {"a": tw.ones(1), "b": tw.zeros(2)})
    assert {k: v.tolist() for k, v in tw.load(tmp_path / file, names=["b"]).items()} == {
        "b": [0, 0]
    }
    with pytest.raises(ValueError, match="no tensor named 'c'"):
        tw.load(tmp_path / file, names=["c"])
    with pytest.raises(TypeError, match="list of names"):
        tw.load(tmp_path / file, names="b")
