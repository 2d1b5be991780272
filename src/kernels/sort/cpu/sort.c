/* A sort on the CPU. A task takes one block, or several short ones. */
#include "kernels/sort/cpu/pairs.h"

#include <string.h>

static int64_t blocks_per_task(twi_parts parts) {
    return twi_ceil_div(TWI_SORT_TASK_SIZE, parts.size);
}

static int64_t room_for_block(twi_parts parts) { return parts.size + TWI_LANE_PAD; }

static bool reads_pairs(const twi_job *job) {
    return twi_ordering_of(&job->kernel->attributes).source == TWI_SOURCE_PAIRS;
}

static void load_block(const twi_job *job, int64_t row, int64_t first, int64_t count,
                       twi_pair *pairs, int32_t *keys) {
    int64_t start = row * job->kernel->space.extent[TWI_SORT_SOURCE] + first;
    if (reads_pairs(job)) {
        memcpy(pairs, (const twi_pair *)job->data[1] + start, (size_t)count * sizeof *pairs);
        return;
    }
    twi_read_keys(job, start, count, keys);
    for (int64_t i = 0; i < count; i++)
        pairs[i] = twi_pair_of(keys[i], first + i);
}

/* The places in the row of the elements of the picked groups: the first of each, then the second.
 */
static void list_picked(const twi_job *job, int64_t row, int64_t first, int64_t count,
                        twi_pair *places) {
    twi_ordering o = twi_ordering_of(&job->kernel->attributes);
    const int32_t *picked = (const int32_t *)job->data[2] + row * o.keep;
    for (int64_t i = 0, pick = first % o.keep, turn = first / o.keep; i < count; pick = 0, turn++)
        for (; pick < o.keep && i < count; pick++)
            places[i++] = (twi_pair)((picked[pick] & (o.groups - 1)) + turn * o.groups);
}

/* Of pairs, all groups are whole. */
static void load_picked(const twi_job *job, int64_t row, int64_t first, int64_t count,
                        twi_pair *pairs, int32_t *keys) {
    int64_t length = job->kernel->space.extent[TWI_SORT_SOURCE];
    tnw_dtype dtype = job->kernel->buffers[1].dtype;
    list_picked(job, row, first, count, pairs);
    if (reads_pairs(job)) {
        for (int64_t i = 0; i < count; i++)
            pairs[i] = ((const twi_pair *)job->data[1])[row * length + (int64_t)pairs[i]];
        return;
    }
    for (int64_t i = 0; i < count; i++) {
        int64_t element = row * length + twi_min((int64_t)pairs[i], length - 1);
        if (twi_is_word(dtype))
            keys[i] = ((const int32_t *)job->data[1])[element];
        else
            job->simd->data->widen(keys + i, job->data[1], dtype, element, 1);
    }
    twi_make_keys(job, keys, count, keys);
    for (int64_t i = 0; i < count; i++)
        pairs[i] = twi_pair_of((int64_t)pairs[i] < length ? keys[i] : INT32_MAX, (int64_t)pairs[i]);
}

static void run_task(void *user, int64_t task, int worker) {
    const twi_job *job = user;
    twi_parts parts = twi_parts_of(job->kernel);
    twi_pair *pairs = twi_worker_memory(job, worker), *spare = pairs + room_for_block(parts);
    bool picks = job->kernel->buffer_count > 2;
    int64_t left = blocks_per_task(parts);
    int64_t row = task * left / parts.count, block = task * left % parts.count;
    for (; left && row < job->kernel->space.extent[TWI_SORT_ROW]; left--) {
        int64_t first = block * parts.size, count = twi_min(parts.size, parts.total - first);
        int64_t keep = twi_min(parts.run, count);
        (picks ? load_picked : load_block)(job, row, first, count, pairs, (int32_t *)spare);
        twi_store_pairs(job, row * parts.results + block * parts.run,
                        twi_sort_pairs(pairs, spare, count, keep, !picks && !reads_pairs(job)),
                        keep);
        if (++block == parts.count) {
            block = 0;
            row++;
        }
    }
}

static twi_needs needs(const twi_kernel *kernel, const twi_simd *simd) {
    (void)simd;
    return (twi_needs){0, 2 * (size_t)room_for_block(twi_parts_of(kernel)) * sizeof(twi_pair)};
}

static void run(const twi_job *job) {
    twi_parts parts = twi_parts_of(job->kernel);
    int64_t blocks = job->kernel->space.extent[TWI_SORT_ROW] * parts.count;
    twi_share_tasks(job, run_task, (void *)job, twi_ceil_div(blocks, blocks_per_task(parts)));
}

const twi_cpu_family twi_sort_cpu = {.needs = needs, .run = run};
