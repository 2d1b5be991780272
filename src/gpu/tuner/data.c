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

static tnw_status write_words(twi_gpu *gpu, twi_storage *storage, const twi_noise *noise,
                              uint32_t *pattern, twi_error *error) {
    const twi_gpu_family *family = noise->kernel ? twi_gpu_family_of(noise->kernel) : NULL;
    bool shaped = family && family->trial_word;
    int64_t words = noise->bytes / 4;
    uint64_t state = 0x9e3779b97f4a7c15u * (uint64_t)(noise->buffer + 1);
    for (int64_t at = 0; at < words; at += PATTERN_WORDS) {
        int64_t count = twi_min(words - at, PATTERN_WORDS);
        for (int64_t i = 0; i < count && (!at || shaped); i++) {
            pattern[i] = valid_word(noise->dtype, next_bits(&state));
            if (shaped)
                pattern[i] = family->trial_word(noise->kernel, noise->buffer, at + i, pattern[i]);
        }
        TWI_TRY(
            gpu->base.ops->write(&gpu->base, storage, at * 4, pattern, (size_t)count * 4, error));
    }
    return TNW_OK;
}

tnw_status twi_fill_random(twi_gpu *gpu, twi_storage *storage, twi_noise noise, twi_error *error) {
    uint32_t *pattern = malloc((size_t)twi_min(noise.bytes, (int64_t)4 * PATTERN_WORDS));
    tnw_status status =
        pattern ? write_words(gpu, storage, &noise, pattern, error) : twi_out_of_memory(error);
    free(pattern);
    return status;
}

static float float_at(tnw_dtype dtype, const void *data, int64_t i) {
    if (dtype == TNW_F32)
        return ((const float *)data)[i];
    uint16_t bits = ((const uint16_t *)data)[i];
    return dtype == TNW_F16 ? twi_f16_to_float(bits) : twi_bf16_to_float(bits);
}

bool twi_results_agree(tnw_dtype dtype, const void *got, const void *want, int64_t count,
                       float slack) {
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
        bool close = isfinite(b) && fabsf(a - b) <= slack + 2e-5f * largest + relative * fabsf(b);
        if (!close && a != b && !(isnan(a) && isnan(b)))
            return false;
    }
    return true;
}
