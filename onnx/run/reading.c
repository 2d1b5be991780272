/* A pause: reading a value's numbers from the device. */
#include "onnx/run/job.h"
#include "runtime/front_end.h"

#include <stdlib.h>

typedef struct onnx_reading {
    tnw_future *future;
    onnx_value *value;
    int64_t data[];
} onnx_reading;

tnw_future *onnx_begin_reading(tnw_onnx_job *job, onnx_value *value) {
    int64_t bytes = tnw_dtype_bytes(onnx_type_of(value->type)->dtype, value->count);
    onnx_reading *r = (uint64_t)bytes < SIZE_MAX / 4 ? malloc(sizeof *r + (size_t)bytes) : NULL;
    if (!r) {
        twi_out_of_memory(&job->error);
        return NULL;
    }
    tnw_scope scope = tnw_scope_begin(job->ctx);
    r->value = onnx_value_retain(value);
    r->future = tnw_read_async(onnx_value_tensor(job->ctx, value), r->data, (size_t)bytes);
    tnw_scope_end(scope);
    job->reading = r;
    job->paused = true;
    return r->future;
}

static void take_numbers(onnx_value *value, const void *data) {
    onnx_type stored = onnx_type_with(onnx_type_of(value->type)->dtype);
    const onnx_type_info *ends = onnx_type_of(stored);
    for (int64_t i = 0; i < value->count; i++) {
        onnx_number number = onnx_decode(stored, data, i);
        if (value->saturated && number.integer == ends->high)
            number.integer = ends->low ? INT64_MAX : -1;
        else if (value->saturated && number.integer == INT32_MIN)
            number.integer = INT64_MIN;
        value->numbers[i] = number;
    }
}

tnw_future *onnx_end_reading(tnw_onnx_job *job) {
    onnx_reading *r = job->reading;
    if (!twi_front_is_complete(r->future))
        return r->future;
    if (tnw_future_status(r->future) != TNW_OK)
        twi_fail(&job->error, tnw_future_status(r->future), "%s", tnw_future_error(r->future));
    else if (!r->value->numbers && onnx_value_reserve(r->value))
        take_numbers(r->value, r->data);
    else if (!r->value->numbers)
        twi_out_of_memory(&job->error);
    onnx_abandon_reading(job);
    return NULL;
}

/* A pending read still writes to its memory, which is freed when it completes. */
void onnx_abandon_reading(tnw_onnx_job *job) {
    onnx_reading *r = job->reading;
    if (!r)
        return;
    job->reading = NULL;
    onnx_value_release(r->value);
    twi_front_abandon(r->future, r);
}
