"""Tensors on any GPU, through WebGPU, with the names of the Python array API standard.

Ops are lazy: they run, fused, when a result is read or passed to `eval`.
"""

from math import e, inf, nan, pi
from typing import TYPE_CHECKING

from . import _gil  # noqa: F401 (it comes before the extension)

# isort: split
from . import _core, linalg, llm, nn, onnx, optim, random, signal, tasks, tuning
from ._base.tree import tree_map
from ._core import (
    Device,
    DType,
    Tensor,
    Variable,
    bfloat16,
    float16,
    float32,
    int32,
    iq4_nl,
    iq4_xs,
    mxfp4,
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
from ._generated import ops as _generated_ops
from ._generated.ops import *  # noqa: F403
from ._ops import numpy_names as _numpy_names
from ._ops.creation import (
    arange,
    empty,
    empty_like,
    full,
    full_like,
    meshgrid,
    ones,
    ones_like,
    zeros,
    zeros_like,
)
from ._ops.data_dependent import (
    nonzero,
    repeat,
    unique_all,
    unique_counts,
    unique_inverse,
    unique_values,
)
from ._ops.elementwise import clip, conj, positive, real
from ._ops.linalg import einsum, matmul_streamed, matrix_transpose, tensordot
from ._ops.manipulation import (
    broadcast_arrays,
    concat,
    expand_dims,
    pad,
    reshape,
    split,
    squeeze,
    unstack,
)
from ._ops.numpy_names import *  # noqa: F403
from ._ops.searching import argsort, sort, take
from ._ops.statistics import cumulative_prod, cumulative_sum, prod, sum
from ._runtime.awaiting import call_async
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
    set_precision,
    stats,
)
from ._tensor import methods as _methods  # noqa: F401 (it gives Tensor its methods)
from ._tensor.dtypes import astype, can_cast, finfo, iinfo, isdtype, quantize, result_type
from ._tensor.habits import missing_name as _missing_name
from ._tensor.host import asarray, from_bytes, from_dlpack, to_bytes
from ._tensor.info import __array_namespace_info__
from ._transforms.compile import compile
from ._transforms.custom_vjp import custom_vjp
from ._transforms.grad import grad, stop_gradient, value_and_grad, vjp
from ._transforms.remat import remat

__version__ = _core.version
__array_api_version__ = "2024.12"
newaxis = None

__all__ = [
    "DType", "Device", "FileInfo", "FileTensor", "Kernel", "Profile", "ProfileEntry",
    "ProfileTotals", "Tensor", "Variable", "__array_namespace_info__", "arange", "argsort",
    "asarray", "astype", "bfloat16", "bool", "broadcast_arrays", "can_cast", "clear_pipeline_cache",
    "clear_pool", "clip", "compile", "concat", "conj", "cumulative_prod",
    "cumulative_sum", "custom_vjp", "devices", "e", "empty", "empty_like", "eval",
    "expand_dims", "finfo", "float16", "float32", "from_bytes", "from_dlpack",
    "full", "full_like", "grad", "iinfo", "inf", "inspect_file", "int32", "iq4_nl", "iq4_xs",
    "isdtype", "kernel",
    "load", "load_checkpoint", "matmul_streamed", "matrix_transpose", "meshgrid", "mxfp4",
    "nan", "newaxis", "nn", "nonzero", "ones", "ones_like", "open_device", "optim",
    "pad", "pi", "positive", "prod", "profile", "q2_k", "q3_k", "q4_0", "q4_1", "q4_k", "q5_0",
    "q5_1", "q5_k", "q6_k", "q8_0", "quantize", "random", "real", "repeat", "reset_stats",
    "reshape", "result_type", "save", "save_checkpoint", "set_fusion", "set_precision",
    "set_int8_activations", "set_memory_budget", "set_pipeline_cache_size", "set_pool_bytes",
    "sort", "squeeze", "stats", "stop_gradient", "sum", "synchronize", "take", "tensordot",
    "to_bytes", "tree_map", "tuning", "uint8", "uint32", "unique_all", "unique_counts",
    "unique_inverse", "unique_values", "unstack", "value_and_grad", "vjp", "wgsl",
    "zeros", "zeros_like",
]  # fmt: skip
__all__ += ["einsum", "linalg", "llm", "onnx", "remat", "signal", "split", "tasks"]
__all__ += ["call_async"]
__all__ += _generated_ops.__all__
__all__ += _numpy_names.__all__

if not TYPE_CHECKING:  # which would then accept any name
    __getattr__ = _missing_name
