/* The dtype table, and conversions between host values. */
#ifndef TWI_GRAPH_DTYPE_H
#define TWI_GRAPH_DTYPE_H

#include <tenweft/core.h>

typedef struct twi_dtype_info {
    const char *name;
    tnw_dtype dtype;
    tnw_dtype on_device; /* differs for host-only dtypes */
    tnw_dtype computed;  /* how kernels hold a value: f32, i32, u32 or bool */
    /* The unit of host data: one element, or a GGUF block. */
    int block_elements, block_bytes;
    /* The unit of device memory, a multiple of 16 bytes. */
    int group_elements, group_bytes;
    int gguf_type; /* -1 if GGUF has none */
} twi_dtype_info;

/* Both give NULL if there is no such dtype. */
const twi_dtype_info *twi_dtype(tnw_dtype dtype);
const twi_dtype_info *twi_dtype_from_gguf(uint32_t gguf_type);

static inline bool twi_is_quantized(tnw_dtype dtype) { return dtype >= TNW_Q4_0; }
static inline bool twi_is_half(tnw_dtype dtype) { return dtype == TNW_F16 || dtype == TNW_BF16; }
static inline tnw_dtype twi_computed(tnw_dtype dtype) { return twi_dtype(dtype)->computed; }
static inline bool twi_is_float(tnw_dtype dtype) { return twi_computed(dtype) == TNW_F32; }
static inline bool twi_is_integer(tnw_dtype dtype) {
    return !twi_is_float(dtype) && dtype != TNW_BOOL;
}

/* Whether an op can give this dtype: neither host-only nor a block format. */
static inline bool twi_is_plain(tnw_dtype dtype) { return dtype >= TNW_F32 && dtype <= TNW_BOOL; }

int64_t twi_device_bytes(tnw_dtype dtype, int64_t count);

/* The elements that so many bytes of device memory have room for. */
static inline int64_t twi_elements_in(tnw_dtype dtype, int64_t bytes) {
    return bytes / twi_dtype(dtype)->group_bytes * twi_dtype(dtype)->group_elements;
}

float twi_f16_to_float(uint16_t bits);
uint16_t twi_float_to_f16(float value);
float twi_bf16_to_float(uint16_t bits);
uint16_t twi_float_to_bf16(float value);

#endif
