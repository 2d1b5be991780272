/* ONNX's element types, and their numbers on the host. */
#include "onnx/value/value.h"
#include "runtime/front_end.h"

#include <math.h>
#include <string.h>

static const onnx_type_info types[] = {
    {"undefined"},
    [ONNX_FLOAT] = {"float32", TNW_F32, TNW_F32, 32},
    [ONNX_UINT8] = {"uint8", TNW_U8, TNW_U8, 8, 0, UINT8_MAX},
    [ONNX_INT8] = {"int8", TNW_I32, TNW_I8, 8, INT8_MIN, INT8_MAX},
    [ONNX_UINT16] = {"uint16", TNW_I32, TNW_U16, 16, 0, UINT16_MAX},
    [ONNX_INT16] = {"int16", TNW_I32, TNW_I16, 16, INT16_MIN, INT16_MAX},
    [ONNX_INT32] = {"int32", TNW_I32, TNW_I32, 32, INT32_MIN, INT32_MAX},
    [ONNX_INT64] = {"int64", TNW_I32, TNW_I64, 64, INT64_MIN, INT64_MAX},
    [8] = {"string"},
    [ONNX_BOOL] = {"bool", TNW_BOOL, TNW_BOOL, 8, 0, 1},
    [ONNX_FLOAT16] = {"float16", TNW_F16, TNW_F16, 16},
    [ONNX_DOUBLE] = {"float64", TNW_F32, TNW_F64, 64},
    [ONNX_UINT32] = {"uint32", TNW_U32, TNW_U32, 32, 0, UINT32_MAX},
    [ONNX_UINT64] = {"uint64", TNW_U32, TNW_U64, 64, 0, INT64_MAX},
    [14] = {"complex64"},
    [15] = {"complex128"},
    [ONNX_BFLOAT16] = {"bfloat16", TNW_BF16, TNW_BF16, 16},
    [17] = {"float8_e4m3fn"},
    [18] = {"float8_e4m3fnuz"},
    [19] = {"float8_e5m2"},
    [20] = {"float8_e5m2fnuz"},
    [ONNX_UINT4] = {"uint4", TNW_U8, TNW_NO_DTYPE, 4, 0, 15},
    [ONNX_INT4] = {"int4", TNW_I32, TNW_NO_DTYPE, 4, -8, 7},
    [23] = {"float4_e2m1fn"},
    [24] = {"float8_e8m0fnu"},
    [ONNX_UINT2] = {"uint2", TNW_U8, TNW_NO_DTYPE, 2, 0, 3},
    [ONNX_INT2] = {"int2", TNW_I32, TNW_NO_DTYPE, 2, -2, 1},
    [27] = {"float6_e2m3fn"},
    [28] = {"float6_e3m2fn"},
};

const onnx_type_info *onnx_type_of(int64_t type) {
    static const onnx_type_info unknown = {"unknown"};
    return type >= 0 && type < (int64_t)TWI_COUNT(types) ? &types[type] : &unknown;
}

bool onnx_is_float(onnx_type type) {
    return type == ONNX_FLOAT || type == ONNX_FLOAT16 || type == ONNX_DOUBLE ||
           type == ONNX_BFLOAT16;
}

onnx_type onnx_type_with(tnw_dtype host) {
    for (size_t i = 0; host && i < TWI_COUNT(types); i++)
        if (types[i].host == host)
            return (onnx_type)i;
    return ONNX_UNDEFINED;
}

/* The number of the type that has the same low bits. */
static int64_t wrapped(uint64_t bits, const onnx_type_info *info) {
    if (info->bits == 64)
        return (int64_t)bits;
    uint64_t mask = ((uint64_t)1 << info->bits) - 1;
    return (int64_t)((bits - (uint64_t)info->low) & mask) + info->low;
}

static float float_with(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

onnx_number onnx_decode(onnx_type type, const void *data, int64_t index) {
    const onnx_type_info *info = &types[type];
    const uint8_t *first = (const uint8_t *)data + index * info->bits / 8;
    uint64_t bits = 0;
    onnx_number number;
    memcpy(&bits, first, (size_t)twi_ceil_div(info->bits, 8));
    switch (type) {
    case ONNX_FLOAT:
        return (onnx_number){.real = float_with((uint32_t)bits)};
    case ONNX_FLOAT16:
        return (onnx_number){.real = twi_front_from_f16((uint16_t)bits)};
    case ONNX_BFLOAT16:
        return (onnx_number){.real = float_with((uint32_t)bits << 16)};
    case ONNX_DOUBLE:
        memcpy(&number.real, &bits, sizeof bits);
        return number;
    case ONNX_BOOL:
        return (onnx_number){bits != 0};
    default:
        return (onnx_number){wrapped(bits >> (index * info->bits % 8), info)};
    }
}

static double rounded(double x, onnx_type type) {
    float single = (float)x;
    uint32_t bits;
    memcpy(&bits, &single, sizeof bits);
    if (type == ONNX_FLOAT16)
        return twi_front_from_f16(twi_front_to_f16(single));
    if (type == ONNX_BFLOAT16 && !isnan(x))
        return float_with((bits + 0x7fffu + (bits >> 16 & 1u)) & 0xffff0000u);
    return type == ONNX_DOUBLE ? x : single;
}

static uint64_t truncated(double x, onnx_type type) {
    if (type == ONNX_UINT64 && x >= 0x1p63)
        return x < 0x1p64 ? (uint64_t)x : UINT64_MAX;
    int64_t high = types[type].bits == 64 || type == ONNX_UINT32 ? INT64_MAX : INT32_MAX;
    if (isnan(x))
        return 0;
    return (uint64_t)(x >= (double)high ? high : x < -(double)high ? -high - 1 : (int64_t)x);
}

onnx_number onnx_convert(onnx_number number, onnx_type from, onnx_type to) {
    bool real = onnx_is_float(from);
    if (to == ONNX_BOOL)
        return (onnx_number){real ? number.real != 0 : number.integer != 0};
    if (!onnx_is_float(to))
        return (onnx_number){
            wrapped(real ? truncated(number.real, to) : (uint64_t)number.integer, &types[to])};
    double x = real                  ? number.real
               : from == ONNX_UINT64 ? (double)(uint64_t)number.integer
                                     : (double)number.integer;
    return (onnx_number){.real = rounded(x, to)};
}
