/* From a file to an upload, in the upload's own pieces, which then need no second copy. */
#include "base/threads/system.h"
#include "base/threads/threads.h"
#include "io/file.h"
#include "runtime/runtime.h"

#include <stdlib.h>

/* One thread reads the system's file cache at a fraction of the speed at which a GPU takes data. */
enum { MOST_READERS = 4, LEAST_SHARE_BYTES = 512 << 10 };

typedef struct piece {
#ifndef TWI_THREADLESS
    twi_thread reader; /* first, so that it leads back here */
#endif
    const tnw_file *file;
    const tnw_file_tensor *tensor;
    int64_t start, most; /* in the tensor; the bytes of any piece but the last */
    unsigned char *data;
    twi_threads *readers;
    twi_error error, share_errors[MOST_READERS];
} piece;

static size_t size_of(const piece *p) {
    return (size_t)twi_max(twi_min((int64_t)p->tensor->bytes - p->start, p->most), 0);
}

static void swap_bytes(unsigned char *data, size_t bytes, size_t width) {
    for (unsigned char *element = data; element < data + bytes; element += width)
        for (size_t i = 0; i < width / 2; i++) {
            unsigned char first = element[i];
            element[i] = element[width - 1 - i];
            element[width - 1 - i] = first;
        }
}

static void read_share(void *user, int64_t share, int worker) {
    (void)worker;
    piece *p = user;
    int64_t count = twi_threads_count(p->readers);
    int64_t first = (int64_t)size_of(p) * share / count;
    int64_t end = (int64_t)size_of(p) * (share + 1) / count;
    twi_error *error = &p->share_errors[share];
    error->code = twi_file_read(p->file, p->tensor->offset + (uint64_t)(p->start + first),
                                p->data + first, (size_t)(end - first), error);
}

static void read_piece(piece *p) {
    int count = twi_threads_count(p->readers);
    twi_threads_run(p->readers, read_share, p, count, (double)size_of(p) / 3e9);
    for (int share = 0; share < count; share++)
        if (p->share_errors[share].code)
            p->error = p->share_errors[share];
    if (p->error.code == TNW_OK && p->tensor->big_endian)
        swap_bytes(p->data, size_of(p), (size_t)tnw_dtype_bytes(p->tensor->dtype, 1));
}

#ifdef TWI_THREADLESS
static bool start_reader(piece *p) {
    (void)p;
    return false;
}

static void join_reader(piece *p) { (void)p; }
#else
static void run_reader(twi_thread *reader) { read_piece((piece *)reader); }

static bool start_reader(piece *p) {
    p->reader.run = run_reader;
    return twi_thread_start(&p->reader);
}

static void join_reader(piece *p) { twi_thread_join(&p->reader); }
#endif

static void feed_in_place(tnw_upload *upload, piece *p) {
    while (p->error.code == TNW_OK && (p->data = twi_upload_place(upload)) != NULL) {
        read_piece(p);
        if (p->error.code == TNW_OK)
            tnw_upload_write(upload, p->data, size_of(p));
        p->start += p->most;
    }
}

/* A thread reads each piece while the one before is uploaded, which hides the extra copy. */
static void feed_through(tnw_upload *upload, piece *p, unsigned char *first,
                         unsigned char *second) {
    p->data = first;
    read_piece(p);
    for (bool going = true; going && p->error.code == TNW_OK;) {
        const unsigned char *ready = p->data;
        size_t bytes = size_of(p);
        p->data = ready == first ? second : first;
        p->start += p->most;
        bool is_ahead = size_of(p) && start_reader(p);
        going = tnw_upload_write(upload, ready, bytes) == TNW_OK && size_of(p);
        if (is_ahead)
            join_reader(p);
        else if (going)
            read_piece(p);
    }
}

static void feed(tnw_upload *upload, piece *p) {
    if (twi_upload_place(upload)) {
        feed_in_place(upload, p);
        return;
    }
    size_t first = size_of(p);
    unsigned char *room = malloc(p->tensor->bytes > first ? 2 * first : first + 1);
    if (room)
        feed_through(upload, p, room, room + first);
    else
        twi_out_of_memory(&p->error);
    free(room);
}

tnw_status twi_feed_upload(tnw_upload *upload, const tnw_file *file, const tnw_file_tensor *tensor,
                           twi_error *error) {
    if (file->data && !tensor->big_endian) {
        tnw_upload_write(upload, file->data + tensor->offset, (size_t)tensor->bytes);
        return TNW_OK;
    }
    piece p = {.file = file, .tensor = tensor};
    p.most = tnw_dtype_bytes(tensor->dtype, TWI_UPLOAD_PIECE_ELEMENTS);
    int64_t readers = twi_min((int64_t)size_of(&p) / LEAST_SHARE_BYTES, MOST_READERS);
    p.readers =
        twi_threads_create(readers > 1 ? (int)twi_min(readers, twi_usable_processors()) : 1);
    if (!p.readers)
        return twi_out_of_memory(error);
    feed(upload, &p);
    twi_threads_destroy(p.readers);
    if (p.error.code != TNW_OK)
        *error = p.error;
    return p.error.code;
}
