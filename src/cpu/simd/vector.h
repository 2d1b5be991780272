/* Vectors of 32-bit lanes, as wide as this copy's instruction set.
 *
 * A cast between the types keeps the bits. A comparison gives a mask: a vi of -1 and 0. */
#ifndef TWI_CPU_SIMD_VECTOR_H
#define TWI_CPU_SIMD_VECTOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifndef TWI_ISA
#define TWI_ISA baseline
#endif
#ifndef TWI_VECTOR_BYTES
#define TWI_VECTOR_BYTES 16
#endif

#define LANES (TWI_VECTOR_BYTES / 4)
#define VECTOR_INLINE static inline __attribute__((always_inline))

typedef float vf __attribute__((vector_size(TWI_VECTOR_BYTES)));
typedef int32_t vi __attribute__((vector_size(TWI_VECTOR_BYTES)));
typedef uint32_t vu __attribute__((vector_size(TWI_VECTOR_BYTES)));

VECTOR_INLINE vf load_f(const void *from) {
    vf x;
    memcpy(&x, from, sizeof x);
    return x;
}

VECTOR_INLINE vi load_i(const void *from) { return (vi)load_f(from); }
VECTOR_INLINE vu load_u(const void *from) { return (vu)load_f(from); }

VECTOR_INLINE void store_f(void *to, vf x) { memcpy(to, &x, sizeof x); }
VECTOR_INLINE void store_i(void *to, vi x) { memcpy(to, &x, sizeof x); }
VECTOR_INLINE void store_u(void *to, vu x) { memcpy(to, &x, sizeof x); }

/* Taking zero away keeps -0, so it compiles to nothing; adding zero would not. */
VECTOR_INLINE vf splat_f(float x) { return x - (vf){0}; }
VECTOR_INLINE vi splat_i(int32_t x) { return x - (vi){0}; }
VECTOR_INLINE vu splat_u(uint32_t x) { return x - (vu){0}; }

VECTOR_INLINE vi select_i(vi mask, vi yes, vi no) { return (mask & yes) | (~mask & no); }
VECTOR_INLINE vu select_u(vi mask, vu yes, vu no) { return (vu)select_i(mask, (vi)yes, (vi)no); }
VECTOR_INLINE vf select_f(vi mask, vf yes, vf no) { return (vf)select_i(mask, (vi)yes, (vi)no); }

VECTOR_INLINE vf to_float(vi x) { return __builtin_convertvector(x, vf); }

/* Truncates. Every lane must fit. */
VECTOR_INLINE vi to_int(vf x) { return __builtin_convertvector(x, vi); }

#endif
