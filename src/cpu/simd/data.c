/* Moves values between buffers and tiles, and between dtypes. */
#include "cpu/simd.h"
#include "cpu/simd/blocks.h"
#include "cpu/simd/convert.h"
#include "cpu/simd/fold.h"
#include "cpu/simd/math/threefry.h"

enum { VALUE_BYTES = sizeof(uint32_t) };

/* Converts LANES elements. */
typedef void (*converter)(void *out, const void *in);

/* Touches exactly `count` elements: a last, partial vector goes through copies. */
VECTOR_INLINE void convert_all(char *out, size_t out_size, const char *in, size_t in_size,
                               size_t count, converter convert) {
    size_t whole = count - count % LANES;
    for (size_t i = 0; i < whole; i += LANES)
        convert(out + i * out_size, in + i * in_size);
    if (whole == count)
        return;
    vu last_in = {0}, last_out = {0};
    memcpy(&last_in, in + whole * in_size, (count - whole) * in_size);
    convert(&last_out, &last_in);
    memcpy(out + whole * out_size, &last_out, (count - whole) * out_size);
}

// clang-format off
#define CONVERTER(name, store, value) \
    static inline void name(void *out, const void *in) { store(out, value); }

CONVERTER(widen_f16, store_f, unpack_f16(load_lane_halves(in)))
CONVERTER(widen_bf16, store_f, unpack_bf16(load_lane_halves(in)))
CONVERTER(widen_u8, store_u, load_lane_bytes(in))
CONVERTER(widen_bool, store_i, (load_lane_bytes(in) != 0) & 1)
CONVERTER(narrow_f16, store_lane_halves, pack_f16(load_f(in)))
CONVERTER(narrow_bf16, store_lane_halves, pack_bf16(load_f(in)))
CONVERTER(narrow_byte, store_lane_bytes, load_u(in))

CONVERTER(float_to_f16, store_f, unpack_f16(pack_f16(load_f(in))))
CONVERTER(float_to_bf16, store_f, unpack_bf16(pack_bf16(load_f(in))))
CONVERTER(float_to_i32, store_i, saturate_to_i32(load_f(in)))
CONVERTER(float_to_u32, store_u, saturate_to_u32(load_f(in)))
CONVERTER(float_to_u8, store_i, to_int(clamp(load_f(in), 0.0f, 255.0f)))
CONVERTER(float_to_bool, store_i, (load_f(in) != 0.0f) & 1)
CONVERTER(signed_to_float, store_f, to_float(load_i(in)))
CONVERTER(unsigned_to_float, store_f, __builtin_convertvector(load_u(in), vf))
CONVERTER(integer_to_u8, store_u, load_u(in) & 255u)
CONVERTER(integer_to_bool, store_i, (load_u(in) != 0) & 1)
// clang-format on

VECTOR_INLINE void convert_padded(char *out, const char *in, size_t count, converter convert) {
    for (size_t i = 0; i < count; i += LANES)
        convert(out + i * VALUE_BYTES, in + i * VALUE_BYTES);
}

static void copy_values(void *out, const void *in, size_t count) {
    if (out != in)
        memmove(out, in, count * VALUE_BYTES);
}

static void cast_floats(void *out, const void *in, tnw_dtype to, size_t count) {
    if (to == TNW_F16)
        convert_padded(out, in, count, float_to_f16);
    else if (to == TNW_BF16)
        convert_padded(out, in, count, float_to_bf16);
    else if (to == TNW_I32)
        convert_padded(out, in, count, float_to_i32);
    else if (to == TNW_U32)
        convert_padded(out, in, count, float_to_u32);
    else if (to == TNW_U8)
        convert_padded(out, in, count, float_to_u8);
    else if (to == TNW_BOOL)
        convert_padded(out, in, count, float_to_bool);
    else
        copy_values(out, in, count);
}

static void cast(void *out, const void *in, twi_lane_type from, tnw_dtype to, size_t count) {
    count = (count + TWI_LANE_PAD - 1) / TWI_LANE_PAD * TWI_LANE_PAD;
    if (from == TWI_LANE_F32) {
        cast_floats(out, in, to, count);
    } else if (to == TNW_F32 || twi_is_half(to)) {
        if (from == TWI_LANE_U32)
            convert_padded(out, in, count, unsigned_to_float);
        else
            convert_padded(out, in, count, signed_to_float);
        cast_floats(out, out, to, count);
    } else if (to == TNW_U8) {
        convert_padded(out, in, count, integer_to_u8);
    } else if (to == TNW_BOOL) {
        convert_padded(out, in, count, integer_to_bool);
    } else {
        copy_values(out, in, count);
    }
}

static void widen(void *out, const void *buffer, tnw_dtype dtype, int64_t first, size_t count) {
    const char *bytes = buffer;
    if (twi_is_quantized(dtype))
        TWI_SIMD(dequantize)(out, buffer, dtype, first, count);
    else if (dtype == TNW_F16)
        convert_all(out, VALUE_BYTES, bytes + 2 * first, 2, count, widen_f16);
    else if (dtype == TNW_BF16)
        convert_all(out, VALUE_BYTES, bytes + 2 * first, 2, count, widen_bf16);
    else if (dtype == TNW_U8)
        convert_all(out, VALUE_BYTES, bytes + first, 1, count, widen_u8);
    else if (dtype == TNW_BOOL)
        convert_all(out, VALUE_BYTES, bytes + first, 1, count, widen_bool);
    else
        copy_values(out, bytes + VALUE_BYTES * first, count);
}

static void narrow(void *buffer, tnw_dtype dtype, int64_t first, const void *values, size_t count) {
    char *bytes = buffer;
    if (dtype == TNW_F16)
        convert_all(bytes + 2 * first, 2, values, VALUE_BYTES, count, narrow_f16);
    else if (dtype == TNW_BF16)
        convert_all(bytes + 2 * first, 2, values, VALUE_BYTES, count, narrow_bf16);
    else if (dtype == TNW_U8 || dtype == TNW_BOOL)
        convert_all(bytes + first, 1, values, VALUE_BYTES, count, narrow_byte);
    else
        copy_values(bytes + VALUE_BYTES * first, values, count);
}

static void fill(void *out, uint32_t bits, size_t count) {
    if (count < LANES) {
        for (size_t i = 0; i < count; i++)
            memcpy((char *)out + i * VALUE_BYTES, &bits, VALUE_BYTES);
        return;
    }
    _Pragma("GCC unroll 2") for (size_t i = 0; i < count - LANES; i += LANES) {
        store_u((char *)out + i * VALUE_BYTES, splat_u(bits));
    }
    store_u((char *)out + (count - LANES) * VALUE_BYTES, splat_u(bits));
}

const twi_simd_data TWI_SIMD(data) = {.cast = cast,
                                      .widen = widen,
                                      .narrow = narrow,
                                      .copy = TWI_SIMD(copy_lines),
                                      .copy_lattice = TWI_SIMD(copy_lattice),
                                      .transpose = TWI_SIMD(transpose_lines),
                                      .fill = fill,
                                      .fold = fold,
                                      .fold_taps = TWI_SIMD(fold_taps),
                                      .threefry = threefry};
