// Trigonometric functions and their inverses. The built-in ones are loose, and hold only near zero.
//
// A reduced angle is the pair (r, n) in x = r + n pi/2, with |r| about pi/4 at most.

const QUARTER_TURN = 1.5707963267948966;

// Cody and Waite: pi/2 in four parts. For x below 8192, n times any of the first three is exact.
fn reduce_moderate_angle(x: F) -> array<F, 2> {
    let n = round(x * (1.0 / QUARTER_TURN));
    var r = as_rounded(fma(n, F(-0x1.92p0), x));
    r = as_rounded(fma(n, F(-0x1.fb4p-12), r));
    r = as_rounded(fma(n, F(-0x1.444p-24), r));
    return array<F, 2>(fma(n, F(-0x1.68c234p-39), r), n);
}

// Word i of 2/pi, whose word 0 lies before the point.
fn two_over_pi_word(i: U) -> U {
    let odd = L(i & U(1u));
    let upper = L(i & U(2u));
    let first = select(select(U(0x00000000u), U(0xa2f9836eu), odd),
                       select(U(0x4e441529u), U(0xfc2757d1u), odd), upper);
    let second = select(select(U(0xf534ddc0u), U(0xdb629599u), odd),
                        select(U(0x3c439041u), U(0xfe5163abu), odd), upper);
    return select(first, second, L(i & U(4u)));
}

// The 32 bits of 2/pi from bit `start` on.
fn two_over_pi_bits(start: U) -> U {
    let word = start >> U(5u);
    let shift = start & U(31u);
    let following = (two_over_pi_word(word + 1u) >> U(1u)) >> (U(31u) - shift);
    return (two_over_pi_word(word) << shift) | following;
}

// The high word of a * b, for a below 2^24.
fn high_word_of_product(a: U, b: U) -> U {
    let a0 = a & U(0xffffu);
    let a1 = a >> U(16u);
    let b0 = b & U(0xffffu);
    let b1 = b >> U(16u);
    let middle = a0 * b1 + ((a0 * b0) >> U(16u));
    return a1 * b1 + (middle >> U(16u)) + (((middle & U(0xffffu)) + a1 * b0) >> U(16u));
}

// Payne and Hanek: x * 2/pi modulo 4, with 62 bits after the point. The bits of 2/pi before
// `start` add only whole turns.
fn reduce_large_angle(x: F) -> array<F, 2> {
    let m = significand_of(x);
    let start = biased_exponent_of(x) - 120u;
    let middle = two_over_pi_bits(start + 32u);
    let partial = high_word_of_product(m, two_over_pi_bits(start + 64u));
    let low = m * middle + partial;
    let high = m * two_over_pi_bits(start) + high_word_of_product(m, middle) + U(low < partial);
    let n = (high + 0x20000000u) >> U(30u);
    // With both words signed, a small fraction is never the difference of two large floats.
    let leading = bitcast<I>(high - (n << U(30u)) + (low >> U(31u)));
    let r = fma(F(bitcast<I>(low)), F(0x1p-32), F(leading)) * (QUARTER_TURN * 0x1p-30);
    return array<F, 2>(select(nan_lanes(), r, isfinite_f(x)), F(n));
}

// Reduces |x|.
fn reduce_angle(x: F) -> array<F, 2> {
    let moderate = reduce_moderate_angle(abs_f(x));
    let is_large = magnitude_bits(x) >= U(0x46000000u);
    if (!any(is_large)) {
        return moderate;
    }
    let large = reduce_large_angle(x);
    return array<F, 2>(select(moderate[0], large[0], is_large),
                       select(moderate[1], large[1], is_large));
}

fn sin_near_zero(r: F) -> F {
    return r * horner(r * r, vec4f(1.0, -0.16666667, 0.008333379, -0.00019853059), F(2.832392e-6));
}

fn cos_near_zero(r: F) -> F {
    return horner(r * r, vec4f(1.0, -0.5, 0.041666646, -0.0013887308), F(2.4432093e-5));
}

// sin(r + n pi/2)
fn sin_in_quadrant(r: F, n: U) -> F {
    let size = select(sin_near_zero(r), cos_near_zero(r), L(n & U(1u)));
    return times_sign_of(size, bitcast<F>(n << U(30u)));
}

fn sin_f(x: F) -> F {
    let angle = reduce_angle(x);
    return times_sign_of(sin_in_quadrant(angle[0], U(angle[1])), x);
}

fn cos_f(x: F) -> F {
    let angle = reduce_angle(x);
    return sin_in_quadrant(angle[0], U(angle[1]) + 1u);
}

fn tan_f(x: F) -> F {
    let angle = reduce_angle(x);
    let sine = sin_near_zero(angle[0]);
    let cosine = cos_near_zero(angle[0]);
    let odd = L(U(angle[1]) & U(1u));
    return times_sign_of(select(sine, -cosine, odd) / select(cosine, sine, odd), x);
}

// asin |x| up to 1/2. Beyond, asin(sqrt((1 - |x|) / 2)), which is half of acos |x|.
fn asin_folded(x: F) -> F {
    let size = abs_f(x);
    let outer = size > F(0.5);
    let z = select(x * x, as_rounded(1.0 - size) * 0.5, outer);
    let high = fma(z, F(0.042158306), F(0.024184778));
    let series = horner(z, vec4f(1.0, 0.16666752, 0.074953094, 0.04546915), high);
    return select(size, sqrt_f(z), outer) * series;
}

fn asin_f(x: F) -> F {
    let folded = asin_folded(x);
    return times_sign_of(select(folded, QUARTER_TURN - 2.0 * folded, abs_f(x) > F(0.5)), x);
}

fn acos_f(x: F) -> F {
    let folded = asin_folded(x);
    let outer = select(2.0 * folded, 2.0 * (QUARTER_TURN - folded), signbit_f(x));
    return select(QUARTER_TURN - times_sign_of(folded, x), outer, abs_f(x) > F(0.5));
}

// atan(t) for t from 0 to 1; or where `steep`, atan(1 / t).
fn atan_in_octant(t: F, steep: L) -> F {
    let z = t * t;
    let high = horner(z, vec4f(0.10665893, -0.075519934, 0.043209426, -0.01636652),
                      F(0.0029203598));
    let angle = t * horner(z, vec4f(1.0, -0.33333153, 0.19993769, -0.14211024), high);
    return select(angle, QUARTER_TURN - angle, steep);
}

fn atan_f(x: F) -> F {
    let size = abs_f(x);
    let steep = size > F(1.0);
    return times_sign_of(atan_in_octant(select(size, 1.0 / size, steep), steep), x);
}

fn atan2_f(y: F, x: F) -> F {
    let smaller = bitcast<F>(min(magnitude_bits(x), magnitude_bits(y)));
    let larger = bitcast<F>(max(magnitude_bits(x), magnitude_bits(y)));
    let ratio = select(div_f(smaller, larger), F(1.0), isinf_f(smaller));
    let t = select(ratio, F(0.0), is_zero_or_subnormal(smaller));
    let acute = atan_in_octant(t, magnitude_bits(y) > magnitude_bits(x));
    let angle = select(acute, 2.0 * QUARTER_TURN - acute, signbit_f(x));
    return select(times_sign_of(angle, y), nan_lanes(), either_is_nan(x, y));
}
