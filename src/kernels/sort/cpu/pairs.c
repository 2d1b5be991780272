#include "kernels/sort/cpu/pairs.h"

#include "cpu/simd/vector.h"

/* The two zeros share a key, and so do all NaNs. */
VECTOR_INLINE vi float_keys(vi bits) {
    vi size = bits & INT32_MAX, negative = bits >> 31;
    return select_i(size > 0x7f800000, splat_i(INT32_MAX), (size ^ negative) - negative);
}

void twi_make_keys(const twi_job *job, const int32_t *values, int64_t count, int32_t *keys) {
    tnw_dtype dtype = job->kernel->buffers[1].dtype;
    bool descends = twi_ordering_of(&job->kernel->attributes).source == TWI_SOURCE_DESCENDING;
    int32_t mask = descends ? -1 : 0;
    if (twi_is_float(dtype)) {
        for (int64_t i = 0; i < count; i += LANES)
            store_i(keys + i, float_keys(load_i(values + i)) ^ mask);
        return;
    }
    mask ^= dtype == TNW_I32 ? 0 : INT32_MIN;
    for (int64_t i = 0; i < count; i += LANES)
        store_i(keys + i, load_i(values + i) ^ mask);
}

void twi_read_keys(const twi_job *job, int64_t first, int64_t count, int32_t *keys) {
    tnw_dtype dtype = job->kernel->buffers[1].dtype;
    const int32_t *values = keys;
    if (twi_is_word(dtype))
        values = (const int32_t *)job->data[1] + first;
    else
        job->simd->data->widen(keys, job->data[1], dtype, first, (size_t)count);
    twi_make_keys(job, values, count, keys);
}

void twi_store_pairs(const twi_job *job, int64_t first, const twi_pair *pairs, int64_t count) {
    if (twi_stores_pairs(job->kernel)) {
        memcpy((twi_pair *)job->data[0] + first, pairs, (size_t)count * sizeof *pairs);
        return;
    }
    uint32_t *positions = (uint32_t *)job->data[0] + first;
    for (int64_t i = 0; i < count; i++)
        positions[i] = (uint32_t)pairs[i];
}
