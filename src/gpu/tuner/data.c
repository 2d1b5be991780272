/* The data that trials run on, and the comparison of their results. */
#include "gpu/tuner/tuning.h"

#include <math.h>
#include <stdlib.h>

/* A prime, so that the repeats of the pattern do not line up with rows. */
enum { PATTERN_WORDS = 262139 };

static uint32_t next_bits(uint64_t *state) {
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(*state >> 32);
}

/* Floats are eighths in (0, 1]: most functions take them, and their sums are exact for long. */
static uint32_t valid_word(tnw_dtype dtype, uint32_t bits) {
    float low = (float)(1 + (bits >> 29)) / 8;
    float high = (float)(1 + (bits >> 26 & 7)) / 8;
    switch (dtype) {
    case TNW_F32:
        memcpy(&bits, &low, sizeof bits);
        return bits;
    case TNW_F16:
        return twi_float_to_f16(low) | (uint32_t)twi_float_to_f16(high) << 16;
    case TNW_BF16:
        return twi_float_to_bf16(low) | (uint32_t)twi_float_to_bf16(high) << 16;
    case TNW_I32:
    case TNW_U32:
        return bits >> 22;
    case TNW_BOOL:
        return bits & 0x01010101u;
    default: /* Wherever a block keeps its scale, this makes it finite. */
        return bits & 0xbfffbfffu;
    }
}

tnw_status twi_fill_random(twi_gpu *gpu, twi_storage *storage, const twi_binding *binding, int seed,
                           twi_error *error) {
    int64_t words = binding->bytes / 4;
    int64_t period = twi_min(words, PATTERN_WORDS);
    uint32_t *pattern = malloc((size_t)period * 4);
    if (!pattern)
        return twi_out_of_memory(error);
    uint64_t state = 0x9e3779b97f4a7c15u * (uint64_t)(seed + 1);
    for (int64_t i = 0; i < period; i++)
        pattern[i] = valid_word(binding->dtype, next_bits(&state));
    tnw_status status = TNW_OK;
    for (int64_t at = 0; at < words && status == TNW_OK; at += period)
        status = gpu->base.ops->write(&gpu->base, storage, at * 4, pattern,
                                      (size_t)twi_min(words - at, period) * 4, error);
    free(pattern);
    return status;
}

static float float_at(tnw_dtype dtype, const void *data, int64_t i) {
    if (dtype == TNW_F32)
        return ((const float *)data)[i];
    uint16_t bits = ((const uint16_t *)data)[i];
    return dtype == TNW_F16 ? twi_f16_to_float(bits) : twi_bf16_to_float(bits);
}

bool twi_results_agree(tnw_dtype dtype, const void *got, const void *want, int64_t count) {
    if (!twi_is_float(dtype))
        return !memcmp(got, want, (size_t)tnw_dtype_bytes(dtype, count));
    float largest = 0;
    for (int64_t i = 0; i < count; i++) {
        float size = fabsf(float_at(dtype, want, i));
        largest = size > largest && isfinite(size) ? size : largest;
    }
    /* A half may round the other way. */
    float relative = dtype == TNW_F32 ? 0 : dtype == TNW_F16 ? 0x1p-10f : 0x1p-7f;
    for (int64_t i = 0; i < count; i++) {
        float a = float_at(dtype, got, i);
        float b = float_at(dtype, want, i);
        bool close = isfinite(b) && fabsf(a - b) <= 2e-5f * largest + relative * fabsf(b);
        if (!close && a != b && !(isnan(a) && isnan(b)))
            return false;
    }
    return true;
}
