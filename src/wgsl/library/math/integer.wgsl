// Integer division, powers and shifts. Signed division works on magnitudes, because drivers
// disagree about % on negative numbers.

fn floor_divide_u(a: U, b: U) -> U {
    return select(a / max(b, U(1u)), U(0u), b == U(0u));
}

fn remainder_u(a: U, b: U) -> U {
    return a % max(b, U(1u));
}

fn integer_magnitude(x: I) -> U {
    return select(bitcast<U>(x), U(0u) - bitcast<U>(x), x < I(0));
}

fn floor_divide_i(a: I, b: I) -> I {
    let opposed = (a ^ b) < I(0);
    let divisor = integer_magnitude(b);
    // Rounding a negative quotient down rounds its magnitude up.
    let dividend = integer_magnitude(a) + select(U(0u), divisor - 1u, opposed);
    let size = floor_divide_u(dividend, divisor);
    return bitcast<I>(select(size, U(0u) - size, opposed));
}

fn remainder_i(a: I, b: I) -> I {
    return select(a - floor_divide_i(a, b) * b, I(0), b == I(0));
}

// From a^k, gives a^(4k + the low two bits of `digit`).
fn append_power_digit(power: U, a: U, digit: U) -> U {
    let squared = power * power * select(U(1u), a, L(digit & U(2u)));
    return squared * squared * select(U(1u), a, L(digit & U(1u)));
}

fn append_power_byte(power: U, a: U, byte: U) -> U {
    let high = append_power_digit(append_power_digit(power, a, byte >> U(6u)), a, byte >> U(4u));
    return append_power_digit(append_power_digit(high, a, byte >> U(2u)), a, byte);
}

fn pow_u(a: U, b: U) -> U {
    var power = U(1u);
    if (any(b > U(255u))) {
        power = append_power_byte(power, a, b >> U(24u));
        power = append_power_byte(power, a, b >> U(16u));
        power = append_power_byte(power, a, b >> U(8u));
    }
    return append_power_byte(power, a, b);
}

// A negative power truncates to 0, but for the bases 1 and -1, where only its parity counts.
fn pow_i(a: I, b: I) -> I {
    let power = bitcast<I>(pow_u(bitcast<U>(a), bitcast<U>(b)));
    return select(power, I(0), (b < I(0)) & (integer_magnitude(a) != U(1u)));
}

fn shift_left_u(a: U, b: U) -> U {
    return select(a << (b & U(31u)), U(0u), b > U(31u));
}

fn shift_right_u(a: U, b: U) -> U {
    return select(a >> (b & U(31u)), U(0u), b > U(31u));
}

fn shift_left_i(a: I, b: I) -> I {
    return bitcast<I>(shift_left_u(bitcast<U>(a), bitcast<U>(b)));
}

fn shift_right_i(a: I, b: I) -> I {
    return a >> min(bitcast<U>(b), U(31u));
}
