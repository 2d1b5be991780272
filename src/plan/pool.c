#include "plan/pool.h"

/* 32 classes to each doubling, so that at most 3% of a buffer is wasted. */
static int size_class(int64_t bytes, int64_t *rounded) {
    int shift = 8;
    while (bytes > (int64_t)64 << shift)
        shift++;
    int64_t units = twi_ceil_div(bytes, (int64_t)1 << shift);
    *rounded = units << shift;
    return (shift - 8) * 32 + (int)units;
}

static twi_pooled **idle_list(twi_pool *pool, int64_t bytes) {
    return &pool->idle[size_class(bytes, &bytes)];
}

static twi_pooled *pop_idle(twi_pool *pool, int64_t bytes) {
    twi_pooled **alike = idle_list(pool, bytes);
    twi_pooled *pooled = *alike;
    if (!pooled)
        return NULL;
    *alike = pooled->next_alike;
    *(pooled->older ? &pooled->older->newer : &pool->oldest) = pooled->newer;
    *(pooled->newer ? &pooled->newer->older : &pool->newest) = pooled->older;
    pool->idle_bytes -= pooled->storage.capacity;
    pool->backend->stats.pooled_buffers--;
    return pooled;
}

void twi_pool_trim(twi_pool *pool, int64_t most_idle_bytes) {
    while (pool->idle_bytes > most_idle_bytes)
        pool->destroy(pop_idle(pool, pool->oldest->storage.capacity));
}

static void count_live(twi_pool *pool, int64_t change) {
    tnw_stats *stats = &pool->backend->stats;
    stats->bytes_live += pool->holds_tensors ? (uint64_t)change : 0;
    if (stats->bytes_live > stats->bytes_peak)
        stats->bytes_peak = stats->bytes_live;
}

static void recycle(twi_storage *storage) {
    twi_pooled *pooled = (twi_pooled *)storage;
    twi_pool *pool = pooled->pool;
    twi_pooled **alike = idle_list(pool, storage->capacity);
    pooled->next_alike = *alike;
    *alike = pooled;
    pooled->older = pool->newest;
    pooled->newer = NULL;
    *(pool->newest ? &pool->newest->newer : &pool->oldest) = pooled;
    pool->newest = pooled;
    pool->idle_bytes += storage->capacity;
    pool->backend->stats.pooled_buffers++;
    count_live(pool, -storage->capacity);
    twi_pool_trim(pool, pool->most_idle_bytes);
}

static tnw_status create(twi_pool *pool, int64_t bytes, twi_pooled **made, twi_error *error) {
    int64_t room = pool->budget - (int64_t)pool->backend->stats.bytes_live - bytes;
    if (pool->budget && room < 0)
        return twi_fail(error, TNW_ERROR_MEMORY,
                        "%lld more bytes, with %llu in use, would pass the memory budget of %lld",
                        (long long)bytes, (unsigned long long)pool->backend->stats.bytes_live,
                        (long long)pool->budget);
    if (pool->budget)
        twi_pool_trim(pool, room);
    tnw_status status = pool->create(pool, bytes, made, error);
    if (status == TNW_ERROR_MEMORY && pool->idle_bytes) {
        twi_pool_trim(pool, 0);
        status = pool->create(pool, bytes, made, error);
    }
    TWI_TRY(status);
    (*made)->storage = (twi_storage){0, bytes, recycle};
    (*made)->pool = pool;
    pool->backend->stats.allocations++;
    return TNW_OK;
}

static tnw_status take(twi_pool *pool, int64_t bytes, twi_storage **storage, twi_error *error) {
    size_class(bytes, &bytes);
    twi_pooled *taken = pop_idle(pool, bytes);
    if (taken)
        pool->backend->stats.pool_reuses++;
    else
        TWI_TRY(create(pool, bytes, &taken, error));
    if (pool->renew)
        pool->renew(taken);
    count_live(pool, bytes);
    *storage = twi_storage_retain(&taken->storage);
    return TNW_OK;
}

bool twi_pool_drop_workspace(twi_pool *pool) {
    bool dropped = false;
    for (size_t i = 0; i < pool->workspace.count; i++) {
        dropped |= pool->workspace.items[i] != NULL;
        twi_storage_release(pool->workspace.items[i]);
        pool->workspace.items[i] = NULL;
    }
    return dropped;
}

tnw_status twi_pool_take(twi_pool *pool, int64_t bytes, twi_storage **storage, twi_error *error) {
    tnw_status status = take(pool, bytes, storage, error);
    if (status == TNW_ERROR_MEMORY && twi_pool_drop_workspace(pool))
        status = take(pool, bytes, storage, error);
    if (status == TNW_ERROR_MEMORY && pool->give_way && pool->give_way(pool->user))
        status = take(pool, bytes, storage, error);
    return status;
}
