/* The workspace: buffers for intermediate results, which all the programs of a context share, as
 * they never run at once. A run gets the same buffers as the last, so its bind groups stay valid.
 */
#include "plan/pool.h"
#include "runtime/program/program.h"

#include <stdlib.h>

static tnw_status lend(twi_plan *plan, size_t n, twi_error *error) {
    twi_backend *backend = plan->backend;
    twi_buffer *buffer = &plan->buffers.items[n];
    twi_storage **shared = &backend->pool->workspace.items[n];
    if (*shared && (*shared)->capacity >= buffer->bytes) {
        if (backend->pool->renew)
            backend->pool->renew((twi_pooled *)*shared);
        buffer->storage = twi_storage_retain(*shared);
        return TNW_OK;
    }
    twi_storage_release(*shared);
    *shared = NULL;
    TWI_TRY(backend->ops->allocate(backend, buffer->bytes, &buffer->storage, error));
    *shared = twi_storage_retain(buffer->storage);
    return TNW_OK;
}

/* On failure, sets `*surplus` if the plan had been lent a buffer much larger than it needs. */
static tnw_status lend_all(twi_plan *plan, bool *surplus, twi_error *error) {
    tnw_status status = TNW_OK;
    for (size_t i = 0; i < plan->buffers.count && status == TNW_OK; i++)
        status = lend(plan, i, error);
    for (size_t i = 0; i < plan->buffers.count && status != TNW_OK; i++) {
        twi_buffer *buffer = &plan->buffers.items[i];
        *surplus |= buffer->storage && buffer->storage->capacity > buffer->bytes / 16 * 17 + 256;
        twi_storage_release(buffer->storage);
        buffer->storage = NULL;
    }
    return status;
}

tnw_status twi_borrow_workspace(twi_plan *plan, twi_error *error) {
    twi_pool *pool = plan->backend->pool;
    while (pool->workspace.count < plan->buffers.count)
        if (!TWI_PUSH(pool->workspace, NULL))
            return twi_out_of_memory(error);
    bool surplus = false;
    tnw_status status = lend_all(plan, &surplus, error);
    if (status == TNW_ERROR_MEMORY && surplus) {
        twi_pool_drop_workspace(pool);
        status = lend_all(plan, &surplus, error);
    }
    if (status == TNW_OK)
        twi_plan_bind_buffers(plan);
    return status;
}

void twi_leave_workspace(const twi_plan *plan, bool last) {
    twi_pool *pool = plan->backend->pool;
    int64_t own = 0, all = 0;
    for (size_t i = 0; i < plan->buffers.count; i++)
        own += plan->buffers.items[i].bytes;
    for (size_t i = 0; i < pool->workspace.count; i++)
        all += pool->workspace.items[i] ? pool->workspace.items[i]->capacity : 0;
    /* Free the workspace if this plan took half of it or more. The other programs allocate what
     * they need at their next run. */
    if (last || own >= all / 2)
        twi_pool_drop_workspace(pool);
    if (last) {
        free((void *)pool->workspace.items);
        pool->workspace.items = NULL;
        pool->workspace.count = pool->workspace.capacity = 0;
    }
}
