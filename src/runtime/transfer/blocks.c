/* Sorts packed codes and their scales into the layout of graph/blocks.h, on the device.
 *
 * Each tensor here is a vector with one word for each run, so that every kernel is a long map. */
#include "graph/blocks.h"
#include "ops/ops.h"
#include "runtime/front_end.h"
#include "runtime/runtime.h"

enum { QUADS = TWI_RUN / 4, EACH_BYTE = 0x01010101 };

/* The memory of `t`, as other elements. */
static tnw_tensor *retyped(tnw_tensor *t, tnw_dtype dtype, const twi_shape *shape) {
    TWI_REQUIRE("blocks", t);
    tnw_context *ctx = twi_context_of(t);
    if (tnw_eval(&t, 1) != TNW_OK)
        return twi_error_tensor(ctx, &ctx->graph.last_error);
    tnw_tensor *other = twi_node(ctx, TWI_NODE_DATA, dtype, shape, NULL, 0);
    if (!twi_has_no_values(other))
        other->storage = twi_storage_retain(t->storage);
    return other;
}

static tnw_tensor *field_of(tnw_tensor *words, int shift, uint32_t mask) {
    words = shift ? tnw_shift_right(words, twi_integer(words, shift)) : words;
    return tnw_bitwise_and(words, twi_integer(words, mask));
}

static tnw_tensor *joined(tnw_tensor *low, tnw_tensor *high, int shift) {
    return tnw_bitwise_or(low, tnw_shift_left(high, twi_integer(high, shift)));
}

/* Four neighbouring codes, a byte each. `words` is [runs, bits]. */
static tnw_tensor *quad_of(tnw_tensor *words, int bits, int quad) {
    int start = 4 * bits * quad;
    tnw_tensor *t = tnw_slice(words, 1, start / 32, start / 32 + 1, 1);
    if (bits == 8)
        return t;
    t = field_of(t, start % 32, (1u << 4 * bits) - 1);
    t = field_of(joined(t, t, 16 - 2 * bits), 0, ((1u << 2 * bits) - 1) * 0x10001);
    return field_of(joined(t, t, 8 - bits), 0, ((1u << bits) - 1) * EACH_BYTE);
}

/* [runs, bits]: those bits of each code from bit `from`. */
static tnw_tensor *plane_of(tnw_tensor *const *quads, int from, int bits) {
    tnw_tensor *words[QUADS];
    for (int q = 0; q < QUADS; q++) {
        tnw_tensor *part = field_of(quads[q], from, ((1u << bits) - 1) * EACH_BYTE);
        words[q % bits] = q < bits ? part : joined(words[q % bits], part, q / bits * bits);
    }
    return tnw_concat(words, bits, 1);
}

/* A row for each group. Zeros fill the last. */
static tnw_tensor *in_groups(tnw_tensor *part) {
    int64_t runs = tnw_dim(part, 0);
    part = tnw_pad(part, TNW_SHAPE(0, twi_round_up(runs, TWI_GROUP_RUNS) - runs, 0, 0), 0);
    return tnw_reshape(part, TNW_SHAPE(-1, TWI_GROUP_RUNS * tnw_dim(part, 1)));
}

static tnw_tensor *groups_of(twi_block_format f, tnw_tensor *words, tnw_tensor *scales,
                             tnw_tensor *zeros) {
    int bits = (int)tnw_dim(words, 1);
    /* Moves each code so that the format's zero stands for the run's own. */
    tnw_tensor *rise = twi_integer(words, (int64_t)(f.zero - (1 << (bits - 1))) * EACH_BYTE);
    if (zeros)
        rise = tnw_mul(tnw_sub(twi_integer(words, f.zero), zeros), twi_integer(words, EACH_BYTE));
    tnw_tensor *quads[QUADS];
    for (int q = 0; q < QUADS; q++)
        quads[q] = tnw_add(quad_of(words, bits, q), rise);
    tnw_tensor *parts[3] = {in_groups(twi_bits(scales)), in_groups(plane_of(quads, 0, f.low_bits))};
    if (f.high_bits)
        parts[2] = in_groups(plane_of(quads, f.low_bits, f.high_bits));
    return tnw_concat(parts, f.high_bits ? 3 : 2, 1);
}

tnw_tensor *twi_front_blocks(tnw_tensor *bytes, int bits, tnw_tensor *scales, tnw_tensor *zeros,
                             int64_t rows) {
    TWI_REQUIRE("blocks", bytes, scales, zeros ? zeros : scales);
    tnw_scope scope = twi_enter(bytes);
    /* A code less its zero takes one more bit. */
    tnw_dtype dtype = bits == 8 ? TWI_Q8_F32 : bits == 4 && zeros ? TWI_Q5_F32 : TWI_Q4_F32;
    int64_t runs = scales->numel;
    tnw_tensor *groups = groups_of(
        *twi_block_format_of(dtype), retyped(bytes, TNW_U32, &(twi_shape){2, {runs, bits}}),
        tnw_reshape(scales, TNW_SHAPE(runs, 1)),
        zeros ? tnw_reshape(tnw_cast(zeros, TNW_U32), TNW_SHAPE(runs, 1)) : NULL);
    return tnw_scope_return(scope,
                            retyped(groups, dtype, &(twi_shape){2, {rows, runs / rows * TWI_RUN}}));
}
