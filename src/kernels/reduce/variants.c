/* The ways to run a reduction on a GPU, and the rule that picks one. */
#include "kernels/reduce/gpu.h"

enum { MOST_UNROLLED = 9, LONGEST_WINDOW = 128 };

/* Such a reduction needs twice the elements for each thread to reach the speed of memory. */
static bool reads_halves(const twi_kernel *kernel) {
    const twi_instr *load = twi_main_load(kernel, twi_kernel_anchor(kernel));
    return load && twi_is_half(load->dtype);
}

/* Splits the inner range until there are about `groups_wanted` workgroups. */
static twi_variant reduction(const twi_kernel *kernel, int threads, int unroll, int groups_wanted) {
    int scheme = twi_reduces_columns(kernel) ? TWI_REDUCE_COLUMNS : TWI_REDUCE_ROWS;
    bool one_pass = twi_revisits_rows(kernel);
    int64_t steps = twi_reduce_size(kernel, scheme, TWI_ROLE_INNER);
    int64_t results = twi_reduce_size(kernel, scheme, TWI_ROLE_OUTER);
    int64_t lanes = twi_clamp(twi_next_power_of_two(twi_ceil_div(steps, unroll)), 1, threads);
    if (scheme == TWI_REDUCE_COLUMNS) {
        int64_t across = twi_min(twi_next_power_of_two(results), one_pass ? 4 : 32);
        lanes = twi_clamp(threads / across, 1, lanes);
    }
    /* With results enough to fill a device, fewer lanes leave less to join, and less of the last
     * step idle. */
    while (scheme == TWI_REDUCE_ROWS && !one_pass && lanes > 32 &&
           steps < (reads_halves(kernel) ? 16 : 8) * lanes &&
           results * lanes > (int64_t)4096 * TWI_ASSUMED_CORES)
        lanes /= 2;
    int64_t groups = twi_ceil_div(results, threads / lanes);
    int64_t each = twi_ceil_div(steps, lanes * unroll);
    int64_t splits = each <= 4 ? 1 : twi_min(groups_wanted / groups, each / 2);
    splits = twi_clamp(splits, twi_ceil_div(each, TWI_MOST_STEPS), UINT16_MAX);
    return (twi_variant){(uint16_t)scheme,
                         (uint16_t)threads,
                         (uint16_t)unroll,
                         (uint16_t)lanes,
                         .resident = one_pass && scheme == TWI_REDUCE_ROWS && each == 1,
                         .splits = (uint16_t)(one_pass ? 1 : splits)};
}

/* A step takes as many of the fastest dimensions as it can, so that its positions are constants. */
static twi_variant windows(const twi_kernel *kernel, int threads) {
    const twi_space *space = &kernel->space;
    int64_t unroll = 1;
    for (int d = space->count - 1;
         space->role[d] == TWI_ROLE_INNER && unroll * space->extent[d] <= MOST_UNROLLED; d--)
        unroll *= space->extent[d];
    unroll = unroll > 1 ? unroll : 4;
    return (twi_variant){TWI_REDUCE_WINDOWS,
                         (uint16_t)threads,
                         (uint16_t)unroll,
                         1,
                         .resident = unroll >= twi_role_size(space, TWI_ROLE_INNER),
                         .splits = 1};
}

/* Whether many neighbouring results each read a short range that lies close by, as in pooling. */
static bool has_windows(const twi_kernel *kernel) {
    const twi_space *space = &kernel->space;
    const twi_access *main = twi_main_access(kernel);
    int outer = twi_last_dim(space, TWI_ROLE_OUTER);
    int64_t apart = twi_abs(main->stride[outer]), last = twi_abs(main->stride[space->count - 1]);
    return twi_role_size(space, TWI_ROLE_INNER) <= LONGEST_WINDOW &&
           twi_role_size(space, TWI_ROLE_OUTER) >= 4096 && apart >= 1 && apart <= 4 &&
           (space->count - outer > 2 || last < apart * space->extent[outer]);
}

/* For a row that stays in registers. Threes leave no lane idle at widths such as 768. Many rows of
 * halves are bound by the joining, which fewer lanes shorten. */
static int least_unroll(const twi_kernel *kernel) {
    int64_t steps = twi_reduce_size(kernel, TWI_REDUCE_ROWS, TWI_ROLE_INNER);
    int unroll = steps > 4 && steps * 4 <= twi_next_power_of_two(steps) * 3 ? 3 : 4;
    bool is_many = twi_reduce_size(kernel, TWI_REDUCE_ROWS, TWI_ROLE_OUTER) >= 2048;
    return unroll == 3 && steps > 96 && is_many && reads_halves(kernel) ? 6 : unroll;
}

twi_variant twi_reduce_default_variant(const twi_kernel *kernel, const tnw_device_info *device) {
    if (has_windows(kernel))
        return windows(kernel, twi_most_threads(device, 128, 0));
    for (int threads = 256; threads <= 1024; threads *= 2)
        for (int unroll = least_unroll(kernel); unroll <= 8; unroll *= 2) {
            twi_variant v = reduction(kernel, twi_most_threads(device, threads, 16), unroll, 1);
            if (v.resident)
                return v;
        }
    /* The fewer rows are under way at once, the likelier each is still cached at its next stage. */
    bool rereads = twi_revisits_rows(kernel) && !twi_reduces_columns(kernel);
    return reduction(kernel, twi_most_threads(device, rereads ? 1024 : 256, 16), 4,
                     (reads_halves(kernel) ? 8 : 32) * TWI_ASSUMED_CORES);
}

void twi_reduce_offer_variants(twi_candidates *list) {
    bool is_short = twi_role_size(&list->kernel->space, TWI_ROLE_INNER) <= LONGEST_WINDOW;
    for (int threads = 64; threads <= 512 && is_short; threads *= 2)
        twi_offer(list, windows(list->kernel, threads));
    for (int threads = 64; threads <= 1024; threads *= 2)
        for (int unroll = 2; unroll <= 8; unroll *= 2) {
            twi_offer(list, reduction(list->kernel, threads, unroll, 8 * TWI_ASSUMED_CORES));
            twi_offer(list, reduction(list->kernel, threads, unroll, 32 * TWI_ASSUMED_CORES));
        }
}

void twi_reduce_name_variant(const twi_variant *v, twi_label *name) {
    static const char *const schemes[] = {"rows", "columns", "windows"};
    twi_label_add(name, "%s threads %d lanes %d unroll %d%s splits %d", schemes[v->scheme],
                  v->threads, v->lanes, v->unroll, v->resident ? " resident" : "", v->splits);
}

void twi_reduce_name_class(const twi_kernel *kernel, twi_label *name) {
    bool one_pass = twi_revisits_rows(kernel);
    int root = one_pass ? kernel->instr_count - 1 : twi_kernel_anchor(kernel);
    twi_label_add(name, "reduce %lldx%lld %s", twi_class_of_role(kernel, TWI_ROLE_OUTER),
                  twi_class_of_role(kernel, TWI_ROLE_INNER),
                  twi_reduces_columns(kernel) ? "columns" : "rows");
    twi_label_main_load(name, kernel, root);
    twi_label_length(name, kernel, root);
    if (one_pass)
        twi_label_add(name, " stages=%d", twi_kernel_stages(kernel));
}
