#include "cli/model_file.h"

#include <stdlib.h>

static bool feed_all(llm_model *model, const tnw_file *file, char *piece, size_t piece_bytes,
                     void (*on_progress)(int percent), twi_error *failure) {
    int shown = -1;
    for (llm_range wanted; (wanted = llm_model_wanted(model)).bytes;) {
        size_t bytes = wanted.bytes < piece_bytes ? (size_t)wanted.bytes : piece_bytes;
        if (!llm_check(failure, model->ctx,
                       tnw_file_read(model->ctx, file, wanted.offset, piece, bytes)) ||
            !llm_model_feed(model, piece, bytes, failure))
            return false;
        int percent = (int)(100 * model->bytes_loaded / model->bytes);
        if (on_progress && percent != shown)
            on_progress(shown = percent);
    }
    return true;
}

bool model_file_load(llm_model *model, const tnw_file *file, size_t piece_bytes,
                     void (*on_progress)(int percent), twi_error *failure) {
    char *piece = malloc(piece_bytes);
    bool ok = piece ? feed_all(model, file, piece, piece_bytes, on_progress, failure)
                    : twi_reject_no_memory(failure);
    free(piece);
    return ok;
}
