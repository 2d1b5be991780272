/* Rounds activations to int8, as the GPU's blocks_int8.wgsl does. */
#include "kernels/matmul/cpu/simd/rounded.h"

/* Gives the step. Bits compare as sizes do, and NaN is the largest, so it reaches the result. */
VECTOR_INLINE float round_run(char *low, const float *x) {
    vi largest = splat_i(0x04000000); /* keeps 127 / size finite */
    for (int e = 0; e < TWI_RUN; e += LANES) {
        vi size = magnitude_bits(load_f(x + e));
        largest = select_i(size > largest, size, largest);
    }
    UNROLLED for (int distance = 1; distance < LANES; distance *= 2) {
        vi other = (vi)swap_lanes((vu)largest, distance);
        largest = select_i(other > largest, other, largest);
    }
    vf inverse = 127.0f / (vf)largest;
    for (int e = 0; e < TWI_RUN; e += LANES) {
        vu codes = (vu)(load_f(x + e) * inverse + ROUNDER);
        store_lane_bytes(low + e / HALF_RUN * sizeof(vi) + e % HALF_RUN, codes);
    }
    return ((vf)largest)[0] * (1.0f / 127.0f);
}

void TWI_SIMD(round_row)(void *out, const float *x, int64_t depth, tnw_dtype weights,
                         bool for_panels) {
    const twi_block_format f = *twi_block_format_of(weights);
    const scale_form form = form_of(f);
    for (rounded *to = out; depth > 0; to++) {
        *to = (rounded){0};
        for (int run = 0; run < VECTOR_RUNS && depth > 0; run++, depth -= TWI_RUN, x += TWI_RUN) {
            float step = round_run((char *)to->codes + run * HALF_RUN, x);
            memcpy((float *)&to->step + 4 * run, (float[]){step, step, step, step},
                   4 * sizeof step);
        }
        vi totals[2];
        for (int half = 0; half < 2; half++)
            totals[half] = dot_signed(splat_i(0x01010101), to->codes[half]);
        if (!form.halves)
            totals[0] += totals[1];
        for (int half = 0; half < 2 && SPECIALISED && for_panels; half++) {
            totals[half] += (vi)swap_lanes((vu)totals[half], 1);
            totals[half] += (vi)swap_lanes((vu)totals[half], 2);
        }
        for (int half = 0; half < 2; half++)
            if (form.biased)
                to->sums[half].total = to_float(totals[half]) * to->step;
            else
                to->sums[half].offset = totals[half] * -f.zero;
    }
}
