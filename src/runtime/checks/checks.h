/* What a GPU has to get right before kernels rely on it: its own conversions of f16, and its matrix
 * units. Each is checked once, with ordinary ops on a twin of the back end. */
#ifndef TWI_RUNTIME_CHECKS_CHECKS_H
#define TWI_RUNTIME_CHECKS_CHECKS_H

#include "runtime/runtime.h"

/* ---- checks.c ---- */

/* Makes the checks that a browser cannot leave until later. Elsewhere it only calls `done`. */
void twi_check_on_opening(tnw_context *ctx, twi_done done);

/* ---- probes.c ---- */

enum { TWI_MOST_PROBES = 3, TWI_PROBE_ELEMENTS = 2048 };

/* A result in f16 or f32, and the values that it must have. */
typedef struct twi_probe {
    tnw_tensor *result;
    bool loses_zeros_sign;
    float want[TWI_PROBE_ELEMENTS];
    union {
        float f32[TWI_PROBE_ELEMENTS];
        uint16_t f16[TWI_PROBE_ELEMENTS];
    } data; /* first room for its inputs, and then what was read */
} twi_probe;

/* Both fill zeroed probes, and give their number. Each of the second's is one product. */
int twi_probe_conversions(tnw_context *ctx, twi_probe probes[TWI_MOST_PROBES]);
int twi_probe_units(tnw_context *ctx, twi_probe probes[TWI_MOST_PROBES]);

bool twi_probe_holds(const twi_probe *probe);

#endif
