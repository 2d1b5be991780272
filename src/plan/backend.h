/* What the planner and the runtime need of a device. Calls take effect in the order made. */
#ifndef TWI_PLAN_BACKEND_H
#define TWI_PLAN_BACKEND_H

#include "base/interrupt.h"
#include "base/text.h"
#include "graph/storage.h"
#include "plan/kernel.h"

#include <tenweft/context.h>

typedef struct twi_backend twi_backend;

/* A kernel made ready to run, any number of times. Each back end defines it. */
typedef struct twi_launch twi_launch;

typedef struct twi_step {
    twi_kernel *kernel;
    twi_launch *launch;
    bool seeds; /* the first write of an output that the next step changes in part */
} twi_step;

/* Called exactly once, perhaps before the call that took it returns. `error` is NULL on success. */
typedef struct twi_done {
    void (*call)(void *user, const twi_error *error);
    void *user;
} twi_done;

typedef struct twi_backend_ops {
    tnw_status (*allocate)(twi_backend *, int64_t bytes, twi_storage **, twi_error *);
    /* The offset and the size are multiples of 4. */
    tnw_status (*write)(twi_backend *, twi_storage *, int64_t offset, const void *data,
                        size_t bytes, twi_error *);
    /* NULL unless the host can reach a storage's bytes. `write` then takes data that is in place.
     */
    char *(*address)(twi_storage *storage);
    void (*read)(twi_backend *, twi_storage *, void *out, size_t bytes, twi_done);
    /* Has a pending read into this memory fail, and write no more. NULL if reads never pend. */
    void (*withdraw)(twi_backend *, const void *out, size_t bytes);

    /* Into how many pieces the kernel's inner range should be cut. */
    int64_t (*splits)(twi_backend *, const twi_kernel *);
    /* The launch borrows the kernel. */
    tnw_status (*prepare)(twi_backend *, const twi_kernel *, twi_launch **, twi_error *);
    /* Compiles, all together, what the steps' prepared launches need before they can run. NULL if
     * the back end compiles nothing. */
    tnw_status (*compile)(twi_backend *, const twi_step *steps, size_t count, twi_error *);
    /* If interrupted, it leaves anything in its output. */
    tnw_status (*run)(twi_backend *, twi_launch *, twi_storage *const *buffers, twi_error *);
    void (*discard)(twi_backend *, twi_launch *);
    /* Appends the kernel's WGSL. */
    tnw_status (*describe)(twi_backend *, const twi_kernel *, twi_text *, twi_error *);

    /* Says that an evaluation has ended: work that was held back for batching may start. */
    tnw_status (*start)(twi_backend *, twi_error *);
    void (*finish)(twi_backend *, twi_done);
    /* Makes the calls back that are due, after waiting for some progress if `wait` is set. */
    void (*poll)(twi_backend *, bool wait);
    void (*close)(twi_backend *);
} twi_backend_ops;

/* Stands in for `run` on each step of a plan, while a profile is being taken. */
typedef struct twi_observer {
    tnw_status (*run)(void *user, const twi_kernel *, twi_launch *, twi_storage *const *buffers,
                      twi_error *);
    void *user;
} twi_observer;

struct twi_backend {
    const twi_backend_ops *ops;
    tnw_device_info info;
    tnw_stats stats;
    twi_observer observer;
    twi_interrupt *interrupt; /* of the call under way; NULL while that must not be cut short */
    struct twi_pool *pool;    /* of tensors */
    twi_error failure; /* its code is set while the device is not open, and once it is lost */
};

#endif
