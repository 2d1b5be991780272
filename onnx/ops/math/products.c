/* Matrix products, and the determinant. */
#include "onnx/ops/math/integers.h"
#include "onnx/ops/tables.h"

static tnw_tensor *matmul(onnx_call *c) { return tnw_matmul(onnx_tensor(c, 0), onnx_tensor(c, 1)); }

static tnw_tensor *operand(onnx_call *c, int input, const char *transposes) {
    tnw_tensor *x = onnx_tensor(c, input);
    x = onnx_is_float(c->type) ? onnx_f32(x) : x;
    return onnx_int(c, transposes, 0) && tnw_rank(x) > 1 ? tnw_transpose(x, -1, -2) : x;
}

static tnw_tensor *scaled(onnx_call *c, tnw_tensor *x, const char *name) {
    double factor = onnx_real(c, name, 1);
    return factor == 1 ? x : tnw_mul(onnx_f32(x), onnx_scalar(c, factor));
}

static tnw_tensor *gemm(onnx_call *c) {
    if (onnx_in(c, 1)->shape.rank != 2)
        return onnx_fail(c, "B has the shape %s, and is no matrix",
                         ONNX_SHOW(&onnx_in(c, 1)->shape));
    tnw_tensor *y =
        scaled(c, tnw_matmul(operand(c, 0, "transA"), operand(c, 1, "transB")), "alpha");
    onnx_shape shape = onnx_shape_of(y);
    if (onnx_has(c, 2) && onnx_real(c, "beta", 1) != 0 && onnx_ok(c, y))
        y = tnw_add(y,
                    tnw_broadcast_to(scaled(c, onnx_tensor(c, 2), "beta"), shape.size, shape.rank));
    return onnx_is_float(c->type) || tnw_tensor_dtype(y) != TNW_F32 ? y
                                                                    : onnx_truncated(y, c->type);
}

static tnw_tensor *einsum(onnx_call *c) {
    tnw_tensor **operands = (tnw_tensor **)onnx_allocate(c, c->in_count, sizeof *operands);
    for (int i = 0; operands && i < c->in_count; i++)
        operands[i] = onnx_tensor(c, i);
    tnw_tensor *y =
        operands ? tnw_einsum(onnx_string(c, "equation", ""), operands, c->in_count) : NULL;
    return y && onnx_is_integer(c->type) ? onnx_wrapped(y, c->type) : y;
}

/* Gaussian elimination with the largest pivot of each column. A step takes that row out, and moves
 * the first row to its place. */
static tnw_tensor *determinant(onnx_call *c) {
    enum { LARGEST = 1024 };
    tnw_tensor *x = onnx_f32(onnx_tensor(c, 0)), *zero = onnx_integer(c, 0);
    onnx_shape batch = onnx_shape_of(x);
    if (batch.rank < 2 || tnw_dim(x, -1) != tnw_dim(x, -2))
        return onnx_fail(c, "the shape %s is not that of square matrices", ONNX_SHOW(&batch));
    if (tnw_dim(x, -1) > LARGEST)
        return onnx_unsupported(c, "a matrix has over %d rows", LARGEST);
    batch.rank -= 2;
    tnw_tensor *product = tnw_ones(c->ctx, TNW_F32, batch.size, batch.rank);
    for (int64_t n = tnw_dim(x, -1); n > 0 && tnw_numel(product); n--) {
        tnw_tensor *place = tnw_argmax(tnw_abs(tnw_slice(x, -1, 0, 1, 1)), TNW_AXES(-2), true);
        tnw_tensor *row = tnw_gather(x, place, -2), *pivot = tnw_slice(row, -1, 0, 1, 1);
        product = tnw_mul(product, onnx_reshape(tnw_where(place, tnw_neg(pivot), pivot), &batch));
        tnw_tensor *is_taken = tnw_equal(tnw_expand_dims(onnx_iota(c, n), 1), place);
        x = tnw_slice(tnw_where(is_taken, tnw_slice(x, -2, 0, 1, 1), x), -2, 1, n, 1);
        pivot = tnw_where(tnw_equal(pivot, zero), onnx_scalar(c, 1), pivot);
        x = tnw_sub(x, tnw_mul(tnw_div(tnw_slice(x, -1, 0, 1, 1), pivot), row));
        x = tnw_slice(x, -1, 1, n, 1);
    }
    return product;
}

const onnx_op onnx_products_ops[] = {
    {"MatMul", 1, matmul, 2, 2, 1},
    {"Gemm", 7, gemm, 2, 3, 1, "alpha:f beta:f transA:i transB:i"},
    {"Einsum", 12, einsum, 1, ONNX_ANY, 1, "equation:s!"},
    {"Det", 11, determinant, 1, 1, 1},
    {0},
};
