// Activations, and the error function.

// As signed integers, the bits from -0 to -infinity are the lowest of all, below every NaN.
fn relu_f(x: F) -> F {
    return select(x, F(0.0), bitcast<I>(x) <= I(-0x00800000));
}

fn sigmoid_f(x: F) -> F {
    let e = exp_of_minus_size(x);
    return select(F(1.0), e, signbit_f(x)) / (1.0 + e);
}

fn softplus_f(x: F) -> F {
    return relu_f(x) + log1p_in_range(exp_of_minus_size(x));
}

fn silu_f(x: F) -> F {
    return x * sigmoid_f(x);
}

// The chance that a standard normal variable exceeds `size`, as a Gaussian times a smooth factor.
fn normal_tail(size: F) -> F {
    let t = 1.0 / fma(size, F(0.35), F(1.0));
    let high = horner(t, vec4f(-0.022679156, 0.15856564, -0.25519487, 0.14372611), F(-0.02909654));
    let factor = t * horner(t, vec4f(0.13962182, 0.13985483, 0.119882055, 0.10532009), high);
    return select(factor * exp2(size * size * (-0.5 * LOG2_OF_E)), F(0.0), size > F(13.0));
}

fn erf_f(x: F) -> F {
    let series = horner(x * x, vec4f(1.1283791, -0.3761198, 0.11274054, -0.026367791),
                        F(0.004164776));
    let far = 1.0 - 2.0 * normal_tail(abs(x) * sqrt(2.0));
    // From 0.75 to infinity. A NaN goes through the series.
    let is_far = bits_within(magnitude_bits(x), 0x3f400000u, INFINITY_BITS);
    return select(x * series, times_sign_of(far, x), is_far);
}

fn gelu_f(x: F) -> F {
    let tail = normal_tail(abs(x));
    return x * select(1.0 - tail, tail, signbit_f(x));
}

// (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel for negative u.
fn gelu_tanh_f(x: F) -> F {
    // 2 sqrt(2 / pi)
    let slope = 1.5957691216057308;
    return x * sigmoid_f(x * fma(x * x, F(0.044715 * slope), F(slope)));
}
