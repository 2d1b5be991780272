/* Gathers and masks an operand's words into panels. It goes down a band of lines one vector of
 * columns at a time, so it decides once for each how to load and which masks matter. */
#include "kernels/matmul/cpu/simd/members.h"

enum { BAND_LINES = 32, MOST_VECTORS = TWI_MAX_BLOCK_COLS / LANES };

_Static_assert((int)TWI_MAX_BLOCK_DEPTH <= (int)TWI_MAX_BLOCK_COLS, "either can run across");

typedef struct interval {
    int64_t low, high;
} interval;

/* How a vector is loaded. At the edge of the buffer, what a mask hides must not be read. */
typedef enum source { IN_PLACE, RUN, EVERY_OTHER, SCATTERED, AT_THE_EDGE } source;

/* What every band needs to know of one vector of columns. */
typedef struct column {
    vu across[TWI_MAX_PADDED_AXES];
    interval masks[TWI_MAX_PADDED_AXES], place;
    int64_t offsets[LANES];
    source from;
    float *out;
} column;

typedef struct band {
    int64_t first, end;
    interval masks[TWI_MAX_PADDED_AXES], place;
} band;

/* The masks that hide something of a column in a band. Their positions fit 32 bits, in which one
 * below 0 wraps to above the size. With the top bit flipped, a signed comparison tells. */
typedef struct tests {
    vu across[TWI_MAX_PADDED_AXES];
    vi size[TWI_MAX_PADDED_AXES];
    const int64_t *down[TWI_MAX_PADDED_AXES];
} tests;

static const uint32_t TOP_BIT = 1u << 31;

static interval range_of(const int64_t *offsets, int64_t count) {
    interval range = {offsets[0], offsets[0]};
    for (int64_t i = 1; i < count; i++)
        range = (interval){twi_min(range.low, offsets[i]), twi_max(range.high, offsets[i])};
    return range;
}

static bool is_inside(const twi_mask *mask, interval down, interval across) {
    return mask->start + down.low + across.low >= 0 &&
           mask->start + down.high + across.high < mask->size;
}

static void describe_column(column *c, const twi_gathering *g, int64_t first) {
    int64_t count = twi_min(LANES, g->length - first);
    c->out = g->out + (first / g->width * g->count * g->width + first % g->width);
    for (int m = 0; m < g->mask_count; m++) {
        const int64_t *across = g->masks[m].across + first;
        uint32_t lanes[LANES];
        for (int lane = 0; lane < LANES; lane++)
            lanes[lane] = (uint32_t)(g->masks[m].start + across[twi_min(lane, count - 1)]);
        c->across[m] = load_u(lanes) ^ TOP_BIT;
        c->masks[m] = range_of(across, count);
    }
    if (!g->words)
        return;
    bool is_run = true, skips = true;
    for (int lane = 0; lane < LANES; lane++) {
        c->offsets[lane] = g->place.across[first + twi_min(lane, count - 1)];
        is_run &= c->offsets[lane] == c->offsets[0] + lane;
        skips &= c->offsets[lane] == c->offsets[0] + 2 * lane;
    }
    c->from = is_run ? RUN : skips ? EVERY_OTHER : SCATTERED;
    c->place = range_of(c->offsets, count);
}

/* `from` and `test_count` are constants. */
VECTOR_INLINE void gather_column(const twi_gathering *g, const band *b, const column *c,
                                 const tests *tests_of_part, source from, int test_count) {
    const int64_t width = g->width, end = b->end, *down = g->place.down, start = g->place.start;
    const uint32_t *words = g->words;
    const vu fill = splat_u(g->fill);
    int64_t offsets[LANES];
    UNROLLED for (int lane = 0; lane < LANES; lane++) {
        offsets[lane] = from == IN_PLACE ? 0 : start + c->offsets[lane];
    }
    const tests t = *tests_of_part; /* which no store can then change */
    float *out = c->out + b->first * width;
    for (int64_t i = b->first; i < end; i++, out += width) {
        vi inside = splat_i(-1);
        UNROLLED for (int m = 0; m < TWI_MAX_PADDED_AXES; m++) {
            if (m < test_count)
                inside &= (vi)(t.across[m] + (uint32_t)t.down[m][i]) < t.size[m];
        }
#define WORD(lane) words[down[i] + offsets[lane]]
#define WORD_IF_INSIDE(lane) (inside[lane] ? WORD(lane) : 0)
        vu values = from == IN_PLACE      ? load_u(out)
                    : from == RUN         ? load_u(&WORD(0))
                    : from == EVERY_OTHER ? (vu)load_every_other(&WORD(0))
                    : from == SCATTERED   ? (vu){EACH_LANE(WORD)}
                                          : (vu){EACH_LANE(WORD_IF_INSIDE)};
        store_u(out, select_u(inside, values, fill));
    }
}

VECTOR_INLINE void gather_with_tests(const twi_gathering *g, const band *b, const column *c,
                                     const tests *t, source from, int test_count) {
    if (test_count == 0)
        gather_column(g, b, c, t, from, 0);
    else if (test_count == 1)
        gather_column(g, b, c, t, from, 1);
    else if (test_count == 2)
        gather_column(g, b, c, t, from, 2);
    else
        gather_column(g, b, c, t, from, 3);
}

static void gather_part(const twi_gathering *g, const band *b, const column *c) {
    tests t;
    int count = 0;
    for (int m = 0; m < g->mask_count; m++)
        if (!is_inside(&g->masks[m], b->masks[m], c->masks[m])) {
            t.across[count] = c->across[m];
            t.size[count] = (vi)splat_u((uint32_t)g->masks[m].size ^ TOP_BIT);
            t.down[count++] = g->masks[m].down;
        }
    if (!g->words) {
        if (count)
            gather_column(g, b, c, &t, IN_PLACE, count);
    } else if (count && !is_inside(&g->place, b->place, c->place)) {
        gather_column(g, b, c, &t, AT_THE_EDGE, count);
    } else if (c->from == RUN) {
        gather_with_tests(g, b, c, &t, RUN, count);
    } else if (c->from == EVERY_OTHER) {
        gather_with_tests(g, b, c, &t, EVERY_OTHER, count);
    } else {
        gather_with_tests(g, b, c, &t, SCATTERED, count);
    }
}

/* The most common case: no masks, and whole cache lines side by side. Gives the values that it took
 * of each line. */
static int64_t copy_cache_lines(const twi_gathering *g) {
    enum { VALUES = TWI_CACHE_LINE / sizeof(float) };
    const int64_t *down = g->place.down, *across = g->place.across, width = g->width;
    int64_t length = width % VALUES || g->mask_count ? 0 : g->length / VALUES * VALUES;
    for (int64_t j = 1; j < length; j++)
        if (across[j] != across[0] + j)
            return 0;
    for (int64_t first = 0; first < g->count; first += BAND_LINES) {
        int64_t end = twi_min(first + BAND_LINES, g->count);
        float *panel = g->out + first * width;
        for (int64_t j = 0, along = 0; j < length; j += VALUES, along += VALUES) {
            if (along == width) {
                panel += g->count * width;
                along = 0;
            }
            const uint32_t *words = g->words;
            int64_t start = g->place.start + across[j];
            float *out = panel + along;
            for (int64_t i = first; i < end; i++, out += width) {
                const uint32_t *line = words + (start + down[i]);
                UNROLLED for (int v = 0; v < VALUES; v += LANES) {
                    store_u(out + v, load_u(line + v));
                }
            }
        }
    }
    return length;
}

void TWI_SIMD(gather)(const twi_gathering *g) {
    column columns[MOST_VECTORS];
    int64_t copied = copy_cache_lines(g), vectors = twi_ceil_div(g->length - copied, LANES);
    for (int64_t v = 0; v < vectors; v++)
        describe_column(&columns[v], g, copied + v * LANES);
    for (int64_t first = 0; first < g->count && vectors; first += BAND_LINES) {
        band b = {first, twi_min(first + BAND_LINES, g->count)};
        for (int m = 0; m < g->mask_count; m++)
            b.masks[m] = range_of(g->masks[m].down + first, b.end - first);
        if (g->words && g->mask_count)
            b.place = range_of(g->place.down + first, b.end - first);
        for (int64_t v = 0; v < vectors; v++)
            gather_part(g, &b, &columns[v]);
    }
}
