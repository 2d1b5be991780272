"""What each op of the table should give, in float64 or int64, and how closely."""

import math

import numpy as np

erf = np.vectorize(math.erf, otypes=[np.float64])
erfc = np.vectorize(math.erfc, otypes=[np.float64])


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def gelu_tanh(x):
    return x * sigmoid(2 * math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))


def nextafter(a, b):
    return np.nextafter(a.astype(np.float32), b.astype(np.float32)).astype(np.float64)


def power(a, b):
    if a.dtype.kind == "f":
        return np.power(a, b)
    return np.where((b < 0) & (abs(a) != 1), 0, np.power(a, abs(b)))


ORACLES = {
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "neg": np.negative,
    "pow": power,
    "nextafter": nextafter,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "erf": erf,
    "relu": lambda x: np.maximum(x, 0),
    "sigmoid": sigmoid,
    "softplus": lambda x: np.logaddexp(x, 0),
    "silu": lambda x: x * sigmoid(x),
    "gelu": lambda x: x * erfc(-x / math.sqrt(2)) / 2,
    "gelu_tanh": gelu_tanh,
    "shift_left": np.left_shift,
    "shift_right": np.right_shift,
}


def words(text):
    return set(text.split())


# The relative and absolute bounds of docs/reference/numerics.md. Every other op is exact.
BOUNDS = {
    name: (relative, absolute)
    for names, relative, absolute in [
        ("add sub mul square remainder", 1.2e-7, 0),
        ("div reciprocal floor_divide sqrt rsqrt hypot", 3e-7, 0),
        ("exp log log1p log2 log10 erf sigmoid softplus", 1e-6, 0),
        ("sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh", 1e-6, 0),
        ("expm1 pow", 2e-6, 0),
        ("logaddexp", 1e-6, 3e-7),
        ("silu", 1e-6, 2e-36),
        ("gelu gelu_tanh", 3e-6, 1e-10),
    ]
    for name in words(names)
}

KEEPS_INTEGERS = words("add sub mul square remainder floor_divide pow")
GIVES_FLOAT = (BOUNDS.keys() - KEEPS_INTEGERS) | words("copysign nextafter")
SHIFTS = words("shift_left shift_right")
REFUSES_FLOAT = SHIFTS | words("bitwise_and bitwise_or bitwise_xor bitwise_not")
REFUSES_BOOL = SHIFTS | words(
    "sub floor_divide remainder pow neg sign square floor ceil trunc round relu"
)
EITHER_ZERO = words("minimum maximum relu")


def oracle(name):
    return ORACLES.get(name) or getattr(np, name)


def arity(name):
    if name in ("where", "pow", "nextafter"):
        return 3 if name == "where" else 2
    function = oracle(name)
    return function.nin if isinstance(function, np.ufunc) else 1


def expected(name, operands):
    """Floats stay in float64; integers are wrapped to the operands' dtype."""
    dtype = operands[-1].dtype
    is_float = dtype.kind == "f" or name in GIVES_FLOAT
    wide = np.float64 if is_float else bool if dtype.kind == "b" else np.int64
    with np.errstate(all="ignore"):
        result = np.asarray(oracle(name)(*(x.astype(wide) for x in operands)))
    return result if is_float or result.dtype == bool else result.astype(dtype)
