/* Device memory that holds one tensor's elements, packed. Each back end extends this header. */
#ifndef TWI_GRAPH_STORAGE_H
#define TWI_GRAPH_STORAGE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct twi_storage {
    size_t refs;
    int64_t capacity; /* in bytes */
    void (*recycle)(struct twi_storage *storage);
} twi_storage;

/* Whether its only holder may update it in place. */
static inline bool twi_storage_is_private(const twi_storage *storage) { return storage->refs == 1; }

static inline twi_storage *twi_storage_retain(twi_storage *storage) {
    storage->refs++;
    return storage;
}

static inline void twi_storage_release(twi_storage *storage) {
    if (storage && --storage->refs == 0)
        storage->recycle(storage);
}

#endif
