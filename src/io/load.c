/* From a file's bytes to a tensor. */
#include "graph/graph.h"
#include "io/file.h"

#include <stdlib.h>
#include <tenweft/shape.h>
#include <tenweft/tensor.h>

/* Gives NULL, with the error set, unless there is such a tensor and it can be loaded. */
static const tnw_file_tensor *choose(const tnw_file *file, const char *name, twi_error *error) {
    int count = tnw_file_tensor_count(file);
    const tnw_file_tensor *tensor =
        name ? tnw_file_find_tensor(file, name) : tnw_file_tensor_at(file, 0);
    if (!count)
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
                        file->available);
    else
        return tensor;
    return NULL;
}

static unsigned char *swapped_copy(const unsigned char *data, size_t bytes, size_t width) {
    unsigned char *copy = malloc(bytes);
    /* The width is a power of two, so the XOR mirrors a byte's place within its element. */
    for (size_t i = 0; copy && i < bytes; i++)
        copy[i] = data[i ^ (width - 1)];
    return copy;
}

static tnw_tensor *from_stored_order(tnw_context *ctx, const tnw_file_tensor *tensor,
                                     const void *data) {
    int rank = tensor->rank;
    size_t bytes = (size_t)tensor->bytes;
    if (!tensor->column_major)
        return tnw_from_bytes(ctx, tensor->dtype, tensor->shape, rank, data, bytes);
    int64_t reversed[TNW_MAX_RANK] = {0}, axes[TNW_MAX_RANK] = {0};
    for (int axis = 0; axis < rank; axis++) {
        axes[axis] = rank - 1 - axis;
        reversed[axis] = tensor->shape[axes[axis]];
    }
    return tnw_permute(tnw_from_bytes(ctx, tensor->dtype, reversed, rank, data, bytes), axes, rank);
}

/* Gives NULL, with the error set, on failure. */
static tnw_tensor *upload(tnw_context *ctx, const tnw_file *file, const tnw_file_tensor *tensor,
                          twi_error *error) {
    const unsigned char *data = file->data + tensor->offset;
    unsigned char *swapped = NULL;
    if (tensor->big_endian && tensor->bytes > twi_file_elements(tensor)) {
        size_t width = (size_t)tnw_dtype_bytes(tensor->dtype, 1);
        data = swapped = swapped_copy(data, (size_t)tensor->bytes, width);
        if (!swapped) {
            twi_out_of_memory(error);
            return NULL;
        }
    }
    tnw_tensor *result = from_stored_order(ctx, tensor, data);
    free(swapped);
    if (tnw_tensor_status(result) == TNW_OK)
        return result;
    twi_tensor_fail(error, tensor, tnw_tensor_status(result), "cannot be loaded: %s",
                    tnw_tensor_error(result));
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
    tnw_tensor *result = tensor ? upload(ctx, file, tensor, &error) : NULL;
    if (!result) {
        twi_prefix_path(&error, &file->path);
        result = twi_error_tensor(ctx, &error);
    }
    return tnw_scope_return(scope, result);
}

tnw_tensor *tnw_load(tnw_context *ctx, const char *path, const char *name) {
    tnw_file *file = tnw_file_open(path);
    tnw_tensor *result = tnw_file_load(ctx, file, name);
    tnw_file_close(file);
    return result;
}
