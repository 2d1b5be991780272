/* Reductions of rows. The order of a row's operations depends on its length alone. */
#ifndef TWI_CPU_SIMD_FOLD_H
#define TWI_CPU_SIMD_FOLD_H

#include "base/error.h"
#include "cpu/simd.h"
#include "cpu/simd/math/bits.h"
#include "cpu/simd/math/integer.h"

typedef vu (*combiner)(vu total, vu next);

static inline vu sum_floats(vu total, vu next) { return (vu)((vf)total + (vf)next); }
static inline vu multiply_floats(vu total, vu next) { return (vu)((vf)total * (vf)next); }
static inline vu least_float(vu total, vu next) { return (vu)minimum_f((vf)next, (vf)total); }
static inline vu greatest_float(vu total, vu next) { return (vu)maximum_f((vf)next, (vf)total); }
static inline vu sum_integers(vu total, vu next) { return total + next; }
static inline vu multiply_integers(vu total, vu next) { return total * next; }
static inline vu least_signed(vu total, vu next) { return (vu)minimum_i((vi)total, (vi)next); }
static inline vu greatest_signed(vu total, vu next) { return (vu)maximum_i((vi)total, (vi)next); }

VECTOR_INLINE vu load_splat(const char *from) {
    uint32_t bits;
    memcpy(&bits, from, sizeof bits);
    return splat_u(bits);
}

/* Both folds leave the result in lane 0. This one is for less than a vector. */
VECTOR_INLINE vu fold_short_row(const char *row, size_t bytes, combiner combine) {
    vu total = load_splat(row);
    for (size_t at = sizeof(uint32_t); at < bytes; at += sizeof(uint32_t))
        total = combine(total, load_splat(row + at));
    return total;
}

/* Four totals hide the latency of `combine`. */
VECTOR_INLINE vu fold_quads(const char *row, size_t bytes, combiner combine) {
    const size_t step = sizeof(vu);
    vu a = load_u(row), b = load_u(row + step);
    vu c = load_u(row + 2 * step), d = load_u(row + 3 * step);
    for (size_t at = 4 * step; at < bytes; at += 4 * step) {
        a = combine(a, load_u(row + at));
        b = combine(b, load_u(row + at + step));
        c = combine(c, load_u(row + at + 2 * step));
        d = combine(d, load_u(row + at + 3 * step));
    }
    return combine(combine(a, b), combine(c, d));
}

VECTOR_INLINE vu fold_long_row(const char *row, size_t bytes, combiner combine) {
    size_t quads = bytes - bytes % (4 * sizeof(vu));
    vu total = quads ? fold_quads(row, quads, combine) : load_u(row);
    size_t at = quads ? quads : sizeof(vu);
    for (; at + sizeof(vu) <= bytes; at += sizeof(vu))
        total = combine(total, load_u(row + at));
    if (at < bytes) {
        /* The last vector overlaps the one before. */
        vi fresh = lane_numbers() >= LANES - (int32_t)((bytes - at) / sizeof(uint32_t));
        total = select_u(fresh, combine(total, load_u(row + bytes - sizeof(vu))), total);
    }
#pragma GCC unroll 4
    for (int distance = LANES / 2; distance > 0; distance /= 2)
        total = combine(total, swap_lanes(total, distance));
    return total;
}

VECTOR_INLINE void fold_rows(char *out, const char *values, size_t rows, size_t length,
                             size_t pitch, combiner combine) {
    size_t bytes = length * sizeof(uint32_t);
    for (size_t r = 0; r < rows; r++) {
        const char *row = values + r * pitch * sizeof(uint32_t);
        vu total = length < LANES ? fold_short_row(row, bytes, combine)
                                  : fold_long_row(row, bytes, combine);
        uint32_t bits = total[0];
        memcpy(out + r * sizeof bits, &bits, sizeof bits);
    }
}

static inline void fold(void *out, const void *values, twi_op op, twi_lane_type type, size_t rows,
                        size_t length, size_t pitch) {
#define FOLD(combine) fold_rows(out, values, rows, length, pitch, combine)
    bool floats = type == TWI_LANE_F32, is_signed = type == TWI_LANE_I32;
    if (op == TWI_OP_ADD && type != TWI_LANE_BOOL)
        floats ? FOLD(sum_floats) : FOLD(sum_integers);
    else if (op == TWI_OP_MUL && type != TWI_LANE_BOOL)
        floats ? FOLD(multiply_floats) : FOLD(multiply_integers);
    else if (op == TWI_OP_MINIMUM || op == TWI_OP_MUL)
        floats ? FOLD(least_float) : is_signed ? FOLD(least_signed) : FOLD(minimum_u);
    else
        floats ? FOLD(greatest_float) : is_signed ? FOLD(greatest_signed) : FOLD(maximum_u);
#undef FOLD
}

#endif
