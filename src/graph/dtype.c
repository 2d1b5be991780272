#include "graph/dtype.h"

#include "base/memory.h"
#include "graph/blocks.h"

#include <string.h>

#define BLOCK_ROW(dtype, name, number, elements, bytes, low, high, zero, scaling, ...)             \
    [dtype] = {#name,                                                                              \
               dtype,                                                                              \
               dtype,                                                                              \
               TNW_F32,                                                                            \
               elements,                                                                           \
               bytes,                                                                              \
               TWI_GROUP_RUNS * TWI_RUN,                                                           \
               TWI_GROUP_BYTES((low) + (high), scaling),                                           \
               number},

static const twi_dtype_info dtypes[] = {
    [TNW_F32] = {"f32", TNW_F32, TNW_F32, TNW_F32, 1, 4, 4, 16, 0},
    [TNW_F16] = {"f16", TNW_F16, TNW_F16, TNW_F32, 1, 2, 8, 16, 1},
    [TNW_BF16] = {"bf16", TNW_BF16, TNW_BF16, TNW_F32, 1, 2, 8, 16, 30},
    [TNW_I32] = {"i32", TNW_I32, TNW_I32, TNW_I32, 1, 4, 4, 16, 26},
    [TNW_U32] = {"u32", TNW_U32, TNW_U32, TNW_U32, 1, 4, 4, 16, -1},
    [TNW_U8] = {"u8", TNW_U8, TNW_U8, TNW_U32, 1, 1, 16, 16, -1},
    [TNW_BOOL] = {"bool", TNW_BOOL, TNW_BOOL, TNW_BOOL, 1, 1, 16, 16, -1},
    [TNW_F64] = {"f64", TNW_F64, TNW_F32, TNW_F32, 1, 8, 4, 16, 28},
    [TNW_I64] = {"i64", TNW_I64, TNW_I32, TNW_I32, 1, 8, 4, 16, 27},
    [TNW_U64] = {"u64", TNW_U64, TNW_U32, TNW_U32, 1, 8, 4, 16, -1},
    [TNW_I16] = {"i16", TNW_I16, TNW_I32, TNW_I32, 1, 2, 4, 16, 25},
    [TNW_U16] = {"u16", TNW_U16, TNW_I32, TNW_I32, 1, 2, 4, 16, -1},
    [TNW_I8] = {"i8", TNW_I8, TNW_I32, TNW_I32, 1, 1, 4, 16, 24},
    TWI_BLOCK_FORMATS(BLOCK_ROW)};

const twi_dtype_info *twi_dtype(tnw_dtype dtype) {
    return (size_t)dtype < TWI_COUNT(dtypes) && dtypes[dtype].name ? &dtypes[dtype] : NULL;
}

const twi_dtype_info *twi_dtype_from_gguf(uint32_t gguf_type) {
    for (size_t i = 0; i < TWI_COUNT(dtypes); i++)
        if (dtypes[i].name && dtypes[i].gguf_type == (int64_t)gguf_type)
            return &dtypes[i];
    return NULL;
}

const char *tnw_dtype_name(tnw_dtype dtype) {
    return twi_dtype(dtype) ? dtypes[dtype].name : "unknown";
}

tnw_dtype tnw_dtype_from_name(const char *name) {
    for (size_t i = 0; name && i < TWI_COUNT(dtypes); i++)
        if (dtypes[i].name && !strcmp(dtypes[i].name, name))
            return dtypes[i].dtype;
    return TNW_NO_DTYPE;
}

int64_t tnw_dtype_bytes(tnw_dtype dtype, int64_t count) {
    const twi_dtype_info *info = twi_dtype(dtype);
    if (!info || count < 0 || count % info->block_elements)
        return -1;
    int64_t blocks = count / info->block_elements;
    return blocks > INT64_MAX / info->block_bytes ? -1 : blocks * info->block_bytes;
}

int64_t twi_device_bytes(tnw_dtype dtype, int64_t count) {
    return twi_ceil_div(count, dtypes[dtype].group_elements) * dtypes[dtype].group_bytes;
}

static tnw_dtype as_operand(tnw_dtype dtype) {
    return twi_is_quantized(dtype) ? TNW_F32 : dtypes[dtype].on_device;
}

tnw_dtype tnw_promote_types(tnw_dtype a, tnw_dtype b) {
    if (!twi_dtype(a) || !twi_dtype(b))
        return TNW_NO_DTYPE;
    a = as_operand(a);
    b = as_operand(b);
    if (a == b)
        return a;
    if (twi_is_float(a) != twi_is_float(b))
        return twi_is_float(a) ? a : b;
    if (twi_is_float(a))
        return TNW_F32;
    /* The enum lists i32, u32, u8 and bool from the strongest down. */
    return a < b ? a : b;
}

static uint32_t bits_of(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static float float_of(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

float twi_f16_to_float(uint16_t bits) {
    uint32_t sign = (uint32_t)(bits & 0x8000u) << 16;
    uint32_t magnitude = bits & 0x7fffu;
    if (magnitude < 0x400u)
        return float_of(sign | bits_of((float)magnitude * 0x1p-24f));
    uint32_t rebias = magnitude >= 0x7c00u ? 0x70000000u : 0x38000000u;
    return float_of(sign | ((magnitude << 13) + rebias));
}

/* On integers, so that the floating-point mode has no say. */
static uint32_t shift_to_even(uint32_t bits, uint32_t by) {
    return (bits + (1u << (by - 1)) - 1 + ((bits >> by) & 1u)) >> by;
}

uint16_t twi_float_to_f16(float value) {
    uint32_t sign = (bits_of(value) >> 16) & 0x8000u;
    uint32_t magnitude = bits_of(value) & 0x7fffffffu;
    if (magnitude >= 0x47800000u)
        return (uint16_t)(sign | (magnitude > 0x7f800000u ? 0x7e00u : 0x7c00u));
    if (magnitude >= 0x38800000u)
        return (uint16_t)(sign | shift_to_even(magnitude - 0x38000000u, 13));
    if (magnitude < 0x33000000u)
        return (uint16_t)sign;
    return (uint16_t)(sign |
                      shift_to_even((magnitude & 0x7fffffu) | 0x800000u, 126 - (magnitude >> 23)));
}

float twi_bf16_to_float(uint16_t bits) { return float_of((uint32_t)bits << 16); }

uint16_t twi_float_to_bf16(float value) {
    uint32_t bits = bits_of(value);
    if ((bits & 0x7fffffffu) > 0x7f800000u)
        return (uint16_t)((bits >> 16) | 0x40u);
    return (uint16_t)shift_to_even(bits, 16);
}
