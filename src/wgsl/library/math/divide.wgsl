// Division, remainders and roots of f32.

// (1 + 2^-12)^2 loses its last bit unless the product is kept whole.
fn fma_is_fused() -> bool {
    let x = bitcast<f32>(0x3f800800u | P.zero);
    return fma(x, x, -0x1.002p0) != 0.0;
}

// A GPU's quotients and roots are a few units off, so 6 / 3 need not be 2. One Newton step mends
// that if its residual is exact. Drivers without a fused fma run on processors, which need no step.
fn newton_result(first: F, second: F) -> F {
    let usable = bits_within(magnitude_bits(second), 1u, INFINITY_BITS - 1u);
    return select(first, second, usable & L(fma_is_fused()));
}

fn div_f(a: F, b: F) -> F {
    // Hardware multiplies by the reciprocal, which flushes to zero for divisors above 2^126.
    let scale = select(F(1.0), F(0.25), abs(b) > F(0x1p126));
    let top = a * scale;
    let bottom = b * scale;
    let first = as_rounded(top / bottom);
    return newton_result(first, fma(fma(-first, bottom, top), 1.0 / bottom, first));
}

fn reciprocal_f(x: F) -> F {
    return div_f(F(1.0), x);
}

fn sqrt_f(x: F) -> F {
    let first = as_rounded(sqrt(x));
    let root = newton_result(first, fma(fma(-first, first, x), 0.5 * inverseSqrt(x), first));
    let edge = select(nan_lanes(), x, is_zero_or_subnormal(x) | is_positive_infinity(x));
    return select(edge, root, is_positive_normal(x));
}

fn rsqrt_f(x: F) -> F {
    let beyond = select(nan_lanes(), F(0.0), is_positive_infinity(x));
    let edge = select(beyond, times_sign_of(infinite_lanes(), x), is_zero_or_subnormal(x));
    return select(edge, inverseSqrt(x), is_positive_normal(x));
}

fn hypot_f(a: F, b: F) -> F {
    // Powers of two keep the squares in range.
    let larger = max(abs(a), abs(b));
    let shift = select(select(I(0), I(80), larger < F(0x1p-40)), I(-80), larger > F(0x1p40));
    let scale = bitcast<F>((I(127) + shift) << U(23u));
    let x = as_rounded(a * scale);
    let y = as_rounded(b * scale);
    let size = sqrt_f(fma(x, x, y * y)) * bitcast<F>((I(127) - shift) << U(23u));
    return select(size, infinite_lanes(), isinf_f(a) | isinf_f(b));
}

fn significand_of(x: F) -> U {
    return (bitcast<U>(x) & U(0x007fffffu)) | U(LEAST_NORMAL_BITS);
}

fn biased_exponent_of(x: F) -> U {
    return magnitude_bits(x) >> U(23u);
}

// A number below 2^29 that equals a * b modulo m, for a, b < m < 2^24. The float quotient is less
// than 16 off, so the wrapping difference is the true one.
fn product_modulo(a: U, b: U, m: U) -> U {
    return a * b - U(F(a) * F(b) / F(m)) * m + 16u * m;
}

// From 2^k modulo m, gives 2^(2k + the low bit of `bit`) modulo m.
fn double_exponent_modulo(power: U, bit: U, m: U) -> U {
    return (product_modulo(power, power, m) << (bit & U(1u))) % m;
}

// |a| modulo |b| exactly, in units of b's last place, for |a| >= |b|.
fn remainder_in_ulps(a: F, b: F) -> U {
    let m = significand_of(b);
    let gap = biased_exponent_of(a) - biased_exponent_of(b);
    var power = (U(1u) << ((gap >> U(3u)) & U(31u))) % m;
    power = double_exponent_modulo(power, gap >> U(2u), m);
    power = double_exponent_modulo(power, gap >> U(1u), m);
    power = double_exponent_modulo(power, gap, m);
    return product_modulo(power, significand_of(a) % m, m) % m;
}

fn remainder_f(a: F, b: F) -> F {
    let opposed = signbit_f(a) != signbit_f(b);
    let rest = remainder_in_ulps(a, b);
    let ulps = select(rest, significand_of(b) - rest, opposed);
    let reduced = times_power_of_two(F(ulps), I(biased_exponent_of(b)) - 150);
    let unreduced = select(a, a + b, opposed & !is_zero_or_subnormal(a));
    let size = select(select(reduced, F(0.0), rest == U(0u)), unreduced,
                      magnitude_bits(a) < magnitude_bits(b));
    let no_answer = !isfinite_f(a) | isnan_f(b) | is_zero_or_subnormal(b);
    return select(copysign_f(size, b), nan_lanes(), no_answer);
}

// Taking the exact remainder off first keeps 1 // 0.1 at 9, though 1 / 0.1 rounds to 10.
fn floor_divide_f(a: F, b: F) -> F {
    let ratio = div_f(a, b);
    let rest = remainder_in_ulps(a, b);
    let below_one = magnitude_bits(a) < magnitude_bits(b);
    let whole = select(round_f(abs_f(ratio) - F(rest) / F(significand_of(b))), F(0.0), below_one);
    let inexact = select(rest != U(0u), !is_zero_or_subnormal(a), below_one);
    let size = whole + F(inexact & (signbit_f(a) != signbit_f(b)));
    let floored = times_sign_of(copysign_f(size, a), b);
    let defined = select(nan_lanes(), floored, isfinite_f(a) & !isnan_f(b));
    return select(defined, a * times_sign_of(infinite_lanes(), b), is_zero_or_subnormal(b));
}
