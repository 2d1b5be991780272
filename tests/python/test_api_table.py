"""The generator of the bindings refuses a row that disagrees with its C declaration."""

import pytest

from api.generator import javascript, python
from api.generator.headers import Headers, Mismatch
from api.generator.table import Op, resolve

HEADER = """
typedef enum tnw_edge { TNW_EDGE_ZERO = 0, TNW_EDGE_WRAP = 3 } tnw_edge;
typedef struct tnw_blur_options {
    int64_t radius[2]; /* a pair, with a comma */
    tnw_edge edge;
    double gain, floor;
} tnw_blur_options;
#define TNW_BLUR_OPTIONS_INIT {{2, 2}, TNW_EDGE_WRAP, 1.5, 0}
TNW_API tnw_tensor *tnw_blur(tnw_tensor *x, const int64_t *axes, int count,
                             const tnw_blur_options *options);
TNW_API tnw_status tnw_ends(tnw_tensor *x, int axis, tnw_tensor **first, tnw_tensor **last);
typedef enum tnw_dtype { TNW_NO_DTYPE = 0, TNW_F32 = 1 } tnw_dtype;
typedef struct tnw_ramp_options { tnw_dtype dtype; } tnw_ramp_options;
#define TNW_RAMP_OPTIONS_INIT {TNW_NO_DTYPE}
TNW_API tnw_tensor *tnw_ramp(tnw_context *ctx, int64_t length, const tnw_ramp_options *options);
TNW_API int tnw_count(tnw_tensor *x);
"""


def functions_of(*ops, elementwise=""):
    headers = Headers()
    headers.add("blur.h", HEADER)
    headers.add("elementwise.h", elementwise)
    return resolve(list(ops), headers, {}, {}), headers


@pytest.mark.parametrize(
    "row, message",
    [
        (Op("sharpen(x)", "Doc."), "no public header declares tnw_sharpen"),
        (Op("blur(x)", "Doc."), "lacks the argument axes"),
        (Op("blur(x, axes, sigma)", "Doc."), "has no argument sigma"),
        (Op("blur(x: Float, axes)", "Doc."), "Float does not fit x"),
        (Op("blur(x, axes, radius: Int64)", "Doc."), "Int64 does not fit radius"),
        (Op("blur(x, axes: List)", "Doc."), "List is not a kind"),
        (Op("blur(x, axes, edge='mirror')", "Doc."), "'mirror' cannot be the default of edge"),
        (Op("ends(x, axis=0.5)", "Doc."), "0.5 cannot be the default of axis"),
        (Op("ends(x, axis)", "Doc.", js="ends(x)"), "must have just the arguments x, axis"),
        (Op("ends(x, axis)", "Doc.", python="ends(x=None, axis)"), "only the shared signature"),
        (Op("ends(x, {axis})", "Doc."), "axis needs a default"),
        (Op("ends(axis=0, x)", "Doc."), "x needs a default, or an earlier place"),
        (Op("ends(x, axis)"), "needs a line of documentation"),
        (Op("ends(x, axis)", "Doc.", waits=True), "no public header declares tnw_ends_async"),
        (Op("count(x)", "Doc."), "C must give a tensor"),
    ],
)
def test_a_row_that_disagrees_with_c_is_refused(row, message):
    with pytest.raises(Mismatch, match=message):
        functions_of(row)


def test_fields_of_options_take_their_defaults_from_c():
    functions, headers = functions_of(Op("blur(x, axes, {radius, edge, gain})", "Doc."))
    source = python.package(functions, headers)["ops.py"]
    assert all(text in source for text in ("Ints = 2", 'edge: str = "wrap"', "gain: float = 1.5"))
    assert '{ radius = 2, edge = "wrap", gain = 1.5 }' in javascript.modules(functions)["ops.ts"]


def test_an_op_has_one_row():
    with pytest.raises(Mismatch, match="more than one row names ends"):
        functions_of(Op("ends(x, axis)", "Doc."), Op("nn.ends(x, axis)", "Doc."))


def test_a_dtype_and_a_device_can_be_left_out():
    functions, headers = functions_of(Op("ramp(length, *, {dtype, ctx=None})", "Doc."))
    source = python.package(functions, headers)["ops.py"]
    assert "dtype: DTypeLike | None = None" in source
    assert "_core.ramp(resolve(ctx), length, dtype)" in source
    assert '"Dly"' in python.extension(functions)
    assert "dtype: DType | undefined" in javascript.modules(functions)["calls.ts"]


def test_several_results_are_passed_to_c_in_order():
    functions, _ = functions_of(Op("ends(x, axis=0)", "Doc."))
    assert "(int)c.args[1].integer, &results[0], &results[1])" in python.extension(functions)
    assert "[Tensor, Tensor]" in javascript.modules(functions)["ops.ts"]


def test_an_elementwise_op_needs_only_its_declaration():
    declaration = "/* The cube root. */\nTNW_API tnw_tensor *tnw_cube_root(tnw_tensor *x);"
    functions, headers = functions_of(elementwise=declaration)
    expected = 'def cube_root(x: Tensor, /) -> Tensor:\n    """The cube root."""'
    assert expected in python.package(functions, headers)["ops.py"]
    assert "/** The cube root. */\nexport const cubeRoot" in javascript.modules(functions)["ops.ts"]
