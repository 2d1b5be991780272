/* The moments family: what a norm needs to know of each row of floats, from one pass over it.
 * Ordinary ops take two, as the mean must be known before the squares are summed. Here each block
 * of a row has its own mean, and blocks are merged by the formula of Chan, Golub and LeVeque. */
#ifndef TWI_KERNELS_MOMENTS_MOMENTS_H
#define TWI_KERNELS_MOMENTS_MOMENTS_H

#include "ops/ops.h"
#include "plan/family.h"

enum { TWI_MOMENTS_ROW, TWI_MOMENTS_ELEMENT }; /* its dimensions */

static inline twi_attributes twi_moments_attributes(double eps) {
    return (twi_attributes){.real = {eps}};
}

static inline double twi_moments_eps(const twi_attributes *attributes) {
    return attributes->real[0];
}

tnw_tensor *twi_unfused_moments(const tnw_tensor *node, tnw_tensor *const *inputs);

extern const struct twi_gpu_family twi_moments_gpu;
extern const struct twi_cpu_family twi_moments_cpu;

#endif
