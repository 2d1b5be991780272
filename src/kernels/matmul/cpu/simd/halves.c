/* Products of a few rows with f16 lines that are decoded in registers, as a decoding step's are
 * with its KV cache. */
#include "kernels/matmul/cpu/simd/members.h"

#if SPECIALISED

/* The sums that stay in registers. */
enum { ROWS = 3, WIDTH = 4 };

/* Lanes with the bit `distance` clear get the sum of a pair of a's, and the others of b's. */
VECTOR_INLINE vf add_pairs(vf a, vf b, int distance) {
    vi second = (lane_numbers() & distance) != 0;
    return select_f(second, b, a) + (vf)swap_lanes((vu)select_f(second, a, b), distance);
}

VECTOR_INLINE void store_lane_sums(float *out, const vf x[WIDTH]) {
    vf sums = add_pairs(add_pairs(x[0], x[1], 1), add_pairs(x[2], x[3], 1), 2);
    UNROLLED for (int distance = WIDTH; distance < LANES; distance *= 2) {
        sums += (vf)swap_lanes((vu)sums, distance);
    }
    memcpy(out, &sums, WIDTH * sizeof *out);
}

/* Each line is a column of B. Columns past the last repeat it. `rows` is a constant. */
VECTOR_INLINE void multiply_columns(const twi_product *p, const uint16_t *b, int64_t pitch,
                                    int rows) {
    for (int64_t col = 0; col < p->cols; col += WIDTH) {
        vf sums[ROWS][WIDTH] = {{{0}}};
        const uint16_t *lines[WIDTH];
        UNROLLED for (int j = 0; j < WIDTH; j++) {
            lines[j] = b + twi_min(col + j, p->cols - 1) * pitch;
        }
        for (int64_t k = 0; k < p->depth; k += LANES) {
            UNROLLED for (int j = 0; j < WIDTH; j++) {
                vf line = unpack_f16(load_lane_halves(lines[j] + k));
                UNROLLED for (int r = 0; r < rows; r++) {
                    sums[r][j] += load_f(p->a + r * p->a_pitch + k) * line;
                }
            }
        }
        UNROLLED for (int r = 0; r < rows; r++) {
            store_lane_sums(p->c + r * p->c_pitch + col, sums[r]);
        }
    }
}

/* Each line is a row of B. */
VECTOR_INLINE void multiply_rows(const twi_product *p, const uint16_t *b, int64_t pitch, int rows) {
    for (int64_t col = 0; col < p->cols; col += WIDTH * LANES) {
        vf sums[ROWS][WIDTH] = {{{0}}};
        for (int64_t k = 0; k < p->depth; k++) {
            UNROLLED for (int j = 0; j < WIDTH; j++) {
                vf line = unpack_f16(load_lane_halves(b + k * pitch + col + j * LANES));
                UNROLLED for (int r = 0; r < rows; r++) {
                    sums[r][j] += p->a[r * p->a_pitch + k] * line;
                }
            }
        }
        UNROLLED for (int r = 0; r < rows; r++) {
            UNROLLED for (int j = 0; j < WIDTH; j++) {
                float *to = p->c + r * p->c_pitch + col + j * LANES;
                store_f(to, load_f(to) + sums[r][j]);
            }
        }
    }
}

VECTOR_INLINE void multiply_lines(const twi_product *p, const uint16_t *b, int64_t pitch,
                                  int rows) {
    if (p->adds)
        multiply_rows(p, b, pitch, rows);
    else
        multiply_columns(p, b, pitch, rows);
}

bool TWI_SIMD(multiply_halves)(const twi_product *whole, const uint16_t *b, int64_t pitch) {
    if (whole->adds ? whole->cols % (WIDTH * LANES) : whole->depth % LANES)
        return false;
    for (int64_t row = 0; row < whole->rows; row += ROWS) {
        twi_product p = *whole;
        p.a += row * p.a_pitch;
        p.c += row * p.c_pitch;
        if (p.rows - row == 1)
            multiply_lines(&p, b, pitch, 1);
        else if (p.rows - row == 2)
            multiply_lines(&p, b, pitch, 2);
        else
            multiply_lines(&p, b, pitch, ROWS);
    }
    return true;
}

#endif
