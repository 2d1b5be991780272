/* Downloads and waits. */
#include "gpu/driver/native/native.h"

#include "base/copy.h"
#include "base/system/clock.h"

#include <stdlib.h>

/* A pending download or wait. The runtime only raises its signal; `done` is called from a poll. */
typedef struct twi_waiter {
    twi_done done;
    uint64_t submit;
    twi_gpu_buffer *staging; /* or NULL */
    void *out;
    size_t bytes;
    twi_signal signal;
    bool withdrawn;
    struct twi_waiter *next;
} twi_waiter;

static uint64_t recent_submit(const twi_native *native, uint64_t behind) {
    return native->recent[(native->submit_count - 1 - behind) % TWI_SUBMITS_IN_FLIGHT];
}

static twi_waiter *add_waiter(twi_native *native, twi_done done) {
    twi_waiter *waiter = native->inherited ? NULL : calloc(1, sizeof *waiter);
    if (!waiter) {
        done.call(done.user, native->inherited ? &twi_inherited_gpu : &twi_no_memory);
        return NULL;
    }
    waiter->done = done;
    waiter->submit = recent_submit(native, 0);
    twi_waiter **end = &native->waiters;
    while (*end)
        end = &(*end)->next;
    return *end = waiter;
}

static uint64_t mapped_bytes(const twi_waiter *waiter) {
    return (uint64_t)twi_round_up((int64_t)waiter->bytes, 4);
}

void twi_native_download(twi_driver *driver, twi_gpu_buffer *staging, void *out, size_t bytes,
                         twi_done done) {
    twi_native *native = twi_native_of(driver);
    twi_waiter *waiter = add_waiter(native, done);
    if (!waiter)
        return;
    waiter->staging = staging;
    waiter->out = out;
    waiter->bytes = bytes;
    native->api.map(native->runtime, staging, mapped_bytes(waiter), &waiter->signal);
}

void twi_native_when_idle(twi_driver *driver, twi_done done) {
    twi_native *native = twi_native_of(driver);
    twi_waiter *waiter = add_waiter(native, done);
    if (waiter)
        native->api.when_idle(native->runtime, &waiter->signal);
}

static void copy_out(void *user, const void *data, size_t bytes) {
    (void)bytes;
    const twi_waiter *waiter = user;
    if (!waiter->withdrawn)
        twi_copy_uncached(waiter->out, data, waiter->bytes);
}

static void complete(twi_native *native, twi_waiter *waiter) {
    static const twi_error failed = {TNW_ERROR_DEVICE, "the device failed while work was pending"};
    const twi_error *failure = native->base.failure;
    twi_done done = waiter->done;
    waiter->withdrawn |= failure->code != TNW_OK;
    if (waiter->staging && waiter->signal.ready && !waiter->signal.failed && !native->inherited)
        native->api.unmap(native->runtime, waiter->staging, mapped_bytes(waiter), copy_out, waiter);
    const twi_error *error = failure->code           ? failure
                             : waiter->signal.failed ? &failed
                             : waiter->withdrawn     ? &twi_interrupted
                                                     : NULL;
    if (waiter->signal.ready) {
        free(waiter);
    } else {
        waiter->next = native->abandoned;
        native->abandoned = waiter;
    }
    done.call(done.user, error);
}

void twi_free_abandoned(twi_native *native) {
    for (twi_waiter *waiter; (waiter = native->abandoned) != NULL; free(waiter))
        native->abandoned = waiter->next;
}

void twi_native_await(twi_driver *driver, uint64_t behind) {
    twi_native *native = twi_native_of(driver);
    if (behind < TWI_SUBMITS_IN_FLIGHT && !driver->failure->code && recent_submit(native, behind))
        native->api.poll(native->runtime, true, recent_submit(native, behind));
}

void twi_native_withdraw(twi_driver *driver, const void *out, size_t bytes) {
    for (twi_waiter *waiter = twi_native_of(driver)->waiters; waiter; waiter = waiter->next)
        waiter->withdrawn |= (uintptr_t)waiter->out - (uintptr_t)out < bytes;
}

static void poll_runtime(twi_native *native, const twi_waiter *first, bool wait) {
    /* Spin at first, as waking from a sleep takes longer than a small read does. */
    if (wait)
        for (double until = twi_now() + 150e-6; !first->signal.ready && twi_now() < until;)
            native->api.poll(native->runtime, false, 0);
    if (!first->signal.ready)
        native->api.poll(native->runtime, wait, first->submit);
}

/* A lost device may never raise a signal, so after one more wait each waiter fails without. */
void twi_native_poll(twi_driver *driver, bool wait) {
    twi_native *native = twi_native_of(driver);
    twi_waiter *first = native->waiters;
    if (first && !native->inherited)
        poll_runtime(native, first, wait);
    while ((first = native->waiters) != NULL && (first->signal.ready || driver->failure->code)) {
        if (!first->signal.ready && !native->inherited)
            native->api.poll(native->runtime, true, 0);
        native->waiters = first->next;
        complete(native, first);
    }
}
