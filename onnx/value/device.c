/* Between a file's data, a value's numbers, and its tensor. */
#include "onnx/value/value.h"
#include "runtime/front_end.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { PIECE = 1 << 12 };

/* Ends the scope in which `t` was made. */
static tnw_status adopt(tnw_scope scope, onnx_value *value, tnw_tensor *t, twi_error *error) {
    tnw_status status = tnw_tensor_status(t);
    if (status == TNW_OK)
        value->tensor = tnw_retain(t);
    else
        twi_fail(error, status, "%s", tnw_tensor_error(t));
    tnw_scope_end(scope);
    return status;
}

/* ---- From a file ---- */

static bool fits_half(const char *data, int64_t count) {
    int too_large = 0;
    float largest = 0;
    for (int64_t i = 0; i < count; i++) {
        float x;
        memcpy(&x, data + i * 4, sizeof x);
        too_large |= fabsf(x) > 65504 && fabsf(x) < INFINITY;
        largest = fabsf(x) > largest ? fabsf(x) : largest;
    }
    /* Below this, even the largest elements would lose bits. */
    return !too_large && (largest >= 0x1p-14f || largest == 0);
}

static tnw_tensor *halved(tnw_context *ctx, const onnx_value *value, const char *data) {
    tnw_upload *upload = tnw_upload_begin(ctx, TNW_F16, value->shape.size, value->shape.rank);
    uint16_t piece[PIECE];
    for (int64_t first = 0; first < value->count; first += PIECE) {
        int64_t count = twi_min(PIECE, value->count - first);
        for (int64_t i = 0; i < count; i++) {
            float x;
            memcpy(&x, data + (first + i) * 4, sizeof x);
            piece[i] = twi_front_to_f16(x);
        }
        tnw_upload_write(upload, piece, (size_t)count * sizeof *piece);
    }
    return tnw_upload_end(upload);
}

/* Flipping a signed number's top bit offsets it to start at 0. */
static tnw_tensor *packed(tnw_context *ctx, const onnx_value *value, const uint8_t *data) {
    const onnx_type_info *info = onnx_type_of(value->type);
    uint8_t piece[PIECE], signs = info->low == 0 ? 0 : -info->low * 255 / ((1 << info->bits) - 1);
    int64_t bytes = twi_ceil_div(value->count * info->bits, 8);
    onnx_shape shape = info->bits == 8 ? value->shape : (onnx_shape){1, {bytes}};
    tnw_upload *upload = tnw_upload_begin(ctx, TNW_U8, shape.size, shape.rank);
    for (int64_t first = 0; first < bytes; first += PIECE) {
        int64_t count = twi_min(PIECE, bytes - first);
        for (int64_t i = 0; i < count; i++)
            piece[i] = data[first + i] ^ signs;
        tnw_upload_write(upload, piece, (size_t)count);
    }
    return tnw_upload_end(upload);
}

static tnw_status fill_numbers(onnx_value *value, const void *data, twi_error *error) {
    if (!onnx_value_reserve(value))
        return twi_out_of_memory(error);
    for (int64_t i = 0; i < value->count; i++)
        value->numbers[i] = onnx_decode(value->type, data, i);
    return TNW_OK;
}

tnw_status onnx_value_fill(tnw_context *ctx, onnx_value *value, const void *data, bool halves,
                           twi_error *error) {
    const onnx_type_info *info = onnx_type_of(value->type);
    if (value->count <= ONNX_SMALL)
        return fill_numbers(value, data, error);
    if (!ctx)
        return TNW_OK;
    tnw_scope scope = tnw_scope_begin(ctx);
    value->packed = value->type == ONNX_INT8 || info->bits < 8;
    tnw_tensor *t =
        value->packed ? packed(ctx, value, data)
        : halves && value->type == ONNX_FLOAT && fits_half(data, value->count)
            ? halved(ctx, value, data)
            : tnw_from_host(ctx, info->host, value->shape.size, value->shape.rank, data);
    tnw_status status = adopt(scope, value, t, error);
    /* What 32 bits cannot hold may yet serve on the host, or saturate. */
    return status == TNW_ERROR_VALUE && info->bits == 64 ? fill_numbers(value, data, error)
                                                         : status;
}

/* ---- From numbers ---- */

/* Sets `*narrow` to what a tensor holds for the number, or gives false. */
static bool narrow_number(onnx_value *value, onnx_number number, double *narrow) {
    bool is_unsigned = value->type == ONNX_UINT64;
    if (onnx_is_float(value->type)) {
        bool is_extreme = fabs(number.real) > 1e300 && isfinite(number.real);
        *narrow = is_extreme ? copysign(FLT_MAX, number.real) : number.real;
        return isfinite((float)*narrow) || !isfinite(*narrow);
    }
    *narrow = (double)number.integer;
    if (!onnx_is_wide(value->type))
        return true;
    int64_t low = is_unsigned ? 0 : INT32_MIN, high = is_unsigned ? UINT32_MAX : INT32_MAX;
    if (number.integer >= low && number.integer <= high)
        return true;
    bool is_top = number.integer == (is_unsigned ? -1 : INT64_MAX);
    *narrow = (double)(is_top ? high : low);
    value->saturated = true;
    return is_top || (!is_unsigned && number.integer == INT64_MIN);
}

static tnw_status refuse_number(const onnx_value *value, onnx_number number, twi_error *error) {
    if (onnx_is_float(value->type))
        return twi_fail(error, TNW_ERROR_VALUE, "the float64 value %g is out of range for f32",
                        number.real);
    bool negative = value->type == ONNX_INT64 && number.integer < 0;
    uint64_t bits = (uint64_t)number.integer;
    return twi_fail(error, TNW_ERROR_VALUE,
                    "the %s value %s%llu is out of range for the 32 bits that a tensor has",
                    onnx_type_of(value->type)->name, negative ? "-" : "",
                    (unsigned long long)(negative ? 0 - bits : bits));
}

static void encode(tnw_dtype dtype, double x, void *data, int64_t index) {
    float single = (float)x;
    uint32_t bits;
    memcpy(&bits, &single, sizeof bits);
    if (dtype == TNW_F32)
        ((float *)data)[index] = single;
    else if (dtype == TNW_F16 || dtype == TNW_BF16)
        ((uint16_t *)data)[index] = dtype == TNW_F16 ? twi_front_to_f16(single) : bits >> 16;
    else if (dtype == TNW_I32 || dtype == TNW_U32)
        ((uint32_t *)data)[index] = (uint32_t)(int64_t)x;
    else
        ((uint8_t *)data)[index] = (uint8_t)x;
}

static tnw_status upload_numbers(tnw_context *ctx, onnx_value *value, void *data,
                                 twi_error *error) {
    tnw_dtype dtype = onnx_type_of(value->type)->dtype;
    bool is_uniform = true, has_top = false;
    double x = 0;
    for (int64_t i = 0; i < value->count; i++) {
        onnx_number number = value->numbers[i];
        if (!narrow_number(value, number, &x))
            return refuse_number(value, number, error);
        is_uniform &= number.integer == value->numbers[0].integer;
        has_top |= number.integer == (dtype == TNW_U32 ? UINT32_MAX : INT32_MAX) ||
                   number.integer == INT32_MIN;
        encode(dtype, x, data, i);
    }
    if (value->saturated && has_top)
        return twi_fail(error, TNW_ERROR_VALUE,
                        "a tensor holds the ends of both the 32-bit and the 64-bit integers");
    const onnx_shape *shape = &value->shape;
    tnw_scope scope = tnw_scope_begin(ctx);
    return adopt(scope, value,
                 is_uniform ? tnw_full(ctx, dtype, shape->size, shape->rank, x)
                            : tnw_from_host(ctx, dtype, shape->size, shape->rank, data),
                 error);
}

tnw_status onnx_value_upload(tnw_context *ctx, onnx_value *value, twi_error *error) {
    if (value->tensor)
        return TNW_OK;
    if (value->kind != ONNX_TENSOR)
        return twi_fail(error, TNW_ERROR_VALUE, "%s stands where a tensor belongs",
                        value->kind == ONNX_SEQUENCE ? "a sequence" : "an empty optional");
    void *data = malloc((size_t)value->count * 4 + 1);
    tnw_status status = data ? upload_numbers(ctx, value, data, error) : twi_out_of_memory(error);
    free(data);
    return status;
}

/* ---- To a tensor ---- */

static tnw_tensor *unpacked(tnw_context *ctx, const onnx_value *value) {
    const onnx_type_info *info = onnx_type_of(value->type);
    tnw_tensor *t = value->tensor;
    if (info->bits < 8) {
        tnw_tensor *shifts = tnw_arange(ctx, TNW_U32, 0, 8, info->bits);
        t = tnw_shift_right(tnw_expand_dims(t, 1), shifts);
        t = tnw_bitwise_and(t, tnw_integer(ctx, (1 << info->bits) - 1));
        t = tnw_slice(tnw_reshape(t, TNW_SHAPE(-1)), 0, 0, value->count, 1);
        t = tnw_reshape(t, value->shape.size, value->shape.rank);
    }
    t = tnw_cast(t, info->dtype);
    t = info->low ? tnw_add(t, tnw_integer(ctx, info->low)) : t;
    return twi_front_bounded(t, info->low, info->high);
}

tnw_tensor *onnx_value_tensor(tnw_context *ctx, onnx_value *value) {
    twi_error error;
    if (onnx_value_upload(ctx, value, &error) != TNW_OK)
        return twi_front_error(ctx, &error);
    return value->packed ? unpacked(ctx, value)
                         : tnw_cast(value->tensor, onnx_type_of(value->type)->dtype);
}

tnw_tensor *onnx_without_ends(tnw_tensor *t) {
    tnw_context *ctx = tnw_tensor_context(t);
    bool is_unsigned = tnw_tensor_dtype(t) == TNW_U32;
    int64_t low, high, top = is_unsigned ? UINT32_MAX : INT32_MAX;
    twi_front_bounds(t, &low, &high);
    if (low > INT32_MIN && high < top)
        return t;
    tnw_tensor *wrong = tnw_equal(t, tnw_integer(ctx, top));
    if (!is_unsigned)
        wrong = tnw_logical_or(wrong, tnw_equal(t, tnw_integer(ctx, INT32_MIN)));
    return twi_front_narrowed(t, wrong);
}

tnw_tensor *onnx_value_exact(tnw_context *ctx, onnx_value *value) {
    tnw_tensor *t = onnx_value_tensor(ctx, value);
    return value->saturated ? onnx_without_ends(t) : t;
}
