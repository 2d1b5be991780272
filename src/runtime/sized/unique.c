/* Distinct values: the elements are sorted, and each that differs from the one before starts a run
 * of equal ones. The sort is stable, so a run starts with its value's first occurrence. */
#include "runtime/sized/sized.h"

enum { X, ORDER, STARTS_RUN };
enum { VALUES, INDICES, INVERSE_INDICES, COUNTS, RESULT_COUNT };

static tnw_tensor *inverse_indices(const twi_sized *sized) {
    tnw_tensor *x = sized->tensors[X];
    tnw_tensor *runs = tnw_sub(tnw_cumsum(sized->tensors[STARTS_RUN], 0), twi_integer(x, 1));
    tnw_tensor *t = twi_scatter(twi_const(twi_context_of(x), TNW_I32, &x->shape, 0), runs,
                                sized->tensors[ORDER],
                                &(twi_view){.index_stride = 1, .index_size = x->numel}, false);
    return twi_ranged(t, 0, sized->counts[0] - 1);
}

static tnw_tensor *build(const twi_sized *sized, int which) {
    if (which == INVERSE_INDICES)
        return inverse_indices(sized);
    tnw_tensor *x = sized->tensors[X];
    tnw_tensor *starts = twi_true_places(sized->tensors[STARTS_RUN], sized->counts[0]);
    if (which == COUNTS) {
        tnw_tensor *ends = twi_padded(starts, &starts->shape, (int64_t[]){-1}, (double)x->numel);
        return twi_ranged(tnw_sub(ends, starts), 1, x->numel);
    }
    tnw_tensor *firsts = twi_elements_at(sized->tensors[ORDER], starts);
    return which == INDICES ? firsts : twi_elements_at(x, firsts);
}

static tnw_tensor *starts_of_runs(tnw_tensor *sorted) {
    if (twi_has_no_values(sorted))
        return tnw_cast(sorted, TNW_BOOL);
    tnw_tensor *differs =
        tnw_not_equal(tnw_slice(sorted, 0, 1, TNW_NONE, 1), tnw_slice(sorted, 0, 0, -1, 1));
    return tnw_pad(differs, TNW_SHAPE(1, 0), 1);
}

static tnw_tensor *settled(tnw_tensor *data) {
    return twi_settled("unique", data, TNW_ERROR_VALUE, "sort");
}

tnw_future *tnw_unique_all_async(tnw_tensor *x) {
    tnw_scope scope = twi_enter(x);
    x = settled(x);
    tnw_tensor *order = settled(tnw_argsort(twi_flat(x), 0, false));
    tnw_tensor *starts_run =
        twi_failed(order) ? order : settled(starts_of_runs(twi_elements_at(x, order)));
    return twi_read_counts(scope, &(twi_sized){build, RESULT_COUNT, {x, order, starts_run}},
                           tnw_count_nonzero(starts_run, TNW_ALL_AXES, false));
}

tnw_status tnw_unique_all(tnw_tensor *x, tnw_tensor **values, tnw_tensor **indices,
                          tnw_tensor **inverse_indices, tnw_tensor **counts) {
    tnw_tensor **results[] = {values, indices, inverse_indices, counts};
    return twi_await_results(twi_context_of(x), tnw_unique_all_async(x), results, RESULT_COUNT);
}
