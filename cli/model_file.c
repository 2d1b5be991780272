#include "cli/model_file.h"

#include <stdlib.h>

static bool feed_all(llm_model *model, const tnw_file *file, char *piece, size_t piece_bytes,
                     void (*on_progress)(int percent), llm_failure *failure) {
    uint64_t offset, wanted;
    int shown = -1;
    while ((wanted = llm_model_wanted(model, &offset)) != 0) {
        size_t bytes = wanted < piece_bytes ? (size_t)wanted : piece_bytes;
        if (tnw_file_read(model->ctx, file, offset, piece, bytes) != TNW_OK)
            return llm_fail(failure, "%s", tnw_last_error(model->ctx));
        if (!llm_model_feed(model, piece, bytes, failure))
            return false;
        int percent = (int)(100 * model->bytes_loaded / model->bytes);
        if (on_progress && percent != shown)
            on_progress(shown = percent);
    }
    return true;
}

bool model_file_load(llm_model *model, const tnw_file *file, size_t piece_bytes,
                     void (*on_progress)(int percent), llm_failure *failure) {
    char *piece = malloc(piece_bytes);
    bool ok = piece ? feed_all(model, file, piece, piece_bytes, on_progress, failure)
                    : llm_fail(failure, "out of host memory");
    free(piece);
    return ok;
}
