"""Tensors on any GPU, through WebGPU, with the names of the Python array API standard.

Ops are lazy: they run, fused, when a result is read or passed to `eval`.
"""

from math import e, inf, nan, pi

from . import _core, nn, optim, random, tuning
from ._core import (
    Device,
    DType,
    Tensor,
    Variable,
    bfloat16,
    float16,
    float32,
    int32,
    q2_k,
    q3_k,
    q4_0,
    q4_1,
    q4_k,
    q5_0,
    q5_1,
    q5_k,
    q6_k,
    q8_0,
    uint8,
    uint32,
)
from ._core import bool_ as bool
from ._files.checkpoint import load_checkpoint, save_checkpoint
from ._files.info import FileInfo, FileTensor, inspect_file
from ._files.io import load, save
from ._ops.creation import (
    arange,
    empty,
    empty_like,
    eye,
    full,
    full_like,
    linspace,
    meshgrid,
    ones,
    ones_like,
    tril,
    triu,
    zeros,
    zeros_like,
)
from ._ops.data_dependent import nonzero, unique_all, unique_counts, unique_inverse, unique_values
from ._ops.elementwise import (
    abs,
    acos,
    acosh,
    add,
    asin,
    asinh,
    atan,
    atan2,
    atanh,
    bitwise_and,
    bitwise_invert,
    bitwise_left_shift,
    bitwise_or,
    bitwise_right_shift,
    bitwise_xor,
    ceil,
    clip,
    conj,
    copysign,
    cos,
    cosh,
    divide,
    equal,
    erf,
    exp,
    expm1,
    floor,
    floor_divide,
    gelu,
    gelu_tanh,
    greater,
    greater_equal,
    hypot,
    isfinite,
    isinf,
    isnan,
    less,
    less_equal,
    log,
    log1p,
    log2,
    log10,
    logaddexp,
    logical_and,
    logical_not,
    logical_or,
    logical_xor,
    maximum,
    minimum,
    multiply,
    negative,
    nextafter,
    not_equal,
    positive,
    pow,
    real,
    reciprocal,
    relu,
    remainder,
    round,
    rsqrt,
    sigmoid,
    sign,
    signbit,
    silu,
    sin,
    sinh,
    softplus,
    sqrt,
    square,
    subtract,
    tan,
    tanh,
    trunc,
    where,
)
from ._ops.gather import scatter, scatter_add, take, take_along_axis
from ._ops.linalg import matmul, matmul_streamed, matrix_transpose, tensordot, vecdot
from ._ops.manipulation import (
    broadcast_arrays,
    broadcast_to,
    concat,
    expand_dims,
    flip,
    moveaxis,
    pad,
    permute_dims,
    repeat,
    reshape,
    roll,
    squeeze,
    stack,
    tile,
    unstack,
)
from ._ops.searching import argmax, argmin, argsort, searchsorted, sort
from ._ops.statistics import (
    all,
    any,
    count_nonzero,
    cumulative_prod,
    cumulative_sum,
    diff,
    max,
    mean,
    min,
    prod,
    std,
    sum,
    var,
)
from ._runtime.device import devices, eval, open_device, synchronize, wgsl
from ._runtime.kernel import Kernel, kernel
from ._runtime.profile import Profile, ProfileEntry, ProfileTotals, profile
from ._runtime.settings import (
    clear_pipeline_cache,
    clear_pool,
    reset_stats,
    set_fusion,
    set_int8_activations,
    set_memory_budget,
    set_pipeline_cache_size,
    set_pool_bytes,
    stats,
)
from ._tensor import methods as _methods  # noqa: F401 (it gives Tensor its methods)
from ._tensor.dtypes import (
    astype,
    can_cast,
    dequantize,
    finfo,
    iinfo,
    isdtype,
    quantize,
    result_type,
)
from ._tensor.host import asarray, from_bytes, from_dlpack, to_bytes
from ._tensor.info import __array_namespace_info__
from ._transforms.compile import compile
from ._transforms.custom_vjp import custom_vjp
from ._transforms.grad import grad, stop_gradient, value_and_grad, vjp

__version__ = _core.version
__array_api_version__ = "2024.12"
newaxis = None

__all__ = [
    "DType", "Device", "FileInfo", "FileTensor", "Kernel", "Profile", "ProfileEntry",
    "ProfileTotals", "Tensor", "Variable", "__array_namespace_info__", "abs", "acos", "acosh",
    "add", "all", "any", "arange", "argmax", "argmin", "argsort", "asarray", "asin", "asinh",
    "astype", "atan", "atan2", "atanh", "bfloat16", "bitwise_and", "bitwise_invert",
    "bitwise_left_shift", "bitwise_or", "bitwise_right_shift", "bitwise_xor", "bool",
    "broadcast_arrays", "broadcast_to", "can_cast", "ceil", "clear_pipeline_cache", "clear_pool",
    "clip", "compile", "concat", "conj", "copysign", "cos", "cosh", "count_nonzero",
    "cumulative_prod", "cumulative_sum", "custom_vjp", "dequantize", "devices", "diff", "divide",
    "e", "empty", "empty_like", "equal", "erf", "eval", "exp", "expand_dims", "expm1", "eye",
    "finfo", "flip", "float16", "float32", "floor", "floor_divide", "from_bytes", "from_dlpack",
    "full", "full_like", "gelu", "gelu_tanh", "grad", "greater", "greater_equal", "hypot", "iinfo",
    "inf", "inspect_file", "int32", "isdtype", "isfinite", "isinf", "isnan", "kernel", "less",
    "less_equal", "linspace", "load", "load_checkpoint", "log", "log1p", "log2", "log10",
    "logaddexp", "logical_and", "logical_not", "logical_or", "logical_xor", "matmul",
    "matmul_streamed", "matrix_transpose", "max", "maximum", "mean", "meshgrid", "min", "minimum",
    "moveaxis", "multiply", "nan", "negative", "newaxis", "nextafter", "nn", "nonzero", "not_equal",
    "ones", "ones_like", "open_device", "optim", "pad", "permute_dims", "pi", "positive", "pow",
    "prod", "profile", "q2_k", "q3_k", "q4_0", "q4_1", "q4_k", "q5_0", "q5_1", "q5_k", "q6_k",
    "q8_0", "quantize", "random", "real", "reciprocal", "relu", "remainder", "repeat",
    "reset_stats", "reshape", "result_type", "roll", "round", "rsqrt", "save", "save_checkpoint",
    "scatter", "scatter_add", "searchsorted", "set_fusion", "set_int8_activations",
    "set_memory_budget", "set_pipeline_cache_size", "set_pool_bytes", "sigmoid", "sign", "signbit",
    "silu", "sin", "sinh", "softplus", "sort", "sqrt", "square", "squeeze", "stack", "stats", "std",
    "stop_gradient", "subtract", "sum", "synchronize", "take", "take_along_axis", "tan", "tanh",
    "tensordot", "tile", "to_bytes", "tril", "triu", "trunc", "tuning", "uint8", "uint32",
    "unique_all", "unique_counts", "unique_inverse", "unique_values", "unstack", "value_and_grad",
    "var", "vecdot", "vjp", "wgsl", "where", "zeros", "zeros_like",
]  # fmt: skip
