// The bits of f32: tests, signs, comparisons and rounding.
//
// A driver may assume that no value is NaN, so throughout the maths library a NaN is found by its
// bits. Only + - * / are trusted to pass one on. Subnormals may count as zero.

const SIGN_BIT = 0x80000000u;
const INFINITY_BITS = 0x7f800000u;
const LEAST_NORMAL_BITS = 0x00800000u;

// WGSL refuses infinity and NaN as constants.
fn infinite_lanes() -> F {
    return bitcast<F>(U(INFINITY_BITS | P.zero));
}

fn nan_lanes() -> F {
    return bitcast<F>(U(0x7fc00000u | P.zero));
}

// x, in a form that the driver cannot reassociate with what comes next.
fn as_rounded(x: F) -> F {
    return bitcast<F>(bitcast<U>(x) ^ U(P.zero));
}

fn magnitude_bits(x: F) -> U {
    return bitcast<U>(x) & U(~SIGN_BIT);
}

// x, negated where `source` has its sign bit set.
fn times_sign_of(x: F, source: F) -> F {
    return bitcast<F>(bitcast<U>(x) ^ (bitcast<U>(source) & U(SIGN_BIT)));
}

// Whether low <= bits <= high, in one comparison.
fn bits_within(bits: U, low: u32, high: u32) -> L {
    return (bits - U(low)) <= U(high - low);
}

fn is_zero_or_subnormal(x: F) -> L {
    return magnitude_bits(x) < U(LEAST_NORMAL_BITS);
}

fn is_positive_normal(x: F) -> L {
    return bits_within(bitcast<U>(x), LEAST_NORMAL_BITS, INFINITY_BITS - 1u);
}

fn is_positive_infinity(x: F) -> L {
    return bitcast<U>(x) == U(INFINITY_BITS);
}

fn either_is_nan(a: F, b: F) -> L {
    return max(magnitude_bits(a), magnitude_bits(b)) > U(INFINITY_BITS);
}

// x where it is NaN, else y.
fn keep_nan(x: F, y: F) -> F {
    return select(y, x, isnan_f(x));
}

// x * 2^n for a normal x > 0, overflowing to infinity and underflowing to zero.
fn times_power_of_two(x: F, n: I) -> F {
    let exponent = (bitcast<I>(x) >> U(23u)) + n;
    let scaled = bitcast<F>(bitcast<U>(x) + (bitcast<U>(n) << U(23u)));
    return select(select(scaled, F(0.0), exponent <= I(0)), infinite_lanes(), exponent >= I(255));
}

// c[0] + c[1] x + c[2] x^2 + c[3] x^3 + rest x^4. Unless a comment says otherwise, coefficients
// are minimax fits of the relative error on the interval that the caller uses.
fn horner(x: F, c: vec4f, rest: F) -> F {
    return fma(fma(fma(fma(rest, x, F(c.w)), x, F(c.z)), x, F(c.y)), x, F(c.x));
}

fn isnan_f(x: F) -> L {
    return magnitude_bits(x) > U(INFINITY_BITS);
}

fn isinf_f(x: F) -> L {
    return magnitude_bits(x) == U(INFINITY_BITS);
}

fn isfinite_f(x: F) -> L {
    return magnitude_bits(x) < U(INFINITY_BITS);
}

fn signbit_f(x: F) -> L {
    return bitcast<I>(x) < I(0);
}

fn neg_f(x: F) -> F {
    return bitcast<F>(bitcast<U>(x) ^ U(SIGN_BIT));
}

fn abs_f(x: F) -> F {
    return bitcast<F>(magnitude_bits(x));
}

fn copysign_f(a: F, b: F) -> F {
    return times_sign_of(abs_f(a), b);
}

fn sign_f(x: F) -> F {
    return keep_nan(x, select(times_sign_of(F(1.0), x), F(0.0), magnitude_bits(x) == U(0u)));
}

// An integer that orders as x does, with both zeros at 0.
fn ordinal_of(x: F) -> I {
    let size = bitcast<I>(magnitude_bits(x));
    return select(size, -size, signbit_f(x));
}

fn nextafter_f(a: F, b: F) -> F {
    let here = ordinal_of(a);
    let there = ordinal_of(b);
    let next = here + select(I(-1), I(1), there > here);
    let moved = times_sign_of(bitcast<F>(abs(next)), select(a, b, here == I(0)));
    return select(select(moved, b, here == there), nan_lanes(), either_is_nan(a, b));
}

fn equal_f(a: F, b: F) -> L {
    return (a == b) & !either_is_nan(a, b);
}

fn not_equal_f(a: F, b: F) -> L {
    return !equal_f(a, b);
}

fn less_f(a: F, b: F) -> L {
    return (a < b) & !either_is_nan(a, b);
}

fn less_equal_f(a: F, b: F) -> L {
    return (a <= b) & !either_is_nan(a, b);
}

fn greater_f(a: F, b: F) -> L {
    return less_f(b, a);
}

fn greater_equal_f(a: F, b: F) -> L {
    return less_equal_f(b, a);
}

fn minimum_f(a: F, b: F) -> F {
    return select(min(a, b), nan_lanes(), either_is_nan(a, b));
}

fn maximum_f(a: F, b: F) -> F {
    return select(max(a, b), nan_lanes(), either_is_nan(a, b));
}

// The built-in roundings may lose the sign of zero. From 2^23 on, x is whole, infinite or NaN.
fn finish_rounding(x: F, whole: F) -> F {
    return select(x, copysign_f(whole, x), magnitude_bits(x) < U(0x4b000000u));
}

fn floor_f(x: F) -> F {
    return finish_rounding(x, floor(x));
}

fn ceil_f(x: F) -> F {
    return finish_rounding(x, ceil(x));
}

fn trunc_f(x: F) -> F {
    return finish_rounding(x, trunc(x));
}

fn round_f(x: F) -> F {
    return finish_rounding(x, round(x));
}
