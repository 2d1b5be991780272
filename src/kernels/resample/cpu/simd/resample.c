/* The inner loops of resampling. A tap whose weight is 0 is skipped, as it may be no number. */
#include "cpu/simd/convert.h"
#include "kernels/resample/cpu/cpu.h"

VECTOR_INLINE vf load_as_floats(const void *buffer, tnw_dtype dtype, int64_t at) {
    if (dtype == TNW_F32)
        return load_f((const float *)buffer + at);
    if (dtype == TNW_U8)
        return to_float((vi)load_lane_bytes((const uint8_t *)buffer + at));
    lane_halves raw = load_lane_halves((const uint16_t *)buffer + at);
    return dtype == TNW_F16 ? unpack_f16(raw) : unpack_bf16(raw);
}

VECTOR_INLINE void blend_as(float *out, const void *buffer, tnw_dtype dtype, int64_t first,
                            int64_t stride, twi_taps column, int64_t count) {
    bool is_set = false;
    for (int64_t tap = 0; tap < column.taps; tap++, first += stride) {
        float weight = column.weights[tap * column.pitch];
        if (weight == 0)
            continue;
        for (int64_t i = 0; i < count && !is_set; i += LANES)
            store_f(out + i, weight * load_as_floats(buffer, dtype, first + i));
        for (int64_t i = 0; i < count && is_set; i += LANES)
            store_f(out + i, load_f(out + i) + weight * load_as_floats(buffer, dtype, first + i));
        is_set = true;
    }
    if (!is_set)
        memset(out, 0, (size_t)count * sizeof *out);
}

static void blend(float *out, const void *buffer, tnw_dtype dtype, int64_t first, int64_t stride,
                  const twi_taps *column, int64_t count) {
    if (dtype == TNW_F32)
        blend_as(out, buffer, TNW_F32, first, stride, *column, count);
    else if (dtype == TNW_U8)
        blend_as(out, buffer, TNW_U8, first, stride, *column, count);
    else
        blend_as(out, buffer, dtype, first, stride, *column, count);
}

/* Every place is below LANES. */
VECTOR_INLINE vf pick_lanes(vf x, vu places) {
#ifdef __clang__
    vf picked = x;
    for (int lane = 0; lane < LANES; lane++)
        picked[lane] = x[places[lane]];
    return picked;
#else
    return __builtin_shuffle(x, places);
#endif
}

/* LANES results, whose first taps all lie within the vector at `near`. */
VECTOR_INLINE vf take_near(const float *near, vu places, const twi_taps *t, int64_t column) {
    vf sum = ZEROS;
    for (int64_t tap = 0; tap < t->taps; tap++) {
        vf weight = load_f(t->weights + tap * t->pitch + column);
        sum += weight * select_f(weight != 0.0f, pick_lanes(load_f(near + tap), places), ZEROS);
    }
    return sum;
}

VECTOR_INLINE float take_one(const float *first, const twi_taps *t, int64_t column) {
    float sum = 0;
    for (int64_t tap = 0; tap < t->taps; tap++) {
        float weight = t->weights[tap * t->pitch + column];
        if (weight != 0)
            sum += weight * first[tap];
    }
    return sum;
}

static void take(float *out, const float *row, int64_t from, const twi_taps *taps) {
    const twi_taps t = *taps;
    for (int64_t i = 0; i < t.columns; i += LANES) {
        vu places = load_u(t.starts + i) - t.starts[i];
        if (i + LANES <= t.columns && !any_lane(places >= LANES))
            store_f(out + i, take_near(row + (t.starts[i] - from), places, &t, i));
        else
            for (int64_t j = i; j < i + LANES && j < t.columns; j++)
                out[j] = take_one(row + (t.starts[j] - from), &t, j);
    }
}

typedef float pixel __attribute__((vector_size(16)));

static void take_pixels(float *const *out, int channels, const float *row, int64_t pitch,
                        int64_t from, const twi_taps *taps) {
    const twi_taps t = *taps;
    for (int64_t i = 0; i < t.columns; i++) {
        const float *next = row + (t.starts[i] - from) * pitch;
        pixel sum = {0}, value;
        for (int64_t tap = 0; tap < t.taps; tap++, next += pitch) {
            float weight = t.weights[tap * t.pitch + i];
            memcpy(&value, next, sizeof value);
            if (weight != 0)
                sum += weight * value;
        }
        out[0][i] = sum[0];
        if (channels > 1)
            out[1][i] = sum[1];
        if (channels > 2)
            out[2][i] = sum[2];
        if (channels > 3)
            out[3][i] = sum[3];
    }
}

const twi_simd_resample TWI_SIMD(resample) = {blend, take, take_pixels};
