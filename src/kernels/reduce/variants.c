/* The ways to run a reduction on a GPU, and the rule that picks one. */
#include "kernels/reduce/gpu.h"

/* Splits the inner range until there are about `groups_wanted` workgroups. */
static twi_variant reduction(const twi_kernel *kernel, int threads, int unroll, int groups_wanted) {
    int scheme = twi_reduces_columns(kernel) ? TWI_REDUCE_COLUMNS : TWI_REDUCE_ROWS;
    bool one_pass = twi_revisits_rows(kernel);
    int64_t steps = twi_reduce_size(kernel, scheme, TWI_ROLE_INNER);
    int64_t results = twi_reduce_size(kernel, scheme, TWI_ROLE_OUTER);
    int64_t lanes = twi_clamp(twi_next_power_of_two(steps) / unroll, 1, threads);
    if (scheme == TWI_REDUCE_COLUMNS) {
        int64_t across = twi_min(twi_next_power_of_two(results), one_pass ? 4 : 32);
        lanes = twi_clamp(threads / across, 1, lanes);
    }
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

twi_variant twi_reduce_default_variant(const twi_kernel *kernel, const tnw_device_info *device) {
    for (int threads = 256; threads <= 1024; threads *= 2)
        for (int unroll = 4; unroll <= 8; unroll *= 2) {
            twi_variant v = reduction(kernel, twi_most_threads(device, threads, 16), unroll, 1);
            if (v.resident)
                return v;
        }
    return reduction(kernel, twi_most_threads(device, 256, 16), 4, 32 * TWI_ASSUMED_CORES);
}

void twi_reduce_offer_variants(twi_candidates *list) {
    for (int threads = 64; threads <= 1024; threads *= 2)
        for (int unroll = 2; unroll <= 8; unroll *= 2) {
            twi_offer(list, reduction(list->kernel, threads, unroll, 8 * TWI_ASSUMED_CORES));
            twi_offer(list, reduction(list->kernel, threads, unroll, 32 * TWI_ASSUMED_CORES));
        }
}

void twi_reduce_name_variant(const twi_variant *v, twi_label *name) {
    twi_label_add(name, "%s threads %d lanes %d unroll %d%s splits %d",
                  v->scheme == TWI_REDUCE_ROWS ? "rows" : "columns", v->threads, v->lanes,
                  v->unroll, v->resident ? " resident" : "", v->splits);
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
