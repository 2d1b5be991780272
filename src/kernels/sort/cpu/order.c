/* Orders pairs that fit the cache. No branch in an inner loop depends on the data. */
#include "kernels/sort/cpu/pairs.h"

#include <string.h>

enum { SHORT_RUN = 8, SAMPLES = 32 };

/* Works from both ends, as either alone would mostly wait for its own last comparison. */
void twi_merge_runs(twi_run a, twi_run b, twi_pair *out) {
    const twi_pair *x = a.pairs, *y = b.pairs;
    int64_t i = 0, j = 0, i_end = a.count, j_end = b.count;
    for (int64_t safe; (safe = twi_min(i_end - i, j_end - j)) > 0;)
        while (safe--) {
            twi_pair x_first = x[i], y_first = y[j], x_last = x[i_end - 1], y_last = y[j_end - 1];
            int64_t starts = x_first<y_first, ends = x_last> y_last;
            out[i + j] = x_first < y_first ? x_first : y_first;
            out[i_end + j_end - 1] = x_last > y_last ? x_last : y_last;
            i += starts;
            j += 1 - starts;
            i_end -= ends;
            j_end -= 1 - ends;
        }
    for (; i < i_end; i++)
        out[i + j] = x[i];
    for (; j < j_end; j++)
        out[i + j] = y[j];
}

/* A pair's place is the number of those before it. */
static inline void rank_sort(const twi_pair *pairs, int64_t count, twi_pair *out) {
    for (int64_t i = 0; i < count; i++) {
        int64_t rank = 0;
        for (int64_t j = 0; j < count; j++)
            rank += pairs[j] < pairs[i];
        out[rank] = pairs[i];
    }
}

static void swap(twi_pair **a, twi_pair **b) {
    twi_pair *held = *a;
    *a = *b;
    *b = held;
}

static twi_pair *merge_sort(twi_pair *pairs, twi_pair *spare, int64_t count) {
    int64_t whole = count - count % SHORT_RUN;
    for (int64_t at = 0; at < whole; at += SHORT_RUN)
        rank_sort(pairs + at, SHORT_RUN, spare + at);
    rank_sort(pairs + whole, count - whole, spare + whole);
    for (int64_t run = SHORT_RUN; run < count; run *= 2) {
        swap(&pairs, &spare);
        for (int64_t at = 0; at < count; at += 2 * run) {
            int64_t middle = twi_min(at + run, count), end = twi_min(at + 2 * run, count);
            twi_merge_runs((twi_run){pairs + at, middle - at},
                           (twi_run){pairs + middle, end - middle}, spare + at);
        }
    }
    return spare;
}

/* Orders pairs stably by the word that starts at bit `low`, a byte at a time. */
static void radix_sort(twi_pair **pairs, twi_pair **spare, int64_t count, int low) {
    uint32_t places[4][256] = {{0}};
    for (int64_t i = 0; i < count; i++)
        for (int byte = 0; byte < 4; byte++)
            places[byte][(uint8_t)((*pairs)[i] >> low >> 8 * byte)]++;
    for (int byte = 0; byte < 4; byte++) {
        const twi_pair *from = *pairs;
        twi_pair *to = *spare;
        int shift = low + 8 * byte;
        uint32_t *place = places[byte], sum = 0;
        if (place[(uint8_t)(from[0] >> shift)] == count)
            continue;
        for (int digit = 0; digit < 256; digit++) {
            uint32_t size = place[digit];
            place[digit] = sum;
            sum += size;
        }
        for (int64_t i = 0; i < count; i++)
            to[place[(uint8_t)(from[i] >> shift)]++] = from[i];
        swap(pairs, spare);
    }
}

/* Copies a part of the pairs that has the first `keep` in it, and gives its size; or 0 if a sample
 * shows no bound that drops half of them. */
static int64_t shortlist(const twi_pair *pairs, int64_t count, int64_t keep, twi_pair *out) {
    twi_pair drawn[SAMPLES], spare[SAMPLES];
    for (int64_t i = 0; i < SAMPLES; i++)
        drawn[i] = pairs[i * (count / SAMPLES) + i * 7 % (count / SAMPLES)];
    const twi_pair *sample = merge_sort(drawn, spare, SAMPLES);
    for (int64_t rank = keep * SAMPLES / count + 2; rank < SAMPLES / 2; rank *= 2) {
        twi_pair bound = sample[rank];
        int64_t kept = 0;
        for (int64_t i = 0; i < count; i++) {
            out[kept] = pairs[i];
            kept += pairs[i] <= bound;
        }
        if (kept >= keep)
            return kept <= count / 2 ? kept : 0;
    }
    return 0;
}

twi_pair *twi_sort_pairs(twi_pair *pairs, twi_pair *spare, int64_t count, int64_t keep,
                         bool by_position) {
    for (int64_t kept; count >= 4 * twi_max(keep, SAMPLES) &&
                       (kept = shortlist(pairs, count, keep, spare)) > 0;) {
        swap(&pairs, &spare);
        count = kept;
    }
    if (count <= (by_position ? 128 : 512))
        return merge_sort(pairs, spare, count);
    if (!by_position)
        radix_sort(&pairs, &spare, count, 0);
    radix_sort(&pairs, &spare, count, 32);
    return pairs;
}
