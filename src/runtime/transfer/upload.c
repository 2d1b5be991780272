/* Making tensors from host data, which is converted piece by piece and need not be aligned. */
#include "base/system/float_mode.h"
#include "graph/blocks.h"
#include "runtime/front_end.h"
#include "runtime/runtime.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define WIDEN_RANGE(type)                                                                          \
    do {                                                                                           \
        type low, high, value;                                                                     \
        memcpy(&low, data, sizeof low);                                                            \
        high = low;                                                                                \
        for (int64_t i = 1; i < count; i++) {                                                      \
            memcpy(&value, data + i * (int64_t)sizeof value, sizeof value);                        \
            low = value < low ? value : low;                                                       \
            high = value > high ? value : high;                                                    \
        }                                                                                          \
        *range = (twi_range){range->known ? twi_min(range->low, low) : low,                        \
                             range->known ? twi_max(range->high, high) : high, true, true};        \
    } while (0)

/* Knowing the range lets an op refuse bad indices at once, and spares good ones a check. */
static void widen_range(twi_range *range, tnw_dtype dtype, const char *data, int64_t count) {
    if (dtype == TNW_I32)
        WIDEN_RANGE(int32_t);
    else if (dtype == TNW_U32)
        WIDEN_RANGE(uint32_t);
    else if (dtype == TNW_U8)
        WIDEN_RANGE(uint8_t);
}

#define CONVERT(from_type, to_type, fits)                                                          \
    for (int64_t i = 0; i < count; i++) {                                                          \
        from_type value;                                                                           \
        memcpy(&value, from + i * (int64_t)sizeof value, sizeof value);                            \
        if (!(fits))                                                                               \
            return i;                                                                              \
        ((to_type *)to)[i] = (to_type)value;                                                       \
    }                                                                                              \
    return count

static bool overflows_f32(double value) {
    return fabsf((float)value) == INFINITY && isfinite(value);
}

/* The search for a value that overflowed runs only if there is an infinity, so that the main loop
 * vectorises. */
static int64_t convert_doubles(const char *from, float *to, int64_t count) {
    int infinite = 0;
    for (int64_t i = 0; i < count; i++) {
        double value;
        memcpy(&value, from + i * 8, sizeof value);
        to[i] = (float)value;
        infinite |= fabsf(to[i]) == INFINITY;
    }
    if (!infinite)
        return count;
    CONVERT(double, float, !overflows_f32(value));
}

/* Gives the number of elements converted: fewer than `count` if the next does not fit. */
static int64_t convert(tnw_dtype dtype, const char *from, void *to, int64_t count) {
    switch (dtype) {
    case TNW_BOOL:
        CONVERT(uint8_t, bool, true);
    case TNW_F64:
        return convert_doubles(from, to, count);
    case TNW_I64:
        CONVERT(int64_t, int32_t, value >= INT32_MIN && value <= INT32_MAX);
    case TNW_U64:
        CONVERT(uint64_t, uint32_t, value <= UINT32_MAX);
    case TNW_I16:
        CONVERT(int16_t, int32_t, true);
    case TNW_U16:
        CONVERT(uint16_t, int32_t, true);
    case TNW_I8:
        CONVERT(int8_t, int32_t, true);
    default:
        twi_pack_blocks(dtype, from, to, count);
        return count;
    }
}

static tnw_status write_padded(tnw_tensor *t, int64_t offset, const char *data, size_t bytes,
                               twi_error *error) {
    twi_backend *backend = twi_context_of(t)->backend;
    size_t whole = bytes & ~(size_t)3;
    uint32_t tail = 0;
    if (whole)
        TWI_TRY(backend->ops->write(backend, t->storage, offset, data, whole, error));
    if (whole == bytes)
        return TNW_OK;
    memcpy(&tail, data + whole, bytes - whole);
    return backend->ops->write(backend, t->storage, offset + (int64_t)whole, &tail, 4, error);
}

static tnw_status refuse_element(tnw_dtype dtype, const char *element, int64_t at,
                                 twi_error *error) {
    uint64_t bits;
    double real;
    memcpy(&bits, element, sizeof bits);
    memcpy(&real, element, sizeof real);
    if (dtype == TNW_F64)
        return twi_fail(error, TNW_ERROR_VALUE,
                        "the f64 value %g at element %lld is out of range for f32; scale or clip "
                        "the data first",
                        real, (long long)at);
    bool negative = dtype == TNW_I64 && bits >> 63;
    return twi_fail(error, TNW_ERROR_VALUE,
                    "the %s value %s%llu at element %lld is out of range for %s",
                    tnw_dtype_name(dtype), negative ? "-" : "",
                    (unsigned long long)(negative ? 0 - bits : bits), (long long)at,
                    tnw_dtype_name(twi_dtype(dtype)->on_device));
}

struct tnw_upload {
    tnw_tensor *tensor; /* an error tensor after a failure */
    tnw_dtype dtype;    /* of the data */
    int64_t written;    /* elements */
    int64_t end;        /* of the elements that come in order */
    uint64_t missing;   /* bytes */
    char *room;         /* for a converted piece; NULL if the data can go as it is */
    char *partial;      /* the start of a piece whose rest is yet to come */
    size_t partial_bytes;
};

static int64_t next_count(const tnw_upload *u) {
    return twi_min(u->end - u->written, TWI_UPLOAD_PIECE_ELEMENTS);
}

static tnw_status write_piece(tnw_upload *u, const char *piece, twi_error *error) {
    tnw_tensor *t = u->tensor;
    int64_t first = u->written, count = next_count(u);
    int64_t converted = u->room ? convert(u->dtype, piece, u->room, count) : count;
    if (converted < count)
        return refuse_element(u->dtype, piece + converted * 8, first + converted, error);
    piece = u->room ? u->room : piece;
    widen_range(&t->range, t->dtype, piece, count);
    int64_t bytes = twi_is_quantized(t->dtype) ? twi_device_bytes(t->dtype, count)
                                               : tnw_dtype_bytes(t->dtype, count);
    u->written += count;
    return write_padded(t, twi_device_bytes(t->dtype, first), piece, (size_t)bytes, error);
}

static tnw_status add_to_piece(tnw_upload *u, const char *data, size_t bytes, size_t whole,
                               twi_error *error) {
    if (bytes == whole)
        return write_piece(u, data, error);
    if (!u->partial) /* No later piece is larger. */
        u->partial = malloc(whole);
    if (!u->partial)
        return twi_out_of_memory(error);
    memcpy(u->partial + u->partial_bytes, data, bytes);
    u->partial_bytes += bytes;
    if (u->partial_bytes < whole)
        return TNW_OK;
    u->partial_bytes = 0;
    return write_piece(u, u->partial, error);
}

static tnw_status write_bytes(tnw_upload *u, const char *data, size_t bytes, twi_error *error) {
    TWI_TRY(twi_check_open(twi_context_of(u->tensor), error));
    if (bytes && !data)
        return twi_fail(error, TNW_ERROR_VALUE, "the data is NULL");
    if (bytes > u->missing)
        return twi_fail(error, TNW_ERROR_VALUE, "upload: %llu bytes are left, not %zu",
                        (unsigned long long)u->missing, bytes);
    u->missing -= bytes;
    tnw_status status = TNW_OK;
    twi_float_mode mode = twi_float_mode_enter();
    while (bytes && status == TNW_OK) {
        size_t whole = (size_t)tnw_dtype_bytes(u->dtype, next_count(u));
        size_t taken = bytes < whole - u->partial_bytes ? bytes : whole - u->partial_bytes;
        status = add_to_piece(u, data, taken, whole, error);
        data += taken;
        bytes -= taken;
    }
    twi_float_mode_leave(mode);
    return status;
}

static tnw_status allocate(tnw_upload *u, twi_error *error) {
    tnw_tensor *t = u->tensor;
    twi_backend *backend = twi_context_of(t)->backend;
    u->end = t->numel;
    u->missing = (uint64_t)tnw_dtype_bytes(u->dtype, t->numel);
    TWI_TRY(
        backend->ops->allocate(backend, twi_device_bytes(t->dtype, t->numel), &t->storage, error));
    if (twi_is_plain(u->dtype) && u->dtype != TNW_BOOL)
        return TNW_OK;
    u->room = malloc((size_t)twi_device_bytes(t->dtype, next_count(u)));
    return u->room ? TNW_OK : twi_out_of_memory(error);
}

static tnw_status upload(tnw_tensor *t, tnw_dtype dtype, const void *data, twi_error *error) {
    tnw_upload u = {t, dtype};
    tnw_status status = allocate(&u, error);
    if (status == TNW_OK)
        status = write_bytes(&u, data, (size_t)u.missing, error);
    free(u.room);
    free(u.partial);
    return status;
}

tnw_status twi_check_rows(tnw_dtype dtype, const twi_shape *shape, twi_error *error) {
    const twi_dtype_info *info = twi_dtype(dtype);
    if (!info)
        return twi_fail(error, TNW_ERROR_TYPE, "unknown dtype %d", (int)dtype);
    if ((shape->rank ? shape->size[shape->rank - 1] : 1) % info->block_elements)
        return twi_fail(error, TNW_ERROR_VALUE, "the rows of %s %s are no multiple of %d",
                        info->name, TWI_SHOW(shape), info->block_elements);
    return TNW_OK;
}

/* `bytes` is NULL if the caller gave no size. */
static tnw_status check_data(tnw_dtype dtype, const twi_shape *shape, const void *data,
                             const size_t *bytes, twi_error *error) {
    TWI_TRY(twi_check_rows(dtype, shape, error));
    uint64_t needed = (uint64_t)tnw_dtype_bytes(dtype, twi_shape_numel(shape));
    if (bytes && *bytes != needed)
        return twi_fail(error, TNW_ERROR_VALUE, "%s %s takes %llu bytes, not %zu",
                        tnw_dtype_name(dtype), TWI_SHOW(shape), (unsigned long long)needed, *bytes);
    return needed && !data ? twi_fail(error, TNW_ERROR_VALUE, "the data is NULL") : TNW_OK;
}

static tnw_tensor *from_data(tnw_context *ctx, tnw_dtype dtype, const int64_t *sizes, int rank,
                             const void *data, const size_t *bytes) {
    twi_shape shape;
    twi_error error;
    if (twi_shape_read(&shape, sizes, rank, &error) != TNW_OK ||
        check_data(dtype, &shape, data, bytes, &error) != TNW_OK)
        return twi_error_tensor(ctx, &error);
    tnw_scope scope = tnw_scope_begin(ctx);
    tnw_tensor *t = twi_node(ctx, TWI_NODE_DATA, twi_dtype(dtype)->on_device, &shape, NULL, 0);
    if (!twi_has_no_values(t) && upload(t, dtype, data, &error) != TNW_OK)
        t = twi_error_tensor(ctx, &error);
    return tnw_scope_return(scope, t);
}

tnw_tensor *tnw_from_host(tnw_context *ctx, tnw_dtype dtype, const int64_t *shape, int rank,
                          const void *data) {
    return from_data(ctx, dtype, shape, rank, data, NULL);
}

tnw_tensor *tnw_from_bytes(tnw_context *ctx, tnw_dtype dtype, const int64_t *shape, int rank,
                           const void *data, size_t bytes) {
    return from_data(ctx, dtype, shape, rank, data, &bytes);
}

static void spoil(tnw_upload *u, tnw_context *ctx, const twi_error *error) {
    tnw_scope scope = tnw_scope_begin(ctx);
    tnw_tensor *failure = tnw_retain(twi_error_tensor(ctx, error));
    tnw_scope_end(scope);
    tnw_release(u->tensor);
    u->tensor = failure;
}

tnw_upload *tnw_upload_begin(tnw_context *ctx, tnw_dtype dtype, const int64_t *shape, int rank) {
    tnw_upload *u = calloc(1, sizeof *u);
    twi_shape checked;
    twi_error error;
    if (!u)
        return NULL;
    u->dtype = dtype;
    if (twi_shape_read(&checked, shape, rank, &error) != TNW_OK ||
        twi_check_rows(dtype, &checked, &error) != TNW_OK) {
        spoil(u, ctx, &error);
        return u;
    }
    tnw_scope scope = tnw_scope_begin(ctx);
    u->tensor =
        tnw_retain(twi_node(ctx, TWI_NODE_DATA, twi_dtype(dtype)->on_device, &checked, NULL, 0));
    tnw_scope_end(scope);
    if (!twi_has_no_values(u->tensor) && allocate(u, &error) != TNW_OK)
        spoil(u, ctx, &error);
    return u;
}

void *twi_upload_place(const tnw_upload *upload) {
    const tnw_tensor *t = upload->tensor;
    if (tnw_tensor_status(t) != TNW_OK || !upload->missing || upload->room)
        return NULL;
    const twi_backend_ops *ops = twi_context_of(t)->backend->ops;
    return ops->address ? ops->address(t->storage) + tnw_dtype_bytes(t->dtype, upload->written)
                        : NULL;
}

bool twi_front_starts_part(tnw_dtype dtype, int64_t element) {
    return element % (twi_is_quantized(dtype) ? TWI_RUN * TWI_GROUP_RUNS : 4) == 0;
}

void twi_front_upload_part(tnw_upload *upload, int64_t first, int64_t count) {
    free(upload->partial); /* it may be too small */
    upload->partial = NULL;
    upload->written = first;
    upload->end = first + count;
}

tnw_status tnw_upload_write(tnw_upload *upload, const void *data, size_t bytes) {
    twi_error error;
    if (!upload)
        return TNW_ERROR_MEMORY;
    if (tnw_tensor_status(upload->tensor) == TNW_OK &&
        write_bytes(upload, data, bytes, &error) != TNW_OK)
        spoil(upload, twi_context_of(upload->tensor), &error);
    return tnw_tensor_status(upload->tensor);
}

tnw_tensor *tnw_upload_end(tnw_upload *upload) {
    twi_error error;
    if (!upload)
        return twi_error_tensor(NULL, &twi_no_memory);
    if (tnw_tensor_status(upload->tensor) == TNW_OK && upload->missing) {
        twi_fail(&error, TNW_ERROR_VALUE, "upload: %llu bytes are missing",
                 (unsigned long long)upload->missing);
        spoil(upload, twi_context_of(upload->tensor), &error);
    }
    tnw_tensor *result = twi_result(upload->tensor);
    tnw_release(upload->tensor);
    free(upload->room);
    free(upload->partial);
    free(upload);
    return result;
}
