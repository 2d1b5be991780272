/* What the quantised ops share. A code q stands for the number (q - zero point) * scale.
 *
 * Nothing here stores a wide copy of a weight: a product's loader works its numbers out. */
#ifndef ONNX_OPS_QUANTIZED_H
#define ONNX_OPS_QUANTIZED_H

#include "onnx/op.h"

/* How an input's scales and zero points lie over its codes. One of either serves all. */
typedef struct onnx_grain {
    enum {
        ONNX_PER_TENSOR,
        ONNX_PER_AXIS,  /* a vector along `axis` */
        ONNX_PER_BLOCK, /* the codes' shape, but for one to each `block` along `axis` */
        ONNX_PER_LINE   /* a matrix's rows or columns: `axis` is its inner one, -1 or -2 */
    } kind;
    int64_t axis, block;
} onnx_grain;

static const onnx_grain ONNX_WHOLE = {ONNX_PER_TENSOR, 0, 0};
static const onnx_grain ONNX_ROWS = {ONNX_PER_LINE, -1, 0}, ONNX_COLUMNS = {ONNX_PER_LINE, -2, 0};

/* ---- codes.c. Inputs go by their numbers, and a zero point may be left out. ---- */

/* Scales or zero points, made to broadcast to the shape of their codes. */
tnw_tensor *onnx_spread(onnx_call *c, tnw_tensor *t, const onnx_shape *codes, onnx_grain grain);

/* The f32 scales of input `codes`, spread. */
tnw_tensor *onnx_scales(onnx_call *c, int codes, int scale, onnx_grain grain);

/* Whole numbers, in f32 or i32, and the greatest size that one can have. */
typedef struct onnx_centred {
    tnw_tensor *t;
    int64_t most;
} onnx_centred;

/* The codes less their zero points. */
onnx_centred onnx_centre(onnx_call *c, int codes, int zero, onnx_grain grain, tnw_dtype dtype);

/* Whether f32 holds every sum of `count` products of theirs. */
static inline bool onnx_sums_exactly(onnx_centred a, onnx_centred b, int64_t count) {
    return (double)a.most * (double)b.most * (double)count <= 0x1p24;
}

/* In f32. */
tnw_tensor *onnx_dequantize(onnx_call *c, int codes, int scale, int zero, onnx_grain grain);

/* Rounds `steps`, which are numbers over their scale, to codes of the type that this gives the
 * call: the zero point's, or without one the call's own. */
tnw_tensor *onnx_round_to_codes(onnx_call *c, tnw_tensor *steps, int zero, onnx_grain grain);

/* `x` over the one scale of input `scale`, rounded to codes about the input after it. */
tnw_tensor *onnx_requantize(onnx_call *c, tnw_tensor *x, int scale);

/* The same of `sums` times `unit`. The two scales meet first, as in integer arithmetic. */
tnw_tensor *onnx_requantize_sums(onnx_call *c, tnw_tensor *sums, tnw_tensor *unit, int scale);

/* The fields of 2, 4 or 8 bits in some bytes, low bits first, along a new and negative `axis`. */
tnw_tensor *onnx_fields(onnx_call *c, tnw_tensor *bytes, int64_t bits, int axis);

/* The first `count` of them along the bytes' last axis. */
tnw_tensor *onnx_unpack(onnx_call *c, tnw_tensor *bytes, int64_t bits, int64_t count);

/* The zero point of such fields, if none is given. */
static inline tnw_tensor *onnx_middle_code(onnx_call *c, int64_t bits) {
    return onnx_integer(c, 1 << (bits - 1));
}

/* ---- quantizers.c ---- */

/* As DynamicQuantizeLinear gives them, in f32. */
typedef struct onnx_dynamic {
    tnw_tensor *codes, *scale, *zero;
} onnx_dynamic;
onnx_dynamic onnx_quantize_dynamically(onnx_call *c, tnw_tensor *x);

/* ---- integer_products.c ---- */

/* The numbers of the inputs that hold one operand. */
typedef struct onnx_factor {
    int codes, scale, zero;
} onnx_factor;

/* The f32 product of two quantised matrices. */
tnw_tensor *onnx_scaled_product(onnx_call *c, onnx_factor a, onnx_factor b);

/* ---- nbits.c ---- */

/* Of a MatMulNBits: each of `n` rows has `k` weights, in `blocks` of `block`. */
typedef struct onnx_nbits {
    int64_t n, k, bits, block, blocks;
    onnx_value *bytes, *scales, *zeros; /* the last may be NULL */
} onnx_nbits;

/* Its sizes alone. */
onnx_nbits onnx_nbits_of(const onnx_call *c);

/* Whether the core has a block format for these weights, and whether that holds the zero points. */
bool onnx_nbits_has_format(const onnx_nbits *w);
bool onnx_nbits_format_has_zeros(const onnx_nbits *w);

/* The weights in that format; and what the zero points add to each block's weights. A node that has
 * no scales takes these as B and zero_points. */
tnw_tensor *onnx_nbits_blocks(onnx_call *c, const onnx_nbits *w);
tnw_tensor *onnx_nbits_shifts(onnx_call *c, const onnx_nbits *w);

#endif
