// Exponentials, logarithms and hyperbolic functions.

const LOG2_OF_E = 1.4426950408889634;
const LOG_OF_2 = 0.6931471805599453;

// e^x * 2^shift, where that is a normal number. The built-in exp2 is tight only near zero.
fn exp_in_range(x: F, shift: f32) -> F {
    let n = round(x * LOG2_OF_E);
    // log(2) in two parts, the first so short that its product with n is exact.
    let rest = fma(n, F(-0x1.7f7d1cp-20), as_rounded(fma(n, F(-0x1.62e4p-1), x)));
    // Adding 1.5 * 2^23 leaves an integer in the low bits.
    let exponent = bitcast<U>(n + (0x1.8p23 + shift)) << U(23u);
    return bitcast<F>(bitcast<U>(exp2(rest * LOG2_OF_E)) + exponent);
}

fn exp_f(x: F) -> F {
    let finite = select(exp_in_range(x, 0.0), F(0.0), x < F(-87.33654));
    return keep_nan(x, select(finite, infinite_lanes(), x > F(88.72283)));
}

// e^-|x|, which cannot overflow.
fn exp_of_minus_size(x: F) -> F {
    return keep_nan(x, select(exp_in_range(-abs(x), 0.0), F(0.0), abs(x) > F(87.33654)));
}

fn expm1_f(x: F) -> F {
    let high = fma(x, F(0.0013872194), F(0.0083668735));
    let near_zero = x * horner(x, vec4f(1.0, 0.49999997, 0.16666542, 0.041667428), high);
    return select(exp_f(x) - 1.0, near_zero, abs(x) < F(0.35));
}

// The k in x = 2^k m, with m between sqrt(1/2) and sqrt(2).
fn log_exponent(x: F) -> I {
    return (bitcast<I>(x) - I(0x3f3504f3)) >> U(23u);
}

// The m - 1 that goes with it, exactly.
fn log_offset(x: F, k: I) -> F {
    return as_rounded(bitcast<F>(bitcast<U>(x) - (bitcast<U>(k) << U(23u))) - 1.0);
}

// log(1 + f), for the f that log_offset gives.
fn log_near_one(f: F) -> F {
    let high = horner(f, vec4f(0.19962054, -0.16569693, 0.14917445, -0.14312837), F(0.087425716));
    return f * horner(f, vec4f(1.0, -0.4999999, 0.3333395, -0.25001794), high);
}

// `value` where x is positive and normal, and elsewhere what any logarithm of x is.
fn finish_log(x: F, value: F) -> F {
    let beyond = select(nan_lanes(), x, is_positive_infinity(x));
    let edge = select(beyond, neg_f(infinite_lanes()), is_zero_or_subnormal(x));
    return select(edge, value, is_positive_normal(x));
}

// The logarithm in the base in which those of 2 and e are as given.
fn log_in_base(x: F, of_two: f32, of_e: f32) -> F {
    let k = log_exponent(x);
    return finish_log(x, fma(F(k), F(of_two), log_near_one(log_offset(x, k)) * of_e));
}

fn log_f(x: F) -> F {
    return log_in_base(x, LOG_OF_2, 1.0);
}

fn log2_f(x: F) -> F {
    return log_in_base(x, 1.0, LOG2_OF_E);
}

fn log10_f(x: F) -> F {
    return log_in_base(x, 0.3010299956639812, 0.4342944819032518);
}

// log(1 + x), where 1 + x is positive and finite. Near zero, x is the offset before rounding.
fn log1p_in_range(x: F) -> F {
    let k = log_exponent(1.0 + x);
    let near = log_near_one(select(log_offset(1.0 + x, k), x, k == I(0)));
    return select(fma(F(k), F(LOG_OF_2), near), near, k == I(0));
}

fn log1p_f(x: F) -> F {
    return finish_log(1.0 + x, log1p_in_range(x));
}

fn logaddexp_f(a: F, b: F) -> F {
    // Equal infinities have no difference.
    let gap = select(a - b, F(0.0), bitcast<U>(a) == bitcast<U>(b));
    return maximum_f(a, b) + log1p_in_range(exp_of_minus_size(gap));
}

// e^|x| / 2, which stays finite a little longer than e^|x|.
fn half_exp_of_size(x: F) -> F {
    return keep_nan(x, select(exp_in_range(abs(x), -1.0), infinite_lanes(), abs(x) > F(89.415985)));
}

fn sinh_f(x: F) -> F {
    let rising = half_exp_of_size(x);
    let series = horner(x * x, vec4f(1.0, 0.16666667, 0.0083333105, 0.00019842896),
                        F(2.7822132e-6));
    return select(times_sign_of(rising - 0.25 / rising, x), x * series, abs(x) < F(1.0));
}

fn cosh_f(x: F) -> F {
    let rising = half_exp_of_size(x);
    return rising + 0.25 / rising;
}

fn tanh_f(x: F) -> F {
    let series = horner(x * x, vec4f(1.0, -0.33333144, 0.13325873, -0.05304514), F(0.017240822));
    // The error of exp2 grows with its argument, but counts for ever less in the result.
    let far = 1.0 - 2.0 / (exp2(min(abs(x), F(10.0)) * (2.0 * LOG2_OF_E)) + 1.0);
    // From 0.5 to infinity. A NaN goes through the series.
    let is_far = bits_within(magnitude_bits(x), 0x3f000000u, INFINITY_BITS);
    return select(x * series, times_sign_of(far, x), is_far);
}

// log(1 + excess); but log(2 size) where size is so large that `excess` might have overflowed.
fn inverse_hyperbolic(size: F, excess: F) -> F {
    let huge = size > F(0x1p30);
    return log1p_f(select(excess, size, huge)) + select(F(0.0), F(LOG_OF_2), huge);
}

fn asinh_f(x: F) -> F {
    let size = abs_f(x);
    let excess = size + x * x / (1.0 + sqrt(fma(x, x, F(1.0))));
    return copysign_f(inverse_hyperbolic(size, excess), x);
}

// A compiler may make -0 of 1 - 1, if the first comes from a bool.
fn acosh_f(x: F) -> F {
    let t = bitcast<F>(magnitude_bits(as_rounded(x - 1.0)));
    return select(inverse_hyperbolic(x, t + sqrt_f(t * (x + 1.0))), nan_lanes(), x < F(1.0));
}

fn atanh_f(x: F) -> F {
    let size = abs_f(x);
    let inside = copysign_f(0.5 * log1p_f(2.0 * size / (1.0 - size)), x);
    return select(inside, nan_lanes(), size > F(1.0));
}
