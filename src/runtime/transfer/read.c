/* Reading tensors back to the host. */
#include "graph/blocks.h"
#include "runtime/runtime.h"

#include <stdlib.h>
#include <string.h>

typedef struct check {
    tnw_tensor *guard; /* a reference, or NULL */
    uint32_t value;
} check;

typedef struct reading {
    tnw_future *future;
    tnw_tensor *tensor;
    check own, updates; /* its own guard, and that of the variable updates that it depends on */
    void *out;
    void *groups; /* a block format arrives here, in the device's layout */
    int parts;    /* reads in flight, and 1 while they are being started */
    twi_error error;
} reading;

static void judge(reading *r, const check *c) {
    if (!c->guard || r->error.code)
        return;
    twi_guard_was_read(r->future->ctx, c->guard, c->value);
    if (!c->value)
        return;
    twi_error cause;
    twi_guard_error(c->value, &cause);
    twi_fail(&r->error, cause.code, "%s%s",
             c == &r->own ? "" : "an earlier update of a variable was skipped: ", cause.message);
}

static void finish(reading *r) {
    tnw_tensor *t = r->tensor;
    judge(r, &r->own);
    judge(r, &r->updates);
    if (!r->error.code && r->groups)
        twi_unpack_blocks(t->dtype, r->groups, r->out, t->numel);
    twi_unref(r->own.guard);
    twi_unref(r->updates.guard);
    twi_unref(t);
    twi_future_complete(r->future, r->error.code ? &r->error : NULL);
    free(r->groups);
    free(r);
}

static void on_part(void *user, const twi_error *error) {
    reading *r = user;
    if (error)
        r->error = *error;
    if (--r->parts == 0)
        finish(r);
}

static void read_part(reading *r, const tnw_tensor *t, void *out, size_t bytes) {
    twi_backend *backend = r->future->ctx->backend;
    r->parts++;
    backend->ops->read(backend, t->storage, out, bytes, (twi_done){on_part, r});
}

static void read_guard(reading *r, check *c, tnw_tensor *guard) {
    if (guard && !twi_guard_is_clear(guard))
        read_part(r, c->guard = twi_ref(guard), &c->value, sizeof c->value);
}

static tnw_status start_parts(reading *r, size_t bytes, twi_error *error) {
    tnw_tensor *t = r->tensor;
    TWI_TRY(twi_evaluate(r->future->ctx, &t, 1, error));
    if (bytes && twi_is_quantized(t->dtype)) {
        bytes = (size_t)twi_device_bytes(t->dtype, t->numel);
        r->groups = malloc(bytes);
        if (!r->groups)
            return twi_out_of_memory(error);
    }
    tnw_tensor *updates;
    TWI_TRY(twi_guard_of_updates(r->future->ctx, t, &updates, error));
    read_guard(r, &r->updates, updates);
    read_guard(r, &r->own, t->guard);
    if (bytes)
        read_part(r, t, r->groups ? r->groups : r->out, bytes);
    return TNW_OK;
}

static tnw_status check_read(tnw_tensor *t, const void *out, size_t bytes, twi_error *error) {
    tnw_context *ctx;
    TWI_TRY(twi_check_tensors("read", &t, 1, &ctx, error));
    if (bytes != tnw_nbytes(t))
        return twi_fail(error, TNW_ERROR_VALUE, "read: %s %s takes %zu bytes, not %zu",
                        tnw_dtype_name(t->dtype), TWI_SHOW(&t->shape), tnw_nbytes(t), bytes);
    return bytes && !out ? twi_fail(error, TNW_ERROR_VALUE, "read: the output is NULL") : TNW_OK;
}

/* `*state` lasts as long as the future is pending. */
static tnw_future *start_read(tnw_tensor *t, void *out, size_t bytes, reading **state) {
    twi_error error;
    if (check_read(t, out, bytes, &error) != TNW_OK)
        return twi_future_failed(twi_context_of(t), &error);
    tnw_future *future = twi_future_begin(twi_context_of(t));
    if (future->complete)
        return future;
    reading *r = *state = malloc(sizeof *r);
    if (!r) {
        twi_future_complete(future, &twi_no_memory);
        return future;
    }
    *r = (reading){future, twi_ref(t), .out = out, .parts = 1};
    on_part(r, start_parts(r, bytes, &error) == TNW_OK ? NULL : &error);
    return future;
}

tnw_future *tnw_read_async(tnw_tensor *t, void *out, size_t bytes) {
    reading *r;
    return start_read(t, out, bytes, &r);
}

tnw_status tnw_read(tnw_tensor *t, void *out, size_t bytes) {
    reading *r = NULL;
    bool left;
    tnw_status status = twi_future_join_or_leave(start_read(t, out, bytes, &r), &left);
    if (left && r) { /* The read goes on, but `out` is the caller's again. */
        twi_backend *backend = r->future->ctx->backend;
        r->error = twi_interrupted;
        backend->ops->withdraw(backend, out, bytes);
    }
    return status;
}

tnw_status tnw_item(tnw_tensor *t, double *out) {
    union {
        float f32;
        int32_t i32;
        uint32_t u32;
        uint16_t half;
        uint8_t byte;
    } item;
    if (tnw_tensor_status(t) == TNW_OK && (t->numel != 1 || !out)) {
        twi_error error;
        twi_fail(&error, TNW_ERROR_VALUE,
                 out ? "item: shape %s is not one element" : "item: the output for %s is NULL",
                 TWI_SHOW(&t->shape));
        return twi_report(twi_context_of(t), &error);
    }
    TWI_TRY(tnw_read(t, &item, tnw_nbytes(t)));
    if (twi_is_half(t->dtype))
        *out = t->dtype == TNW_F16 ? twi_f16_to_float(item.half) : twi_bf16_to_float(item.half);
    else if (t->dtype == TNW_F32)
        *out = item.f32;
    else if (t->dtype == TNW_I32)
        *out = item.i32;
    else
        *out = t->dtype == TNW_U32 ? item.u32 : item.byte;
    return TNW_OK;
}
