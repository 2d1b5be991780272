"""What users of NumPy and PyTorch type without thinking: it works, or says what to write."""

import copy
import os
import pickle
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest

import onnx_tiny
import tenweft as tw

RNG = np.random.default_rng(0)
DATA = {
    "x": RNG.standard_normal((2, 3, 4), np.float32),
    "m": RNG.standard_normal((3, 4), np.float32),
    "v": RNG.standard_normal(4, np.float32),
    "n": np.array([[15, -25, 7], [0, 2_000_000_045, -7]], np.int32),
}

# `xp` is NumPy for the reference, and then tenweft.
LINES = """
x.sum() ; x.sum(1) ; x.sum(axis=(0, -1), keepdims=True) ; (x > 0).sum() ; (n % 9).sum(0, np.float32)
x.mean() ; x.mean(-1) ; (n % 9).mean(0) ; x.mean(0, dtype="float32", out=None) ; x.prod(0)
x.std() ; x.std(0, ddof=1) ; x.var(axis=1, keepdims=True) ; x.var(1, None, None, 1)
x.min() ; x.max(1) ; x.max(1, None, True) ; x.argmax() ; x.argmin(-1) ; x.argmax(1, keepdims=True)
(x > 1).any() ; (x > -1).all(axis=1) ; x.cumsum() ; x.cumsum(1) ; m.cumprod(axis=0) ; v[0].cumsum()
x.argsort() ; m.argsort(0, kind="stable") ; m.argsort(None) ; x.trace() ; x.trace(1, 2, 1)
x.reshape(6, 4) ; x.reshape((4, -1)) ; x.reshape([24]) ; x.reshape(-1) ; x.reshape(4, 6, order="F")
v[:1].reshape(()) ; x.flatten() ; x.flatten("F") ; x.ravel() ; x[:0].ravel() ; x.swapaxes(0, -1)
x.transpose() ; x.transpose(1, 2, 0) ; x.transpose((2, 0, -2)) ; m.transpose(0, 1) ; v.transpose(0)
x[:1, :, :1].squeeze() ; x[:1].squeeze(0) ; x.squeeze() ; x.diagonal() ; x.diagonal(-1, 2, 1)
x.astype(np.float16) ; x.astype("int32") ; x.astype(int) ; n.astype(float) ; n.astype(bool)
x.astype(np.dtype("f4"), copy=False) ; n.astype(x.dtype) ; x.copy() ; x.real ; x.conj()
x.clip(0, 1) ; x.clip(min=0) ; x.clip(max=v) ; x.clip(None, [0, 1, 0, 1]) ; n.clip(0, 10)
x.round() ; x.round(2) ; (x * 100).round(-1) ; n.round() ; n.round(-1) ; n.round(-12)
m.dot(v) ; v.dot(v) ; m.dot(m.T) ; x.dot(m.T) ; m.T.dot(x) ; m.dot(2) ; m.dot([1, 2, 3, 4])
x.take([0, -1, 5]) ; x.take(1, axis=1) ; m.take([[0], [2]], 1) ; v.take([])
v.take([-5, 9], mode="wrap") ; v.take([-1, 9], mode="clip") ; v.repeat(2) ; m.repeat([1, 0, 2], 0)
n.nonzero()[1] ; xp.sort(v).searchsorted([0.0, 1.0]) ; x.item(5) ; x.item(1, 2, 3) ; n[0, 0].item()
n.tolist() ; x.nbytes ; x.itemsize ; x.dtype.itemsize ; n.tobytes() ; round(v[0]) ; round(v[0], 2)
f"{v[0]:.2f}" ; f"{n[0, 0]:4d}" ; f"{n[0, 1]}" ; np.zeros(2, x.dtype) ; np.asarray(x, x.dtype)
divmod(n, -3)[0] ; divmod(n, -3)[1] ; divmod(7, abs(n) + 1)[1] ; x.dtype.kind ; (x > 0).dtype.kind
np.sum(x) ; np.sum(x, axis=1, keepdims=True) ; np.mean(x, 0) ; np.std(x, ddof=1) ; np.var(x)
np.max(x) ; np.amin(x, 1) ; np.argmax(x, 1) ; np.prod(v) ; np.any(x > 0) ; np.all(x > 0, 0)
np.cumsum(m, 1) ; np.reshape(x, (4, 6)) ; np.transpose(x) ; np.squeeze(x[:1]) ; np.clip(x, 0, 1)
np.round(x, 1) ; np.argsort(v) ; np.take(x, [1], 1) ; np.repeat(v, 2) ; np.moveaxis(x, 0, 2)
np.exp(x) ; np.abs(x) ; np.maximum(x, 0) ; np.arctan2(x, v) ; np.isnan(x) ; np.power(x, 2)
np.ones(4, "f4") - x ; np.float32(2) * x ; np.ones((1, 3), "f4") @ m ; np.float32(0) < x
np.cbrt(x) ; np.ptp(x) ; np.add.reduce(x) ; np.median(x) ; np.linalg.norm(m) ; np.allclose(x, x)
xp.concatenate([m, m]) ; xp.concatenate((m, m), 1) ; xp.concatenate([v, [1.0]], axis=None)
xp.vstack([m, v]) ; xp.hstack([m, m]) ; xp.hstack([v, v[0]]) ; xp.transpose(x, (1, 0, 2))
xp.array([1, 2], np.float32) ; xp.zeros((2, 3), np.int32) ; xp.ones(2, bool) ; xp.identity(2)
xp.full(2, 7, "uint8") ; xp.dot(m, v) ; xp.outer(m, v) ; xp.cumsum(m) ; xp.cumprod(v) ; xp.ravel(x)
xp.sum(x, 1) ; xp.mean(x, 0) ; xp.argmax(x, 1) ; xp.std(x, 1) ; xp.stack([m, m], 1) ; xp.flip(x, 0)
xp.squeeze(x[:1]) ; xp.take(m, [2, 0], 1) ; xp.sort(m, 0) ; xp.repeat(m, 2, 1) ; xp.roll(m, 1, 0)
xp.swapaxes(x, 0, 1) ; xp.unique(n) ; xp.amax(x, 1) ; xp.amin(x) ; xp.ones(2, xp.bool_)
"""
LINES = [line.strip() for line in LINES.strip().replace("\n", ";").split(";")]


def tensors(kind=tw.asarray):
    return {name: kind(tw.asarray(array)) for name, array in DATA.items()}


def check(got, line):
    got, want = np.asarray(got), np.asarray(eval(line, {"np": np, "xp": np, **DATA}))
    assert (got.shape, got.dtype.kind.replace("u", "i")) == (
        want.shape,
        want.dtype.kind.replace("u", "i"),
    ), line
    if want.dtype.kind == "f":
        np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-6, err_msg=line)
    else:
        np.testing.assert_array_equal(got, want, err_msg=line)


@pytest.fixture
def on_cpu(monkeypatch):
    """These are spellings of ops that others test on a GPU, where each shader takes long."""
    monkeypatch.setenv("TENWEFT_DEVICE", "cpu")


pytestmark = pytest.mark.usefixtures("on_cpu")


@pytest.mark.parametrize("kind", [tw.asarray, tw.Variable])
@pytest.mark.parametrize("line", LINES)
def test_a_line_gives_what_numpy_gives(line, kind):
    check(eval(line, {"np": np, "xp": tw, **tensors(kind)}), line)


def test_numpys_functions_stay_on_the_device_where_they_can():
    x = tensors()["x"]
    assert {type(y) for y in (np.sum(x), np.mean(x), np.exp(x), DATA["v"] * x)} == {tw.Tensor}
    assert type(x.numpy()) is type(np.cbrt(x)) is np.ndarray
    total = np.ones(4, np.float32)
    total += tensors()["v"]
    assert np.array_equal(total, 1 + DATA["v"])


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("x.sum(dim=1)", "write axis="),
        ("x.max(1, keepdim=True)", "write keepdims="),
        ("x.std(unbiased=False)", "ddof=1"),
        ("x.std(ddof=1, correction=1)", "not both"),
        ("x.sum(out=v)", r"write y = x.sum\("),
        ("np.mean(x, out=np.zeros(()))", "no out="),
        ("np.exp(x, out=x)", "without out="),
        ("np.add.at(x, 0, 1)", "cannot write into a tensor"),
        ("x.mean(where=x > 0)", r"x\[mask\]"),
        ("np.max(x, initial=0)", "no initial="),
        ("x.sum(axes=1)", "no axes="),
        ("x.argsort(descending=True)", r"tw.argsort\(x, descending=True\)"),
        ("x.argsort(order='f')", "no order="),
        ("x.reshape(-1, order='A')", '"C" or "F"'),
        ("x.reshape(5, 5)", "5"),
        ("x.flatten(1)", r"x.reshape\(len\(x\), -1\)"),
        ("x.transpose(0, 1)", r"x.swapaxes\(0, 1\)"),
        ("x.transpose(0, 1, 1)", "ax"),
        ("x.squeeze(0)", "1"),
        ("x.repeat(2, 1, 1)", "tw.tile"),
        ("x.astype(np.int32, casting='safe')", "can_cast"),
        ("x.astype(np.float64)", "no float64: write float32"),
        ("x.astype('int64')", "write int32"),
        ("x.sum(dtype=np.int64)", "write int32"),
        ("tw.zeros(2, dtype='u8')", "write uint32"),
        ("tw.asarray([1.0], dtype=np.double)", "write float32"),
        ("tw.ones(2, dtype=np.complex64)", "expected a tenweft dtype"),
        ("tw.ones(2, dtype='no, such')", "expected a tenweft dtype"),
        ("tw.float64", "write float32"),
        ("tw.zeros(2, 3)", r"zeros\(\(2, 3\)\)"),
        ("tw.tensor([1])", "tw.asarray"),
        ("tw.cat([x, x])", "tw.concatenate"),
        ("tw.randn(2)", "tw.random.normal"),
        ("x.view(-1)", "x.reshape"),
        ("x.permute(2, 1, 0)", "x.transpose"),
        ("x.unsqueeze(0)", "tw.expand_dims"),
        ("x.detach().cpu().numpy()", "tw.stop_gradient"),
        ("x.float()", "x.astype"),
        ("x.to('cuda')", "x.to_device"),
        ("x.backward()", "tw.grad"),
        ("x.sort()", r"x = tw.sort\(x\)"),
        ("x.exp()", r"tw.exp\(x\)"),
        ("round(x)", r"x.round\("),
        ("tw.quantize(tw.ones(32), 'q8_0').itemsize", "x.nbytes"),
    ],
)
def test_a_line_says_what_to_write(line, advice):
    with pytest.raises((TypeError, ValueError, AttributeError), match=advice):
        eval(line, {"np": np, "tw": tw, **tensors()})


def test_a_masked_array_keeps_its_mask():
    assert (np.ma.array([1, 2], mask=[False, True]) + tw.ones(2)).tolist() == [2, None]


def test_a_copy_keeps_its_value():
    x = tw.Variable(tw.ones(2))
    copies = [x.copy(), x.flatten(), x.astype("float32"), tw.array(x), copy.copy(x)]
    x[0] = 5
    assert [each.tolist() for each in copies] == [[1, 1]] * 5


def chain(x):
    rows = x.transpose(1, 0, 2).reshape(3, -1, order="F").clip(-1, 1).cumsum(1)
    picked = rows.take([2, 0], 0).repeat(2, 0).swapaxes(0, 1).copy()
    return picked.std(0).dot(x.max((0, 1))) + np.sum(np.exp(x).mean(0).prod(1)) + x.trace().var()


def test_methods_compile_and_have_gradients():
    x, direction = DATA["x"], RNG.standard_normal((2, 3, 4))
    slope = (chain(x + 1e-6 * direction) - chain(x - 1e-6 * direction)) / 2e-6
    step = tw.compile(tw.value_and_grad(chain))
    for _ in range(2):
        value, gradient = step(tw.asarray(x))
        assert float(value) == pytest.approx(chain(x), rel=1e-5)
        assert np.sum(gradient.numpy() * direction) == pytest.approx(slope, rel=1e-4)


@pytest.mark.parametrize("leave", [tw.Tensor.numpy, tw.Tensor.tobytes, pickle.dumps, np.cbrt])
def test_no_gradient_is_lost_on_the_host(leave):
    with pytest.raises(ValueError, match="would lose the gradient"):
        tw.grad(lambda x: (leave(x), x.sum())[1])(tw.ones(2))


# ---- Dtypes ----


@pytest.mark.parametrize("name", ["float32", "float16", "int32", "uint32", "uint8", "bool"])
def test_a_dtype_equals_numpys(name):
    own, theirs = getattr(tw, name), np.dtype(name)
    for same in (theirs, theirs.type, name):
        assert (own == same, same == own, own != same, same != own) == (True, True, False, False)
    for other in (np.float64, np.dtype("i8"), float, int, "weft", None, 3, tw.bfloat16, tw.q4_0):
        assert (own != other, other != own, own == other) == (True, True, False)
    assert {theirs: 1}[own] == {own: 1}[theirs] == 1
    assert np.dtype(own) == theirs


def test_the_dtypes_that_numpy_lacks():
    assert tw.bfloat16 == ml_dtypes.bfloat16 and np.dtype(ml_dtypes.bfloat16) == tw.bfloat16
    assert tw.bfloat16 != np.float32 and np.dtype("f4") != tw.bfloat16 and np.dtype("f4") != tw.q8_0
    assert tw.ones(2, ml_dtypes.bfloat16).dtype is tw.ones(2, "bfloat16").dtype is tw.bfloat16
    assert tw.quantize(tw.ones(32), "q8_0").nbytes == 34


@pytest.mark.parametrize("half", [np.float16, np.dtype("<f2"), "float16", "half"])
def test_every_function_takes_a_dtype_by_any_name(half):
    m = tw.ones((2, 2))
    cast = tw.compile(lambda x, dtype: x.astype(dtype))
    made = [
        *(f(2, dtype=half) for f in (tw.zeros, tw.ones, tw.empty, tw.arange, tw.eye, tw.asarray)),
        *(f(m, dtype=half) for f in (tw.zeros_like, tw.ones_like, tw.sum, tw.prod, tw.asarray)),
        *(f(m[0], dtype=half) for f in (tw.cumulative_sum, tw.cumulative_prod)),
        *(f(m, -1, dtype=half) for f in (tw.nn.softmax, tw.nn.log_softmax, tw.full_like)),
        *(tw.full(2, value, dtype=half) for value in (1, m[0, 0])),
        *(tw.linspace(0, 1, 3, dtype=half), tw.linalg.trace(m, dtype=half), tw.astype(m, half)),
        *(tw.from_bytes(b"\0\0", half, (1,)), cast(m, half), cast(m, half), tw.finfo(half)),
    ]
    assert [each.dtype for each in made] == [tw.float16] * len(made)
    assert cast(m, np.int32).dtype is tw.int32
    assert tw.result_type(half, np.uint8) is tw.float16 and tw.can_cast(half, np.float32)
    assert tw.isdtype(half, ("integral", "float16")) and tw.iinfo(np.uint8).max == 255
    wide = onnx_tiny.layer(w=np.ones((128, 128), "f4"), b=np.ones(128, "f4"))
    assert tw.onnx.load(wide, dtype=half).weights["w"].dtype is tw.float16


# ---- Pickles and copies ----


def kinds_of_tensor():
    x = tw.asarray(np.linspace(-3, 3, 64).reshape(2, 32))
    dtypes = (tw.float16, tw.bfloat16, tw.int32, tw.uint8, tw.bool)
    return [
        *(x, x.T + 1, x[0, 0], x[:0], tw.Variable(x), tw.quantize(x, "q4_0")),
        *(x.astype(dtype) for dtype in dtypes),
    ]


def facts(x):
    return type(x), x.dtype, x.shape, x.tobytes()


@pytest.mark.parametrize(
    "twin", [lambda x: pickle.loads(pickle.dumps(x)), copy.copy, copy.deepcopy]
)
def test_a_twin_has_the_same_bits_and_device(twin):
    for x in [*kinds_of_tensor(), tw.ones(2, device=tw.open_device("cpu"))]:
        other = twin(x)
        assert other is not x and facts(other) == facts(x)
        assert other.device is x.device is twin(x.device)


@pytest.mark.parametrize("twin", [lambda x: pickle.loads(pickle.dumps(x)), copy.deepcopy])
def test_tied_variables_stay_tied_and_apart_from_the_first(twin):
    weight, generator = tw.Variable(tw.ones(2)), tw.random.Generator(3)
    a, b, other = twin([weight, weight, generator])
    a += 1
    assert a is b and (a.tolist(), weight.tolist()) == ([2, 2], [1, 1])
    assert other.bits(2).tolist() == generator.bits(2).tolist()


def test_a_pickle_goes_to_another_process_and_its_default_device():
    sent = [*kinds_of_tensor(), tw.ones(2, device=tw.open_device("cpu"))]
    script = """if True:
        import pickle, sys
        import tenweft as tw
        *xs, on_cpu = pickle.load(sys.stdin.buffer)
        assert {x.device for x in xs} == {tw.ones(1).device} != {on_cpu.device}
        pickle.dump([*xs, on_cpu], sys.stdout.buffer)
    """
    done = subprocess.run(
        [sys.executable, "-c", script],
        input=pickle.dumps(sent),
        env={**os.environ, "TENWEFT_DEVICE": "gpu"},
        stdout=subprocess.PIPE,
        check=True,
    )
    back = pickle.loads(done.stdout)
    assert list(map(facts, back)) == list(map(facts, sent))
    assert {x.device for x in back} == {tw.ones(1).device}


def test_a_free_threaded_python_is_refused_with_the_reason():
    script = "import sysconfig; sysconfig.get_config_vars()['Py_GIL_DISABLED'] = 1; import tenweft"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "ImportError: tenweft does not support free-threaded Python" in done.stderr
