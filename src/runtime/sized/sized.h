/* Results whose size depends on data. An op evaluates the data that sets the size, counts on the
 * device, and reads the count. The future of that read keeps a twi_sized, from which
 * tnw_future_result builds ordinary lazy ops. Nothing is built as the read completes, since that
 * can happen in the middle of any other call. */
#ifndef TWI_RUNTIME_SIZED_SIZED_H
#define TWI_RUNTIME_SIZED_SIZED_H

#include "ops/array/selection.h"
#include "runtime/runtime.h"

enum { TWI_SIZED_TENSORS = 4 };

typedef struct twi_sized {
    /* Runs inside a scope, once the counts are here. */
    tnw_tensor *(*build)(const struct twi_sized *sized, int which);
    int result_count;
    tnw_tensor *tensors[TWI_SIZED_TENSORS]; /* what `build` needs, or NULL */
    twi_selection selection;
    int axis;
    int32_t counts[TNW_MAX_RANK];
} twi_sized;

/* `data`, evaluated: the count and the result must see the same values, which two kernels that each
 * worked them out might not. In a recording this may be an error with `code`. `instead` is what to
 * use there. */
tnw_tensor *twi_settled(const char *name, tnw_tensor *data, tnw_status code, const char *instead);

/* Ends the scope, and starts to read `counts`, which is i32 or an error, into a copy of `sized`. */
tnw_future *twi_read_counts(tnw_scope scope, const twi_sized *sized, tnw_tensor *counts);

/* Waits for the future, and releases it. Sets each of the results that is not NULL. */
tnw_status twi_await_results(tnw_context *ctx, tnw_future *future, tnw_tensor **const *results,
                             int count);
tnw_tensor *twi_await_result(tnw_context *ctx, tnw_future *future);

#endif
