/* Keeps idle buffers for reuse, since making one can take milliseconds.
 *
 * Work runs in order, so a buffer can be reused as soon as its last use has been recorded. */
#ifndef TWI_PLAN_POOL_H
#define TWI_PLAN_POOL_H

#include "plan/backend.h"

typedef struct twi_pool twi_pool;

/* The head of a back end's own storage type. */
typedef struct twi_pooled {
    twi_storage storage;
    twi_pool *pool;
    struct twi_pooled *older, *newer; /* among all the idle */
    struct twi_pooled *next_alike;    /* among the idle of its size class */
} twi_pooled;

enum { TWI_SIZE_CLASSES = 64 * 32 };

/* Zero but for the first five fields is an empty pool. Buffers of different usage need a pool each.
 */
struct twi_pool {
    twi_backend *backend;
    tnw_status (*create)(twi_pool *pool, int64_t bytes, twi_pooled **made, twi_error *error);
    void (*destroy)(twi_pooled *pooled);
    bool holds_tensors; /* and so counts towards bytes_live */
    int64_t most_idle_bytes;
    int64_t budget; /* for live and idle bytes together; 0 for none */
    int64_t idle_bytes;
    twi_pooled *idle[TWI_SIZE_CLASSES];
    twi_pooled *oldest, *newest;
    void (*renew)(twi_pooled *pooled); /* called, unless NULL, before each new use of a buffer */
    bool (*give_way)(void *user); /* or NULL; frees what can be spared, and says whether it did */
    void *user;
    /* The working memory that recorded programs share: buffer n serves as each one's nth largest.
     * It counts as live, but gives way when memory runs out. Entries may be NULL. */
    TWI_VECTOR(twi_storage *) workspace;
};

tnw_status twi_pool_take(twi_pool *pool, int64_t bytes, twi_storage **storage, twi_error *error);
void twi_pool_trim(twi_pool *pool, int64_t most_idle_bytes);

/* Lets go of the workspace; a run that has borrowed from it goes on. False if it was empty. */
bool twi_pool_drop_workspace(twi_pool *pool);

#endif
