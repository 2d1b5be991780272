/* The first pair of each group, on the CPU. A task takes a band of neighbouring groups, or all the
 * groups of several short rows. */
#include "kernels/sort/cpu/pairs.h"

#include "cpu/simd/vector.h"

enum { WIDEST_BAND = 1024 };

typedef struct band {
    int64_t length, groups; /* of a row */
    int64_t width;
    int64_t row_start, first; /* the row's place in the source, and the band's in the row */
    twi_pair *out;
} band;

static void lead_pairs(const twi_job *job, const band *b) {
    const twi_pair *row = (const twi_pair *)job->data[1] + b->row_start;
    twi_pair *out = b->out;
    memcpy(out, row + b->first, (size_t)b->width * sizeof *out);
    for (int64_t at = b->first + b->groups; at < b->length; at += b->groups)
        for (int64_t i = 0, count = twi_min(b->width, b->length - at); i < count; i++)
            out[i] = row[at + i] < out[i] ? row[at + i] : out[i];
}

/* `starts` says where the band lay when each group met its best key. */
static void lead_values(const twi_job *job, const band *b) {
    int32_t keys[WIDEST_BAND + TWI_LANE_PAD], best[WIDEST_BAND + TWI_LANE_PAD];
    int32_t starts[WIDEST_BAND + TWI_LANE_PAD];
    twi_read_keys(job, b->row_start + b->first, b->width, best);
    for (int64_t i = 0; i < b->width; i += LANES)
        store_i(starts + i, splat_i((int32_t)b->first));
    for (int64_t at = b->first + b->groups; at < b->length; at += b->groups) {
        int64_t count = twi_min(b->width, b->length - at);
        twi_read_keys(job, b->row_start + at, count, keys);
        store_i(keys + count, splat_i(INT32_MAX));
        for (int64_t i = 0; i < count; i += LANES) {
            vi key = load_i(keys + i), held = load_i(best + i), wins = key < held;
            store_i(best + i, select_i(wins, key, held));
            store_i(starts + i, select_i(wins, splat_i((int32_t)at), load_i(starts + i)));
        }
    }
    for (int64_t i = 0; i < b->width; i++)
        b->out[i] = twi_pair_of(best[i], starts[i] + i);
}

static band band_of(const twi_kernel *kernel) {
    int64_t groups = twi_ordering_of(&kernel->attributes).groups;
    return (band){kernel->space.extent[TWI_SORT_SOURCE], groups, twi_min(groups, WIDEST_BAND)};
}

static int64_t band_count(const twi_kernel *kernel, const band *b) {
    return kernel->space.extent[TWI_SORT_ROW] * (b->groups / b->width);
}

static int64_t bands_per_task(const band *b) {
    return twi_ceil_div(TWI_SORT_TASK_SIZE, b->length / b->groups * b->width);
}

static void run_task(void *user, int64_t task, int worker) {
    (void)worker;
    const twi_job *job = user;
    bool pairs = twi_ordering_of(&job->kernel->attributes).source == TWI_SOURCE_PAIRS;
    band b = band_of(job->kernel);
    int64_t end = twi_min((task + 1) * bands_per_task(&b), band_count(job->kernel, &b));
    for (int64_t number = task * bands_per_task(&b); number < end; number++) {
        b.row_start = number * b.width / b.groups * b.length;
        b.first = number * b.width % b.groups;
        b.out = (twi_pair *)job->data[0] + number * b.width;
        (pairs ? lead_pairs : lead_values)(job, &b);
    }
}

static void run(const twi_job *job) {
    band b = band_of(job->kernel);
    twi_share_tasks(job, run_task, (void *)job,
                    twi_ceil_div(band_count(job->kernel, &b), bands_per_task(&b)));
}

const twi_cpu_family twi_topk_cpu = {.run = run};
