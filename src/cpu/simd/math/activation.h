/* Activations, and the error function. */
#ifndef TWI_CPU_SIMD_MATH_ACTIVATION_H
#define TWI_CPU_SIMD_MATH_ACTIVATION_H

#include "cpu/simd/math/exp.h"

VECTOR_INLINE vf relu_f(vf x) { return select_f(x <= 0.0f, ZEROS, x); }

VECTOR_INLINE vf sigmoid_f(vf x) {
    vf e = exp_of_minus_size(x);
    return select_f(signbit_f(x), e, ONES) / (1.0f + e);
}

VECTOR_INLINE vf softplus_f(vf x) { return relu_f(x) + log1p_in_range(exp_of_minus_size(x)); }
VECTOR_INLINE vf silu_f(vf x) { return x * sigmoid_f(x); }

/* The chance that a standard normal variable exceeds `size`, as a Gaussian times a smooth factor.
 */
VECTOR_INLINE vf normal_tail(vf size) {
    vf capped = lesser(splat_f(13.0f), size);
    vf t = 1.0f / (capped * 0.35f + 1.0f);
    vf high =
        horner(t, -0.022679156f, 0.15856564f, -0.25519487f, 0.14372611f, splat_f(-0.02909654f));
    vf factor = t * horner(t, 0.13962182f, 0.13985483f, 0.119882055f, 0.10532009f, high);
    return factor * select_f(size <= 13.0f, exp_in_range(capped * capped * -0.5f, 0.0f), ZEROS);
}

VECTOR_INLINE vf erf_f(vf x) {
    vf series =
        horner(x * x, 1.1283791f, -0.3761198f, 0.11274054f, -0.026367791f, splat_f(0.004164776f));
    vf outer = 1.0f - 2.0f * normal_tail(abs_f(x) * 1.4142135623730951f);
    return select_f(abs_f(x) >= 0.75f, times_sign_of(outer, x), x * series);
}

VECTOR_INLINE vf gelu_f(vf x) {
    vf tail = normal_tail(abs_f(x));
    return x * select_f(signbit_f(x), tail, 1.0f - tail);
}

/* (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel for negative u. */
VECTOR_INLINE vf gelu_tanh_f(vf x) {
    const double slope = 1.5957691216057308; /* 2 sqrt(2 / pi) */
    return x * sigmoid_f(x * (x * x * (float)(0.044715 * slope) + (float)slope));
}

#endif
