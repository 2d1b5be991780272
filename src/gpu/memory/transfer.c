/* Moves data between host and device in pieces, so that the host's copying overlaps the bus's and
 * the staging memory stays small. */
#include "gpu/gpu.h"

#include <stdlib.h>

enum { PIECE_BYTES = 4 << 20, PIECES_IN_FLIGHT = 3 };

tnw_status twi_gpu_write(twi_backend *backend, twi_storage *base, int64_t offset, const void *data,
                         size_t bytes, twi_error *error) {
    twi_gpu *gpu = twi_gpu_of(backend);
    twi_gpu_storage *storage = (twi_gpu_storage *)base;
    /* A write would overtake recorded work that still uses the buffer. */
    if (storage->last_batch == gpu->batch.number)
        TWI_TRY(twi_batch_submit(gpu, error));
    for (int64_t done = 0; done < (int64_t)bytes;) {
        twi_window to =
            twi_gpu_window(storage, offset + done, twi_min((int64_t)bytes - done, PIECE_BYTES));
        TWI_TRY(gpu->driver->ops->write(gpu->driver, to, (const char *)data + done, error));
        done += to.bytes;
        backend->stats.bytes_uploaded += (uint64_t)to.bytes;
        gpu->batch.commands++;
        gpu->batch.staged_bytes += to.bytes + 4096;
        if (gpu->batch.staged_bytes >= PIECE_BYTES)
            TWI_TRY(twi_batch_submit(gpu, error));
    }
    return TNW_OK;
}

typedef struct download download;

typedef struct piece {
    download *whole;
    twi_storage *staging;
    uint64_t batch; /* that has its copy */
} piece;

struct download {
    twi_gpu_storage *source;
    char *out;
    int64_t bytes, requested;
    piece pieces[PIECES_IN_FLIGHT];
    int active; /* pieces in flight, and 1 while they are being started */
    twi_error error;
    twi_done done;
};

static void on_piece(void *user, const twi_error *error);

static tnw_status request_piece(piece *p, twi_error *error) {
    download *d = p->whole;
    twi_gpu *gpu = twi_gpu_of(d->source->base.pool->backend);
    int64_t offset = d->requested;
    int64_t most = twi_min(PIECE_BYTES, twi_aligned_limit(gpu->base.info.max_buffer_bytes));
    int64_t bytes = twi_min(d->bytes - offset, most);
    twi_window from = twi_gpu_window(d->source, offset, twi_round_up(bytes, 4));
    /* Sized before the piece is cut short at a buffer's end, as later pieces use it too. */
    if (!p->staging)
        TWI_TRY(twi_pool_take(&gpu->staging, twi_min(twi_next_power_of_two(bytes + 3), most),
                              &p->staging, error));
    twi_gpu_buffer *staging = ((twi_gpu_storage *)p->staging)->buffer;
    bytes = twi_min(bytes, from.bytes);
    gpu->driver->ops->copy(gpu->driver, from, staging, 0);
    gpu->batch.commands++;
    d->source->last_batch = p->batch = gpu->batch.number;
    TWI_TRY(twi_batch_submit(gpu, error));
    gpu->base.stats.bytes_downloaded += (uint64_t)bytes;
    d->requested += bytes;
    d->active++;
    gpu->driver->ops->download(gpu->driver, staging, d->out + offset, (size_t)bytes,
                               (twi_done){on_piece, p});
    return TNW_OK;
}

static void carry_on(piece *p) {
    download *d = p->whole;
    twi_error error;
    if (!d->error.code && d->requested < d->bytes && request_piece(p, &error) != TNW_OK)
        d->error = error;
}

static void leave(download *d) {
    if (--d->active)
        return;
    for (int i = 0; i < PIECES_IN_FLIGHT; i++)
        twi_storage_release(d->pieces[i].staging);
    twi_storage_release(&d->source->base.storage);
    d->done.call(d->done.user, d->error.code ? &d->error : NULL);
    free(d);
}

static void on_piece(void *user, const twi_error *error) {
    piece *p = user;
    if (error)
        p->whole->error = *error;
    else
        twi_pace_finished(&twi_gpu_of(p->whole->source->base.pool->backend)->pace, p->batch);
    carry_on(p);
    leave(p->whole);
}

void twi_gpu_read(twi_backend *backend, twi_storage *storage, void *out, size_t bytes,
                  twi_done done) {
    (void)backend;
    download *d = malloc(sizeof *d);
    if (!d) {
        done.call(done.user, &twi_no_memory);
        return;
    }
    /* The reference also keeps later work from updating the source in place. */
    *d = (download){(twi_gpu_storage *)twi_storage_retain(storage), out, (int64_t)bytes,
                    .active = 1, .done = done};
    for (int i = 0; i < PIECES_IN_FLIGHT; i++) {
        d->pieces[i].whole = d;
        carry_on(&d->pieces[i]);
    }
    leave(d);
}
