/* From tensors to a file. */
#include "io/save.h"
#include "base/strings/utf8.h"
#include "graph/dtype.h"
#include "graph/graph.h"
#include "io/file.h"
#include "io/formats/formats.h"
#include "runtime/runtime.h"

#include <stdlib.h>
#include <string.h>
#include <tenweft/context.h>
#include <tenweft/tensor.h>

/* The data goes widest dtype first, which aligns every tensor with no gaps. */
enum { WIDEST = 4 };

typedef struct contents {
    tnw_context *ctx;
    tnw_tensor *const *tensors;
    int count;
    twi_text header;
} contents;

static bool has_width(const tnw_tensor *t, int width) {
    return tnw_dtype_bytes(tnw_tensor_dtype(t), 1) == width;
}

static tnw_file_tensor describe(const tnw_tensor *t, const char *name) {
    return (tnw_file_tensor){.name = name,
                             .dtype = tnw_tensor_dtype(t),
                             .rank = tnw_rank(t),
                             .shape = tnw_shape(t),
                             .bytes = tnw_nbytes(t)};
}

/* Copies the context's last error if `status`, the result of a public call, is a failure. */
static tnw_status copy_failure(tnw_context *ctx, tnw_status status, twi_error *error) {
    return status == TNW_OK ? TNW_OK : twi_fail(error, status, "%s", tnw_last_error(ctx));
}

static tnw_status write_tensor(twi_output *output, tnw_tensor *t, twi_error *error) {
    size_t bytes = tnw_nbytes(t);
    void *data = malloc(bytes ? bytes : 1);
    if (!data)
        return twi_out_of_memory(error);
    tnw_status status = copy_failure(tnw_tensor_context(t), tnw_read(t, data, bytes), error);
    if (status == TNW_OK)
        status = twi_output_write(output, data, bytes, error);
    free(data);
    return status;
}

static tnw_status write_contents(twi_output *output, const contents *file, twi_error *error) {
    TWI_TRY(twi_output_write(output, file->header.chars, file->header.length, error));
    for (int width = WIDEST; width; width /= 2) {
        for (int i = 0; i < file->count; i++) {
            if (has_width(file->tensors[i], width))
                TWI_TRY(write_tensor(output, file->tensors[i], error));
        }
    }
    return twi_output_commit(output, error);
}

static tnw_status check_header(const twi_text *header, twi_error *error) {
    if (header->length > TWI_MAX_HEADER_BYTES)
        return twi_past_limit(error, "bytes in a header", TWI_MAX_HEADER_BYTES);
    return header->failed ? twi_out_of_memory(error) : TNW_OK;
}

/* Returns the header, which the context then owns; or reports the failure and returns NULL. */
static const void *return_header(contents *file, tnw_status status, size_t *bytes,
                                 twi_error *error) {
    if (status != TNW_OK || twi_check_open(file->ctx, error) != TNW_OK) {
        twi_text_free(&file->header);
        twi_report(file->ctx, error);
        return NULL;
    }
    twi_text_free(&file->ctx->text);
    file->ctx->text = file->header;
    if (bytes)
        *bytes = file->header.length;
    return file->header.chars;
}

static tnw_status write_file(const char *path, contents *file, twi_error *error) {
    if (!path)
        return twi_fail(error, TNW_ERROR_VALUE, "save: the path is NULL");
    if (file->count)
        TWI_TRY(copy_failure(file->ctx, tnw_eval(file->tensors, file->count), error));
    twi_output *output = twi_output_open(path, error);
    bool saved = output && write_contents(output, file, error) == TNW_OK;
    twi_output_close(output);
    if (saved)
        return TNW_OK;
    twi_quoted quoted = twi_quote(path);
    twi_prefix_path(error, &quoted);
    return error->code;
}

static tnw_status check_tensor(const tnw_context *ctx, const tnw_tensor *t, twi_error *error) {
    if (tnw_tensor_status(t) != TNW_OK)
        return twi_fail(error, tnw_tensor_status(t), "%s", tnw_tensor_error(t));
    if (tnw_tensor_context(t) != ctx)
        return twi_fail(error, TNW_ERROR_VALUE, "save: a tensor belongs to another context");
    if (!twi_is_plain(tnw_tensor_dtype(t)))
        return twi_fail(error, TNW_ERROR_TYPE, "save: the format has no %s: dequantize it first",
                        tnw_dtype_name(tnw_tensor_dtype(t)));
    return TNW_OK;
}

/* ---- .npy ---- */

static tnw_status make_npy_header(contents *file, twi_error *error) {
    TWI_TRY(check_tensor(file->ctx, file->tensors[0], error));
    tnw_file_tensor entry = describe(file->tensors[0], "");
    if (entry.dtype == TNW_BF16)
        entry.dtype = TNW_F32;
    twi_write_npy_header(&file->header, &entry);
    return check_header(&file->header, error);
}

const void *twi_npy_header(tnw_tensor *t, size_t *bytes) {
    twi_error error;
    contents file = {tnw_tensor_context(t), &t, 1, {0}};
    return return_header(&file, make_npy_header(&file, &error), bytes, &error);
}

tnw_status tnw_save_npy(tnw_tensor *t, const char *path) {
    twi_error error;
    tnw_context *ctx = tnw_tensor_context(t);
    tnw_scope scope = tnw_scope_begin(ctx);
    if (tnw_tensor_dtype(t) == TNW_BF16)
        t = tnw_cast(t, TNW_F32);
    contents file = {ctx, &t, 1, {0}};
    tnw_status status = make_npy_header(&file, &error);
    if (status == TNW_OK)
        status = write_file(path, &file, &error);
    twi_text_free(&file.header);
    tnw_scope_end(scope);
    return status == TNW_OK ? TNW_OK : twi_report(ctx, &error);
}

/* ---- Safetensors ---- */

static tnw_status check_strings(const char *const *strings, int count, const char *what,
                                twi_error *error) {
    if (count < 0 || (count && !strings))
        return twi_fail(error, TNW_ERROR_VALUE, "save: the %ss are NULL or their count is negative",
                        what);
    for (int i = 0; i < count; i++) {
        if (!strings[i] || !twi_is_utf8(strings[i]))
            return twi_fail(error, TNW_ERROR_VALUE, "save: %s %d is NULL or not UTF-8", what, i);
    }
    return TNW_OK;
}

static tnw_status check_names(const char *const *names, int count, const char *what,
                              twi_error *error) {
    TWI_TRY(check_strings(names, count, what, error));
    twi_map seen = {0};
    tnw_status status = TNW_OK;
    for (int i = 0; i < count && status == TNW_OK; i++) {
        if (!twi_map_put(&seen, names[i], strlen(names[i]), NULL))
            status = twi_out_of_memory(error);
        else if (seen.count == (size_t)i)
            status = twi_fail(error, TNW_ERROR_VALUE, "save: the %s %s appears twice", what,
                              twi_quote(names[i]).text);
    }
    twi_map_free(&seen);
    return status;
}

static tnw_status check_metadata(const tnw_save_options *options, twi_error *error) {
    int count = options->metadata_count;
    if (count > TWI_MAX_METADATA_ENTRIES)
        return twi_past_limit(error, "metadata entries", TWI_MAX_METADATA_ENTRIES);
    TWI_TRY(check_names(options->metadata_keys, count, "metadata key", error));
    return check_strings(options->metadata_values, count, "metadata value", error);
}

static tnw_status check_tensors(const contents *file, const char *const *names, twi_error *error) {
    if (file->count > TWI_MAX_FILE_TENSORS)
        return twi_past_limit(error, "tensors", TWI_MAX_FILE_TENSORS);
    if (file->count && !file->tensors)
        return twi_fail(error, TNW_ERROR_VALUE, "save: the tensors are NULL");
    TWI_TRY(check_names(names, file->count, "name", error));
    for (int i = 0; i < file->count; i++) {
        if (!strcmp(names[i], TWI_SAFETENSORS_METADATA))
            return twi_fail(error, TNW_ERROR_VALUE, "save: the name %s is reserved", names[i]);
        TWI_TRY(check_tensor(file->ctx, file->tensors[i], error));
    }
    return TNW_OK;
}

static tnw_status make_safetensors_header(contents *file, const char *const *names,
                                          const tnw_save_options *given, twi_error *error) {
    tnw_save_options options = given ? *given : (tnw_save_options)TNW_SAVE_OPTIONS_INIT;
    TWI_TRY(check_metadata(&options, error));
    TWI_TRY(check_tensors(file, names, error));
    tnw_file_tensor *entries = calloc((size_t)file->count + 1, sizeof *entries);
    if (!entries)
        return twi_out_of_memory(error);
    uint64_t offset = 0;
    for (int width = WIDEST; width; width /= 2) {
        for (int i = 0; i < file->count; i++) {
            if (!has_width(file->tensors[i], width))
                continue;
            entries[i] = describe(file->tensors[i], names[i]);
            entries[i].offset = offset;
            offset += entries[i].bytes;
        }
    }
    twi_write_safetensors_header(&file->header, entries, file->count, &options);
    free(entries);
    return check_header(&file->header, error);
}

const void *twi_safetensors_header(tnw_context *ctx, const char *const *names,
                                   tnw_tensor *const *tensors, int count,
                                   const tnw_save_options *options, size_t *bytes) {
    twi_error error;
    contents file = {ctx, tensors, count, {0}};
    return return_header(&file, make_safetensors_header(&file, names, options, &error), bytes,
                         &error);
}

tnw_status tnw_save_safetensors(tnw_context *ctx, const char *path, const char *const *names,
                                tnw_tensor *const *tensors, int count,
                                const tnw_save_options *options) {
    twi_error error;
    contents file = {ctx, tensors, count, {0}};
    tnw_status status = make_safetensors_header(&file, names, options, &error);
    if (status == TNW_OK)
        status = write_file(path, &file, &error);
    twi_text_free(&file.header);
    return status == TNW_OK ? TNW_OK : twi_report(ctx, &error);
}
