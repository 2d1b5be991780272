/* From a file to an upload, in the upload's own pieces, which then need no second copy. */
#include "base/threads/system.h"
#include "io/file.h"
#include "runtime/runtime.h"

#include <stdlib.h>

typedef struct piece {
#ifndef TWI_THREADLESS
    twi_thread reader; /* first, so that it leads back here */
#endif
    const tnw_file *file;
    const tnw_file_tensor *tensor;
    int64_t start, most; /* in the tensor; the bytes of any piece but the last */
    unsigned char *data;
    twi_error error;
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

static void read_piece(piece *p) {
    uint64_t offset = p->tensor->offset + (uint64_t)p->start;
    p->error.code = twi_file_read(p->file, offset, p->data, size_of(p), &p->error);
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

tnw_status twi_feed_upload(tnw_upload *upload, const tnw_file *file, const tnw_file_tensor *tensor,
                           twi_error *error) {
    size_t total = (size_t)tensor->bytes;
    if (file->data && !tensor->big_endian) {
        tnw_upload_write(upload, file->data + tensor->offset, total);
        return TNW_OK;
    }
    piece p = {.file = file, .tensor = tensor};
    p.most = tnw_dtype_bytes(tensor->dtype, TWI_UPLOAD_PIECE_ELEMENTS);
    if (twi_upload_place(upload)) {
        feed_in_place(upload, &p);
    } else {
        size_t first = size_of(&p);
        unsigned char *room = malloc(total > first ? 2 * first : first + 1);
        if (!room)
            return twi_out_of_memory(error);
        feed_through(upload, &p, room, room + first);
        free(room);
    }
    if (p.error.code != TNW_OK)
        *error = p.error;
    return p.error.code;
}
