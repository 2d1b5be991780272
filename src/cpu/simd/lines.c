/* Copies and transposes lines of 32-bit values. */
#include "cpu/simd/loops.h"

void TWI_SIMD(copy_lines)(float *out, int64_t pitch, const twi_lines *lines) {
    const int64_t count = lines->count, length = lines->length;
    for (int64_t i = 0; i < count; i++, out += pitch) {
        const float *from = lines->values + lines->starts[i];
        put_values(out, from, length, false);
    }
}

/* `stride` is a constant, 1 or 2. A line's last vector overlaps the one before. */
VECTOR_INLINE void copy_lattice_vectors(uint32_t *out, int64_t pitch, twi_lattice l, int stride) {
    for (int64_t i = 0; i < l.count; i++, out += pitch)
        for (int64_t next = 0; next < l.length; next += LANES) {
            int64_t j = twi_min(next, l.length - LANES);
            const uint32_t *from = l.words + (i * l.pitch + j * stride);
            store_f(out + j, stride == 1 ? load_f(from) : load_every_other(from));
        }
}

void TWI_SIMD(copy_lattice)(uint32_t *out, int64_t pitch, const twi_lattice *lattice) {
    const twi_lattice l = *lattice;
    if (l.length >= LANES && l.stride == 1)
        copy_lattice_vectors(out, pitch, l, 1);
    else if (l.length >= LANES && l.stride == 2)
        copy_lattice_vectors(out, pitch, l, 2);
    else
        for (int64_t i = 0; i < l.count; i++)
            for (int64_t j = 0; j < l.length; j++)
                out[i * pitch + j] = l.words[i * l.pitch + j * l.stride];
}

/* Trades move whole fours of lanes, in a single instruction. */
#define TRADE_LOW(i, n) ((i) + (i) / (n) % 2 * (LANES - (n)))
#define TRADE_4_LOW(i) TRADE_LOW(i, 4)
#define TRADE_4_HIGH(i) (TRADE_LOW(i, 4) + 4)
#define TRADE_8_LOW(i) TRADE_LOW(i, 8)
#define TRADE_8_HIGH(i) (TRADE_LOW(i, 8) + 8)

VECTOR_INLINE void transpose_square(vf *x) {
    UNROLLED for (int i = 0; i < LANES; i += 4) {
        zip_four(x + i);
        zip_four(x + i);
    }
#if LANES >= 8
    UNROLLED for (int n = 0; n < LANES / 2; n++) {
        int i = n / 4 * 8 + n % 4;
        vf a = x[i], b = x[i + 4];
        x[i] = SHUFFLE(a, b, TRADE_4_LOW);
        x[i + 4] = SHUFFLE(a, b, TRADE_4_HIGH);
    }
#endif
#if LANES == 16
    UNROLLED for (int i = 0; i < 8; i++) {
        vf a = x[i], b = x[i + 8];
        x[i] = SHUFFLE(a, b, TRADE_8_LOW);
        x[i + 8] = SHUFFLE(a, b, TRADE_8_HIGH);
    }
#endif
}

/* LANES lines of at least LANES values. The last square overlaps the one before. */
static void transpose_band(float *out, int64_t pitch, const float *values, const int64_t *starts,
                           int64_t length) {
    for (int64_t next = 0; next < length; next += LANES) {
        int64_t j = twi_min(next, length - LANES);
        vf x[LANES];
        UNROLLED for (int i = 0; i < LANES; i++) { x[i] = load_f(values + starts[i] + j); }
        transpose_square(x);
        UNROLLED for (int i = 0; i < LANES; i++) { store_f(out + (j + i) * pitch, x[i]); }
    }
}

void TWI_SIMD(transpose_lines)(float *out, int64_t pitch, const twi_lines *lines) {
    const int64_t count = lines->count, length = lines->length;
    int64_t i = 0;
    for (; length >= LANES && i + LANES <= count; i += LANES)
        transpose_band(out + i, pitch, lines->values, lines->starts + i, length);
    for (; i < count; i++) {
        const float *from = lines->values + lines->starts[i];
        for (int64_t j = 0; j < length; j++)
            out[j * pitch + i] = from[j];
    }
}
