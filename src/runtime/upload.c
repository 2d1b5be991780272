/* Making tensors from host data, which is converted piece by piece and need not be aligned. */
#include "graph/blocks.h"
#include "runtime/runtime.h"

#include <stdlib.h>
#include <string.h>

enum { PIECE_ELEMENTS = 1 << 20 };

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

/* Gives the number of elements converted: fewer than `count` if the next does not fit. */
static int64_t convert(tnw_dtype dtype, const char *from, void *to, int64_t count) {
    switch (dtype) {
    case TNW_BOOL:
        CONVERT(uint8_t, bool, true);
    case TNW_F64:
        CONVERT(double, float, true);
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
    memcpy(&bits, element, sizeof bits);
    bool negative = dtype == TNW_I64 && bits >> 63;
    return twi_fail(error, TNW_ERROR_VALUE,
                    "the %s value %s%llu at element %lld is out of range for %s",
                    tnw_dtype_name(dtype), negative ? "-" : "",
                    (unsigned long long)(negative ? 0 - bits : bits), (long long)at,
                    tnw_dtype_name(twi_dtype(dtype)->on_device));
}

/* `room` holds a converted piece, or is NULL if the data can go as it is. */
static tnw_status write_pieces(tnw_tensor *t, tnw_dtype dtype, const char *data, char *room,
                               twi_error *error) {
    for (int64_t first = 0; first < t->numel; first += PIECE_ELEMENTS) {
        int64_t count = twi_min(t->numel - first, PIECE_ELEMENTS);
        const char *piece = data + tnw_dtype_bytes(dtype, first);
        int64_t converted = room ? convert(dtype, piece, room, count) : count;
        if (converted < count)
            return refuse_element(dtype, piece + converted * 8, first + converted, error);
        piece = room ? room : piece;
        widen_range(&t->range, t->dtype, piece, count);
        int64_t bytes = twi_is_quantized(dtype) ? twi_device_bytes(dtype, count)
                                                : tnw_dtype_bytes(t->dtype, count);
        TWI_TRY(write_padded(t, twi_device_bytes(t->dtype, first), piece, (size_t)bytes, error));
    }
    return TNW_OK;
}

static tnw_status upload(tnw_tensor *t, tnw_dtype dtype, const void *data, twi_error *error) {
    twi_backend *backend = twi_context_of(t)->backend;
    TWI_TRY(
        backend->ops->allocate(backend, twi_device_bytes(t->dtype, t->numel), &t->storage, error));
    if (twi_is_plain(dtype) && dtype != TNW_BOOL)
        return write_pieces(t, dtype, data, NULL, error);
    char *room = malloc((size_t)twi_device_bytes(t->dtype, twi_min(t->numel, PIECE_ELEMENTS)));
    tnw_status status = room ? write_pieces(t, dtype, data, room, error) : twi_out_of_memory(error);
    free(room);
    return status;
}

/* `bytes` is NULL if the caller gave no size. */
static tnw_status check_data(tnw_dtype dtype, const twi_shape *shape, const void *data,
                             const size_t *bytes, twi_error *error) {
    const twi_dtype_info *info = twi_dtype(dtype);
    if (!info)
        return twi_fail(error, TNW_ERROR_TYPE, "unknown dtype %d", (int)dtype);
    if ((shape->rank ? shape->size[shape->rank - 1] : 1) % info->block_elements)
        return twi_fail(error, TNW_ERROR_VALUE, "the rows of %s %s are no multiple of %d",
                        info->name, TWI_SHOW(shape), info->block_elements);
    uint64_t needed = (uint64_t)tnw_dtype_bytes(dtype, twi_shape_numel(shape));
    if (bytes && *bytes != needed)
        return twi_fail(error, TNW_ERROR_VALUE, "%s %s takes %llu bytes, not %zu", info->name,
                        TWI_SHOW(shape), (unsigned long long)needed, *bytes);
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
    if (!twi_is_settled(t) && upload(t, dtype, data, &error) != TNW_OK)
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

tnw_tensor *tnw_to_device(tnw_tensor *x, tnw_context *ctx) {
    twi_error error;
    tnw_context *from;
    if (twi_check_tensors("to_device", &x, 1, &from, &error) != TNW_OK ||
        twi_check_open(ctx, &error) != TNW_OK)
        return twi_error_tensor(ctx, &error);
    if (from == ctx)
        return twi_result(x);
    size_t bytes = tnw_nbytes(x);
    void *data = malloc(bytes ? bytes : 1);
    tnw_tensor *copy;
    if (!data)
        copy = twi_refuse(ctx, TNW_ERROR_MEMORY, "out of host memory");
    else if (tnw_read(x, data, bytes) != TNW_OK)
        copy = twi_error_tensor(ctx, &from->graph.last_error);
    else
        copy = tnw_from_host(ctx, x->dtype, x->shape.size, x->shape.rank, data);
    free(data);
    return copy;
}
