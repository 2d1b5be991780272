#include "model_file.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef _WIN32
#define fseeko _fseeki64
#endif

static bool feed_all(llm_model *model, FILE *stream, char *piece, size_t piece_bytes,
                     void (*on_progress)(int percent), llm_failure *failure) {
    uint64_t offset, wanted;
    int shown = -1;
    while ((wanted = llm_model_wanted(model, &offset)) != 0) {
        size_t bytes = wanted < piece_bytes ? (size_t)wanted : piece_bytes;
        if (fseeko(stream, (int64_t)offset, SEEK_SET) != 0 ||
            fread(piece, 1, bytes, stream) != bytes)
            return llm_fail(failure, "cannot read the model: %s",
                            feof(stream) ? "the file has become shorter" : strerror(errno));
        if (!llm_model_feed(model, piece, bytes, failure))
            return false;
        int percent = (int)(100 * model->bytes_loaded / model->bytes);
        if (on_progress && percent != shown)
            on_progress(shown = percent);
    }
    return true;
}

bool model_file_load(llm_model *model, const char *path, size_t piece_bytes,
                     void (*on_progress)(int percent), llm_failure *failure) {
    FILE *stream = fopen(path, "rb");
    if (!stream)
        return llm_fail(failure, "cannot open %s: %s", path, strerror(errno));
    char *piece = malloc(piece_bytes);
    bool ok = piece ? feed_all(model, stream, piece, piece_bytes, on_progress, failure)
                    : llm_fail(failure, "out of host memory");
    free(piece);
    fclose(stream);
    return ok;
}
