/* Timestamp queries. */
#include "gpu/driver/native/native.h"

#include <stdlib.h>

tnw_status twi_native_create_queries(twi_driver *driver, uint32_t count, twi_gpu_queries **handle,
                                     twi_error *error) {
    twi_native *native = twi_native_of(driver);
    twi_native_queries *made = calloc(1, sizeof *made);
    if (!made)
        return twi_out_of_memory(error);
    tnw_status status = twi_catch_errors(native, error);
    if (status == TNW_OK) {
        made->set = native->api.create_query_set(native->runtime, count);
        made->resolved = native->api.create_buffer(native->runtime,
                                                   TWI_BUFFER_QUERY_RESOLVE | TWI_BUFFER_COPY_SRC,
                                                   count * sizeof(uint64_t));
        made->count = count;
        status = twi_caught_errors(native, error);
    }
    if (status == TNW_OK)
        *handle = (twi_gpu_queries *)made;
    else
        twi_native_release_queries(driver, (twi_gpu_queries *)made);
    return status;
}

void twi_native_release_queries(twi_driver *driver, twi_gpu_queries *handle) {
    twi_native *native = twi_native_of(driver);
    twi_native_queries *queries = (twi_native_queries *)handle;
    twi_release_object(native, TWI_OBJECT_QUERY_SET, queries->set);
    twi_release_object(native, TWI_OBJECT_BUFFER, queries->resolved);
    free(queries);
}

void *twi_begin_pass(twi_native *native) {
    const twi_native_queries *queries = native->stamping;
    uint32_t first = native->next_stamp;
    native->next_stamp += queries ? 2 : 0;
    void *set = queries && native->next_stamp <= queries->count ? queries->set : NULL;
    return native->api.begin_pass(native->runtime, twi_encoder_outside_pass(native), set, first);
}

void twi_native_begin_stamps(twi_driver *driver, twi_gpu_queries *handle, uint32_t first) {
    twi_native *native = twi_native_of(driver);
    twi_encoder_outside_pass(native);
    native->stamping = (twi_native_queries *)handle;
    native->next_stamp = first;
}

uint32_t twi_native_end_stamps(twi_driver *driver) {
    twi_native *native = twi_native_of(driver);
    twi_encoder_outside_pass(native);
    native->stamping = NULL;
    return native->next_stamp;
}

void twi_native_resolve(twi_driver *driver, twi_gpu_queries *handle, uint32_t count,
                        twi_gpu_buffer *staging) {
    twi_native *native = twi_native_of(driver);
    twi_native_queries *queries = (twi_native_queries *)handle;
    if (native->inherited)
        return;
    void *encoder = twi_encoder_outside_pass(native);
    twi_window stamps = {queries->resolved, 0, (int64_t)(count * sizeof(uint64_t))};
    native->api.resolve(native->runtime, encoder, queries->set, count, queries->resolved);
    native->api.copy(native->runtime, encoder, &stamps, staging, 0);
}

double twi_native_tick_seconds(twi_driver *driver) {
    twi_native *native = twi_native_of(driver);
    return (double)native->api.tick_nanoseconds(native->runtime) * 1e-9;
}
