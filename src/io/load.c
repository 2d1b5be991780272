/* From a file's bytes to a tensor. */
#include "graph/graph.h"
#include "io/file.h"

#include <tenweft/shape.h>
#include <tenweft/tensor.h>

/* Gives NULL, with the error set, unless there is such a tensor and it can be loaded. */
static const tnw_file_tensor *choose(const tnw_file *file, const char *name, twi_error *error) {
    int count = tnw_file_tensor_count(file);
    const tnw_file_tensor *tensor =
        name ? tnw_file_find_tensor(file, name) : tnw_file_tensor_at(file, 0);
    twi_split split = file->header.split;
    if (split.count > 1 && !file->shards.count && (!name || !tensor))
        twi_fail(error, TNW_ERROR_VALUE, "this is only shard %d of %d: name a tensor that it holds",
                 split.index + 1, split.count);
    else if (!count)
        twi_fail(error, TNW_ERROR_VALUE, "the file holds no tensors");
    else if (!tensor)
        twi_fail(error, TNW_ERROR_VALUE, "there is no tensor named %s", twi_quote(name).text);
    else if (!name && count > 1)
        twi_fail(error, TNW_ERROR_VALUE, "the file holds %d tensors: name one, such as %s", count,
                 twi_quote(tensor->name).text);
    else if (!tensor->dtype)
        twi_tensor_fail(error, tensor, TNW_ERROR_UNSUPPORTED,
                        "has the type %s, which is not supported", tensor->type);
    else if (tensor->offset + tensor->bytes > file->available)
        twi_tensor_fail(error, tensor, TNW_ERROR_VALUE, "lies past the %zu bytes given",
                        (size_t)file->available);
    else
        return tensor;
    return NULL;
}

/* Gives NULL, with the error set, on failure. */
static tnw_tensor *load(tnw_context *ctx, const tnw_file *file, const tnw_file_tensor *tensor,
                        twi_error *error) {
    int rank = tensor->rank;
    int64_t stored[TNW_MAX_RANK] = {0}, axes[TNW_MAX_RANK] = {0};
    for (int axis = 0; axis < rank; axis++) {
        axes[axis] = tensor->column_major ? rank - 1 - axis : axis;
        stored[axis] = tensor->shape[axes[axis]];
    }
    tnw_upload *upload = tnw_upload_begin(ctx, tensor->dtype, stored, rank);
    tnw_status status =
        upload ? twi_feed_upload(upload, file, tensor, error) : twi_out_of_memory(error);
    tnw_tensor *result = tnw_upload_end(upload);
    if (status != TNW_OK)
        return NULL;
    if (tensor->column_major)
        result = tnw_permute(result, axes, rank);
    if (tnw_tensor_status(result) == TNW_OK)
        return result;
    twi_tensor_fail(error, tensor, tnw_tensor_status(result), "cannot be loaded: %s",
                    tnw_tensor_error(result));
    twi_prefix_path(error, &file->path);
    return NULL;
}

tnw_tensor *tnw_file_load(tnw_context *ctx, const tnw_file *file, const char *name) {
    twi_error error;
    if (tnw_file_status(file) != TNW_OK) {
        twi_fail(&error, tnw_file_status(file), "%s", tnw_file_error(file));
        return twi_error_tensor(ctx, &error);
    }
    tnw_scope scope = tnw_scope_begin(ctx);
    const tnw_file_tensor *tensor = choose(file, name, &error);
    if (!tensor)
        twi_prefix_path(&error, &file->path);
    tnw_tensor *result = tensor ? load(ctx, file, tensor, &error) : NULL;
    return tnw_scope_return(scope, result ? result : twi_error_tensor(ctx, &error));
}

tnw_status tnw_file_read(tnw_context *ctx, const tnw_file *file, uint64_t offset, void *out,
                         size_t bytes) {
    twi_error error;
    if (tnw_file_status(file) != TNW_OK)
        twi_fail(&error, tnw_file_status(file), "%s", tnw_file_error(file));
    else if (bytes && !out)
        twi_fail(&error, TNW_ERROR_VALUE, "file_read: the output is NULL");
    else if (offset > file->available || bytes > file->available - offset)
        twi_fail(&error, TNW_ERROR_VALUE, "file_read: there are only %llu bytes",
                 (unsigned long long)file->available);
    else if (twi_file_read(file, offset, out, bytes, &error) == TNW_OK)
        return TNW_OK;
    return twi_report(ctx, &error);
}

tnw_tensor *tnw_load(tnw_context *ctx, const char *path, const char *name) {
    tnw_file *file = tnw_file_open(path);
    tnw_tensor *result = tnw_file_load(ctx, file, name);
    tnw_file_close(file);
    return result;
}
