/* The families that sum up each long row of floats in one pass, where ordinary ops take two.
 *
 *   moments      what a norm needs; see twi_moment
 *   argmax       the first position of the greatest element, or of the least
 *   softmax_sum  the greatest element, and the sum of the exponentials relative to that
 *
 * The CPU runs only the first. */
#ifndef TWI_KERNELS_SUMMARY_SUMMARY_H
#define TWI_KERNELS_SUMMARY_SUMMARY_H

#include "ops/ops.h"
#include "plan/family.h"

enum { TWI_SUMMARY_ROW, TWI_SUMMARY_ELEMENT }; /* their dimensions */

static inline twi_attributes twi_moments_attributes(double eps) {
    return (twi_attributes){.real = {eps}};
}

static inline double twi_moments_eps(const twi_attributes *attributes) {
    return attributes->real[0];
}

static inline twi_attributes twi_argmax_attributes(bool finds_least) {
    return (twi_attributes){.integer = {finds_least}};
}

static inline bool twi_finds_least(const twi_attributes *attributes) {
    return attributes->integer[0];
}

tnw_tensor *twi_unfused_moments(const tnw_tensor *node, tnw_tensor *const *inputs);
tnw_tensor *twi_unfused_softmax_sum(const tnw_tensor *node, tnw_tensor *const *inputs);

extern const struct twi_gpu_family twi_summary_gpu;
extern const struct twi_cpu_family twi_moments_cpu;

#endif
