/* Products of whole numbers: of any 32-bit ones, and of small ones, two to a word. */
#include "kernels/matmul/cpu/simd/panel.h"

enum { SMALL_ROWS = 4 };

/* One panel's columns of SMALL_ROWS rows, with sums that wrap. Rows past the last repeat it. */
static void integer_panel(const twi_product *p, int64_t first, int64_t col) {
    const float *b = p->b + col * p->depth;
    vu sums[SMALL_ROWS][PANEL_VECTORS] = {{{0}}};
    for (int64_t k = 0; k < p->depth; k++, b += PANEL_COLS) {
        UNROLLED for (int r = 0; r < SMALL_ROWS; r++) {
            uint32_t factor;
            memcpy(&factor, p->a + twi_min(first + r, p->rows - 1) * p->a_pitch + k, sizeof factor);
            UNROLLED for (int v = 0; v < PANEL_VECTORS; v++) {
                sums[r][v] += factor * load_u(b + v * LANES);
            }
        }
    }
    size_t bytes = (size_t)twi_min(PANEL_COLS, p->cols - col) * sizeof(uint32_t);
    UNROLLED for (int r = 0; r < SMALL_ROWS; r++) {
        if (first + r >= p->rows)
            break;
        float *c = p->c + (first + r) * p->c_pitch + col;
        vu line[PANEL_VECTORS] = {{0}};
        memcpy(line, c, p->adds ? bytes : 0);
        UNROLLED for (int v = 0; v < PANEL_VECTORS; v++) { line[v] += sums[r][v]; }
        memcpy(c, line, bytes);
    }
}

void TWI_SIMD(multiply_integers)(const twi_product *p) {
    for (int64_t first = 0; first < p->rows; first += SMALL_ROWS)
        for (int64_t col = 0; col < p->cols; col += PANEL_COLS)
            integer_panel(p, first, col);
}

#if HAS_PAIRS
#define DEFINE_PAIRS_PANEL(rows, vectors) DEFINE_PANEL(rows, vectors, true)
EACH_SHAPE(DEFINE_PAIRS_PANEL)

void TWI_SIMD(multiply_pairs)(const twi_product *p) {
    static const panel_table panels = {EACH_SHAPE(LIST_PANEL)};
    multiply_rows(p, panels, 0, p->rows, p->cols);
}

/* Gives the words as integers, and notes their sizes. What is no whole number counts as large. */
VECTOR_INLINE vu whole_numbers(vu words, bool floats, vf *most) {
    const vf large = splat_f(TWI_PAIR_LIMIT);
    vf size = abs_f(floats ? (vf)words : to_float((vi)words));
    vi whole = floats ? to_int((vf)(words & (vu)(size < large))) : (vi)words;
    *most = larger(*most, floats ? select_f(to_float(whole) == (vf)words, size, large) : size);
    return (vu)whole;
}

VECTOR_INLINE vu pair_of(vu low, vu high) { return (low & 0xffff) | high << 16; }

static int64_t greatest_lane(vf most) {
    float greatest = 0;
    for (int lane = 0; lane < LANES; lane++)
        greatest = most[lane] > greatest ? most[lane] : greatest;
    return greatest < TWI_PAIR_LIMIT ? (int64_t)greatest : TWI_PAIR_LIMIT;
}

#define EVEN_LANE(i) (2 * (i))
#define ODD_LANE(i) (2 * (i) + 1)

VECTOR_INLINE vu load_up_to(const float *from, int64_t count) {
    if (count >= LANES)
        return load_u(from);
    vu last = {0};
    memcpy(&last, from, (size_t)twi_max(count, 0) * sizeof *from);
    return last;
}

int64_t TWI_SIMD(pair_rows)(float *out, int64_t pitch, const twi_product *p) {
    const bool floats = !p->integers;
    const int64_t depth = p->depth;
    vf most = {0};
    for (int64_t r = 0; r < p->rows && !any_lane(most >= TWI_PAIR_LIMIT); r++) {
        const float *row = p->a + r * p->a_pitch;
        for (int64_t k = 0; k < depth; k += 2 * LANES) {
            vu x = whole_numbers(load_up_to(row + k, depth - k), floats, &most), y = {0};
            if (k + LANES < depth)
                y = whole_numbers(load_up_to(row + k + LANES, depth - k - LANES), floats, &most);
            store_u(out + r * pitch + k / 2,
                    pair_of(SHUFFLE(x, y, EVEN_LANE), SHUFFLE(x, y, ODD_LANE)));
        }
    }
    return greatest_lane(most);
}

int64_t TWI_SIMD(pair_panels)(float *out, const twi_product *p) {
    const bool floats = !p->integers;
    const int64_t depth = p->depth;
    vf most = {0};
    for (int64_t col = 0; col < p->cols && !any_lane(most >= TWI_PAIR_LIMIT); col += PANEL_COLS) {
        const float *b = p->b + col * depth;
        int64_t cols = twi_min(PANEL_COLS, p->cols - col);
        for (int64_t k = 0; k < depth; k += 2, b += 2 * PANEL_COLS, out += PANEL_COLS) {
            UNROLLED for (int j = 0; j < PANEL_COLS; j += LANES) {
                if (j >= cols)
                    break;
                vu next = k + 1 < depth ? load_u(b + PANEL_COLS + j) : (vu){0};
                store_u(out + j, pair_of(whole_numbers(load_u(b + j), floats, &most),
                                         whole_numbers(next, floats, &most)));
            }
        }
    }
    return greatest_lane(most);
}

/* A last line that has no partner stands in for it; A has zeros there. */
static void pair_code_panel(float *out, const twi_codes *c, int64_t col, const vu *zeros) {
    const uint8_t *bytes = c->bytes + col;
    const int64_t *starts = c->starts, count = c->count;
    for (int64_t k = 0; k < count; k += 2, out += PANEL_COLS) {
        const uint8_t *low = bytes + starts[k], *high = bytes + starts[twi_min(k + 1, count - 1)];
        UNROLLED for (int v = 0; v < PANEL_VECTORS; v++) {
            vu pair = load_lane_bytes(low + v * LANES) | load_lane_bytes(high + v * LANES) << 16;
            store_u(out + v * LANES, (vu)((vus)pair - (vus)zeros[v]));
        }
    }
}

int64_t TWI_SIMD(pair_codes)(float *out, const twi_codes *c) {
    vf most = {0};
    for (int64_t col = 0; col < c->length; col += PANEL_COLS) {
        vu zeros[PANEL_VECTORS];
        for (int v = 0; v < PANEL_VECTORS; v++) {
            int64_t first = twi_min(col + v * LANES, c->length);
            vu words = load_up_to((const float *)c->zeros + first, c->length - first);
            vu zero = whole_numbers(words, !c->integers, &most);
            whole_numbers((255 - zero) & (vu)(lane_numbers() < (int32_t)(c->length - first)), false,
                          &most);
            zeros[v] = pair_of(zero, zero);
        }
        pair_code_panel(out + col * twi_ceil_div(c->count, 2), c, col, zeros);
    }
    return greatest_lane(most);
}
#endif
