#include "gpu/wrapped.h"

#include <stdlib.h>

enum { USAGE_COPY_SRC = 0x04, USAGE_STORAGE = 0x80 };

typedef struct twi_wrapped {
    twi_gpu_storage storage;
    void (*release)(twi_gpu_buffer *buffer);
} twi_wrapped;

static void free_wrapped(twi_storage *storage) {
    twi_wrapped *wrapped = (twi_wrapped *)storage;
    wrapped->release(wrapped->storage.buffer);
    free(wrapped);
}

static tnw_status check_offer(const twi_offer *offer, int64_t bytes, twi_error *error) {
    if (!(offer->usage & USAGE_STORAGE) || !(offer->usage & USAGE_COPY_SRC))
        return twi_fail(error, TNW_ERROR_VALUE,
                        "from_buffer: the buffer needs the usages Storage and CopySrc");
    if (offer->size < (uint64_t)bytes)
        return twi_fail(error, TNW_ERROR_VALUE,
                        "from_buffer: the buffer has %llu bytes, but needs %lld with padding",
                        (unsigned long long)offer->size, (long long)bytes);
    return TNW_OK;
}

tnw_status twi_wrap(twi_gpu *gpu, const twi_offer *offer, int64_t bytes, twi_storage **storage,
                    twi_error *error) {
    TWI_TRY(check_offer(offer, bytes, error));
    twi_wrapped *wrapped = calloc(1, sizeof *wrapped);
    if (!wrapped)
        return twi_out_of_memory(error);
    wrapped->storage.base.storage =
        (twi_storage){.refs = 1, .capacity = bytes, .recycle = free_wrapped, .foreign = true};
    wrapped->storage.base.pool = &gpu->tensors; /* only as the way to its back end */
    wrapped->storage.buffer = offer->retain(offer->buffer);
    wrapped->storage.serial = ++gpu->storage_count;
    wrapped->release = offer->release;
    *storage = &wrapped->storage.base.storage;
    return TNW_OK;
}

tnw_status twi_wrapped_export(twi_gpu *gpu, twi_storage *storage, twi_gpu_buffer **buffer,
                              twi_error *error) {
    if (((twi_gpu_storage *)storage)->more)
        return twi_fail(error, TNW_ERROR_UNSUPPORTED,
                        "to_buffer: the tensor is larger than one buffer");
    TWI_TRY(twi_batch_submit(gpu, error));
    *buffer = ((twi_gpu_storage *)storage)->buffer;
    return TNW_OK;
}
