// Powers of f32.
//
// An error in log2(a) is multiplied by b, so the logarithm is carried as the sum of two floats.
// Products are made exact by cutting their factors to 12 bits, as fma may be unfused.

fn leading_12_bits(x: F) -> F {
    return bitcast<F>(bitcast<U>(x) & U(0xfffff000u));
}

// f / (2 + f), as a 12-bit head and a tail.
fn split_atanh_argument(f: F) -> array<F, 2> {
    let divisor = 2.0 + f;
    let divisor_head = leading_12_bits(divisor);
    let divisor_tail = f - as_rounded(divisor_head - 2.0);
    let head = leading_12_bits(f / divisor);
    return array<F, 2>(head, (as_rounded(f - head * divisor_head) - head * divisor_tail) / divisor);
}

// log2(x) for a normal x > 0, as a 12-bit head and a tail, from log(1 + f) = 2 atanh(f / (2 + f)).
fn split_log2(x: F) -> array<F, 2> {
    let k = log_exponent(x);
    let parts = split_atanh_argument(log_offset(x, k));
    let s = as_rounded(parts[0] + parts[1]);
    let series = horner(s * s, vec4f(0.9617967, 0.5770753, 0.41227913, 0.32837468), F(0.0));
    // 2 / log(2) in two parts.
    let major = as_rounded(parts[0] * 0x1.716p1);
    let minor = as_rounded(parts[0] * -0x1.7135a8p-12 + parts[1] * (2.0 * LOG2_OF_E) +
                           s * s * s * series);
    let head = leading_12_bits(F(k) + major + minor);
    return array<F, 2>(head, as_rounded(as_rounded(F(k) - head) + major) + minor);
}

// a^b for a normal a > 0.
fn pow_of_positive(a: F, b: F) -> F {
    // By 2^40, every base but 1 has overflowed or underflowed.
    let y = clamp(b, F(-0x1p40), F(0x1p40));
    let logarithm = split_log2(a);
    let y_head = leading_12_bits(y);
    let major = as_rounded(y_head * logarithm[0]);
    let minor = as_rounded(as_rounded(y - y_head) * logarithm[0] + y * logarithm[1]);
    let n = round(clamp(major + minor, F(-200.0), F(200.0)));
    let rest = clamp(as_rounded(major - n) + minor, F(-1.0), F(1.0));
    return times_power_of_two(exp2(rest), I(n));
}

fn pow_in_general(a: F, b: F) -> F {
    let extreme = is_zero_or_subnormal(a) | isinf_f(a);
    let limit = select(F(0.0), infinite_lanes(), isinf_f(a) != signbit_f(b));
    let size = select(pow_of_positive(abs_f(a), b), limit, extreme);
    let whole = trunc_f(b) == b;
    let odd = whole & (trunc_f(b * 0.5) != b * 0.5);
    let no_answer = either_is_nan(a, b) | (signbit_f(a) & !extreme & !whole);
    let power = select(select(size, times_sign_of(size, a), odd), nan_lanes(), no_answer);
    return select(power, a, bitcast<U>(a) == U(0x3f800000u));
}

// a^n for n below 16.
fn pow_by_squaring(a: F, n: U) -> F {
    let a2 = a * a;
    let a4 = a2 * a2;
    let low = select(F(1.0), a, L(n & U(1u))) * select(F(1.0), a2, L(n & U(2u)));
    return low * select(F(1.0), a4, L(n & U(4u))) * select(F(1.0), a4 * a4, L(n & U(8u)));
}

// Multiplying is cheaper, and exact where the result fits: 3^15 is the last such power of 3.
fn pow_f(a: F, b: F) -> F {
    let n = U(clamp(b, F(0.0), F(15.0)));
    let small = equal_f(F(n), b);
    let product = pow_by_squaring(a, n);
    if (all(small)) {
        return product;
    }
    return select(pow_in_general(a, b), product, small);
}
