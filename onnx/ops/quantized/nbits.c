/* MatMulNBits: weights of a few bits, with a scale for each block. Loading moves most into one of
 * the core's block formats (load/repack.c). The rest are worked out in the product's loader. */
#include "onnx/ops/addend.h"
#include "onnx/ops/quantized/quantized.h"
#include "runtime/front_end.h"

enum { A, B, SCALES, ZEROS, GROUPS, BIAS };
enum { RUN = 32 }; /* of a block format */

onnx_nbits onnx_nbits_of(const onnx_call *c) {
    onnx_nbits w = {onnx_int(c, "N", 0), onnx_int(c, "K", 0), onnx_int(c, "bits", 4),
                    onnx_int(c, "block_size", 0)};
    w.blocks = w.block > 0 && w.k > 0 ? (w.k - 1) / w.block + 1 : 0;
    return w;
}

static const char *unsupported_sizes(onnx_call *c) {
    onnx_nbits w = onnx_nbits_of(c);
    if (w.n < 1 || w.k < 1 || w.n > INT32_MAX || w.k > INT32_MAX)
        return "an N or a K that is not from 1 to 2^31 - 1";
    if (w.block < 8 || w.block > 1 << 30 || w.block % 8)
        return "a block_size that is no multiple of 8 up to 2^30";
    return NULL;
}

/* ---- The weights' parts. Files have them flat, or in rows. ---- */

static bool has_packed_zeros(const onnx_nbits *w) { return w->zeros->type == ONNX_UINT8; }

/* The name of an input that does not suit the sizes, or NULL. */
static const char *misfit(const onnx_nbits *w) {
    if (w->bytes->type != ONNX_UINT8 ||
        w->bytes->count != w->n * w->blocks * (w->block / 8 * w->bits))
        return "B";
    if (w->scales->count != w->n * w->blocks)
        return "scales";
    int64_t width = w->zeros && has_packed_zeros(w) ? (w->blocks * w->bits + 7) / 8 : w->blocks;
    return w->zeros && w->zeros->count != w->n * width ? "zero_points" : NULL;
}

static tnw_tensor *in_rows(onnx_call *c, const onnx_nbits *w, onnx_value *part) {
    return tnw_reshape(onnx_value_tensor(c->ctx, part), TNW_SHAPE(w->n, -1));
}

static tnw_tensor *zero_points(onnx_call *c, const onnx_nbits *w) {
    tnw_tensor *zeros = in_rows(c, w, w->zeros);
    return has_packed_zeros(w) ? onnx_unpack(c, zeros, w->bits, w->blocks) : zeros;
}

tnw_tensor *onnx_nbits_shifts(onnx_call *c, const onnx_nbits *w) {
    return tnw_mul(tnw_sub(onnx_middle_code(c, w->bits), onnx_f32(zero_points(c, w))),
                   onnx_f32(in_rows(c, w, w->scales)));
}

/* ---- Block formats ---- */

bool onnx_nbits_has_format(const onnx_nbits *w) { return w->block % RUN == 0 && !misfit(w); }

bool onnx_nbits_format_has_zeros(const onnx_nbits *w) { return w->bits < 8 && has_packed_zeros(w); }

tnw_tensor *onnx_nbits_blocks(onnx_call *c, const onnx_nbits *w) {
    tnw_tensor *scales = onnx_f32(in_rows(c, w, w->scales)), *zeros = NULL;
    if (w->zeros && onnx_nbits_format_has_zeros(w))
        zeros = tnw_repeat(zero_points(c, w), w->block / RUN, TNW_AXES(1));
    return twi_front_blocks(onnx_value_tensor(c->ctx, w->bytes), (int)w->bits,
                            tnw_repeat(scales, w->block / RUN, TNW_AXES(1)), zeros, w->n);
}

/* ---- Products. x is f32 [rows, k]. ---- */

static tnw_tensor *times_rows(tnw_tensor *x, tnw_tensor *rows) {
    return tnw_matmul(x, tnw_transpose(rows, 0, 1));
}

/* g_idx names the block of each weight. */
static tnw_tensor *scattered_product(onnx_call *c, const onnx_nbits *w, tnw_tensor *x) {
    tnw_tensor *block = tnw_slice(onnx_tensor(c, GROUPS), 0, 0, w->k, 1);
    if (tnw_rank(block) != 1 || tnw_numel(block) != w->k)
        return onnx_fail(c, "g_idx must be a vector of K blocks");
    block = twi_front_within("g_idx", block, 0, w->blocks - 1);
    tnw_tensor *zeros =
        w->zeros ? tnw_take(zero_points(c, w), block, 1) : onnx_middle_code(c, w->bits);
    tnw_tensor *codes = onnx_f32(onnx_unpack(c, in_rows(c, w, w->bytes), w->bits, w->k));
    return times_rows(x,
                      tnw_mul(tnw_sub(codes, zeros), tnw_take(in_rows(c, w, w->scales), block, 1)));
}

/* As if there were no zero points. The sum may go in any order, so it takes one field from each
 * byte in turn: that reads the bytes as they lie. */
static tnw_tensor *centred_product(onnx_call *c, const onnx_nbits *w, tnw_tensor *x) {
    int64_t fields = 8 / w->bits, run = w->block / fields, rows = tnw_dim(x, 0);
    tnw_tensor *bytes = tnw_reshape(onnx_tensor(c, B), TNW_SHAPE(w->n, w->blocks, run));
    tnw_tensor *codes = onnx_fields(c, bytes, w->bits, -3);
    tnw_tensor *scales = tnw_reshape(onnx_tensor(c, SCALES), TNW_SHAPE(w->n, 1, w->blocks, 1));
    tnw_tensor *weights = tnw_mul(tnw_sub(onnx_f32(codes), onnx_middle_code(c, w->bits)), scales);
    x = tnw_transpose(tnw_reshape(x, TNW_SHAPE(rows, w->blocks * run, fields)), 1, 2);
    return times_rows(tnw_reshape(x, TNW_SHAPE(rows, w->blocks * w->block)),
                      tnw_reshape(weights, TNW_SHAPE(w->n, -1)));
}

/* A zero point moves a whole block, so it acts on that block's sum of x. */
static tnw_tensor *blocked_product(onnx_call *c, const onnx_nbits *w, tnw_tensor *x) {
    x = tnw_pad(x, TNW_SHAPE(0, 0, 0, w->blocks * w->block - w->k), 0);
    tnw_tensor *y = w->scales ? centred_product(c, w, x) : times_rows(x, w->bytes->tensor);
    if (!w->zeros)
        return y;
    x = tnw_reshape(x, TNW_SHAPE(tnw_dim(x, 0), w->blocks, w->block));
    return tnw_add(y, times_rows(tnw_sum(x, TNW_AXES(2), false),
                                 w->scales ? onnx_nbits_shifts(c, w) : w->zeros->tensor));
}

static tnw_tensor *matmul_nbits(onnx_call *c) {
    onnx_nbits w = onnx_nbits_of(c);
    w.bytes = onnx_in(c, B);
    w.scales = onnx_in(c, SCALES);
    w.zeros = onnx_in(c, ZEROS);
    onnx_shape shape = onnx_in(c, A)->shape;
    if (!shape.rank || shape.size[shape.rank - 1] != w.k)
        return onnx_fail(c, "A has shape %s, and K is %lld", ONNX_SHOW(&shape), (long long)w.k);
    if (w.scales && misfit(&w))
        return onnx_fail(c, "the size or type of %s does not suit the attributes", misfit(&w));
    tnw_tensor *x = tnw_reshape(onnx_f32(onnx_tensor(c, A)), TNW_SHAPE(-1, w.k));
    tnw_tensor *y = (onnx_has(c, GROUPS) ? scattered_product : blocked_product)(c, &w, x);
    shape.size[shape.rank - 1] = w.n;
    return onnx_plus(c, onnx_reshape(y, &shape), BIAS);
}

/* accuracy_level is the least accuracy that will do, and f32 meets every level. */
const onnx_op onnx_nbits_ops[] = {
    {"com.microsoft.MatMulNBits", 1, matmul_nbits, 3, 6, 1,
     "K:i! N:i! accuracy_level:i bits:i=2|4|8 block_size:i! weight_prepacked:i=0",
     .unsupported = unsupported_sizes},
    {0}};
