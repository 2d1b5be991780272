/* The inner loops of grid_sample. A vector holds neighbouring points. */
#include "cpu/simd/math/bits.h"
#include "cpu/simd/math/integer.h"
#include "kernels/grid_sample/cpu/cpu.h"

typedef struct axis_taps {
    vi index[4];
    vf weight[4];
} axis_taps;

VECTOR_INLINE vf position_of(vf coordinate, int32_t size, const tnw_grid_sample_options *o) {
    vf t = select_f(isnan_f(coordinate), splat_f(-1), coordinate);
    t = clamp(t, -TWI_FARTHEST, TWI_FARTHEST) + 1.0f;
    if (o->padding_mode == TNW_GRID_PADDING_REFLECTION) {
        t = abs_f(t);
        t -= 4.0f * floor_f(t * 0.25f);
        t = lesser(t, 4.0f - t);
    }
    /* Clipping comes between the product and the subtraction: fused, they would move the ties
     * between two nearest pixels. */
    float shift = o->align_corners ? 0 : 0.5f, margin = (float)twi_grid_margin(o);
    t *= (float)(size - o->align_corners) / 2;
    return clamp(t, shift - margin, shift + (float)(size - 1) + margin) - shift;
}

VECTOR_INLINE vf weight_of(int tap, int count, vf fraction) {
    const float a = TWI_GRID_CUBIC;
    if (count < 4)
        return count == 1 ? splat_f(1) : tap ? fraction : 1.0f - fraction;
    vf d = abs_f((float)(tap - 1) - fraction);
    return tap == 1 || tap == 2 ? ((a + 2) * d - (a + 3)) * d * d + 1.0f
                                : (((d - 5.0f) * d + 8.0f) * d - 4.0f) * a;
}

VECTOR_INLINE vi padded(vi index, int32_t size, const tnw_grid_sample_options *o) {
    if (o->padding_mode == TNW_GRID_PADDING_ZEROS)
        return index | ((vu)index >= (uint32_t)size);
    if (o->padding_mode == TNW_GRID_PADDING_REFLECTION)
        index = minimum_i(maximum_i(index, o->align_corners - 1 - index),
                          2 * size - 1 - o->align_corners - index);
    return minimum_i(maximum_i(index, splat_i(0)), splat_i(size - 1));
}

static void taps_along(axis_taps *taps, const float *coordinates, int32_t size,
                       const tnw_grid_sample_options *o) {
    int count = twi_grid_taps(o);
    vf position = position_of(load_f(coordinates), size, o);
    vf whole = count == 1 ? round_f(position) : floor_f(position);
    for (int tap = 0; tap < count; tap++) {
        taps->index[tap] = padded(to_int(whole) + tap - (count == 4), size, o);
        taps->weight[tap] = weight_of(tap, count, position - whole);
    }
}

static void find_taps(twi_grid_block *block, const float *grid, int32_t height, int32_t width,
                      const tnw_grid_sample_options *o) {
    int count = twi_grid_taps(o);
    float coordinates[2][TWI_GRID_BLOCK] = {{0}};
    for (int point = 0; point < block->points; point++, grid += 2) {
        coordinates[0][point] = grid[0];
        coordinates[1][point] = grid[1];
    }
    block->taps = count * count;
    for (int first = 0; first < block->points; first += LANES) {
        axis_taps x, y;
        taps_along(&x, coordinates[0] + first, width, o);
        taps_along(&y, coordinates[1] + first, height, o);
        for (int i = 0, tap = 0; i < count; i++)
            for (int j = 0; j < count; j++, tap++) {
                vi outside = (y.index[i] | x.index[j]) < 0;
                store_i(block->index[tap] + first, (y.index[i] * width + x.index[j]) | outside);
                store_f(block->weight[tap] + first, y.weight[i] * x.weight[j]);
            }
    }
}

/* Gives 0 for an index below 0. */
VECTOR_INLINE vf gather(const float *plane, vi index) {
    vi inside = index >= 0;
#if X86_BITS == 512
    return _mm512_mask_i32gather_ps(ZEROS, _mm512_movepi32_mask((__m512i)inside), (__m512i)index,
                                    plane, 4);
#elif X86_BITS == 256
    return _mm256_mask_i32gather_ps(ZEROS, plane, (__m256i)index, (vf)inside, 4);
#else
    vf values = ZEROS;
    for (int lane = 0; lane < LANES; lane++)
        values[lane] = plane[index[lane] & inside[lane]];
    return select_f(inside, values, ZEROS);
#endif
}

static void sample(float *out, const float *plane, const twi_grid_block *block) {
    for (int first = 0; first < block->points; first += LANES) {
        vf sum = ZEROS;
        for (int tap = 0; tap < block->taps; tap++)
            sum += load_f(block->weight[tap] + first) *
                   gather(plane, load_i(block->index[tap] + first));
        if (first + LANES <= block->points)
            store_f(out + first, sum);
        else
            memcpy(out + first, &sum, (size_t)(block->points - first) * sizeof *out);
    }
}

const twi_simd_grid_sample TWI_SIMD(grid_sample) = {find_taps, sample};
