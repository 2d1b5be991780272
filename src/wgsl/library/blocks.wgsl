// The parts of block formats that touch no buffer; graph/blocks.h has the layout.
// The 16 codes of one half of a run, a byte each.
fn spread_plane(plane: U, bits: u32, half: u32) -> U {
  if (bits == 4u) { return (plane >> U(4u * half)) & U(0x0f0f0f0fu); }
  if (bits == 2u) { return (plane.xyxy >> (U(0u, 0u, 2u, 2u) + 4u * half)) & U(0x03030303u); }
  return (plane.xxxx >> (LANES + 4u * half)) & U(0x01010101u);
}
// Each byte of `places` picks one of the table's 16. WGSL cannot shuffle bytes, and indexing a
// constant is slow, so each bit of the places halves the choices, for all four bytes at once.
fn look_up(table: U, places: u32) -> u32 {
  let bits = (U(places) >> LANES) & U(0x01010101u);
  let masks = bits * 255u;
  let even = table & U(255u); let odd = (table >> U(8u)) & U(255u);
  let next_even = (table >> U(16u)) & U(255u); let next_odd = table >> U(24u);
  let low = even * 0x01010101u + bits.x * (odd - even);
  let high = next_even * 0x01010101u + bits.x * (next_odd - next_even);
  let four = (low & ~masks.yyyy) | (high & masks.yyyy);
  let two = (four.xz & ~masks.zz) | (four.yw & masks.zz);
  return (two.x & ~masks.w) | (two.y & masks.w);
}
// The two f16 of a word.
fn unpack_pair(word: u32) -> vec2f {
  return unpack_f16(unpack_halves(vec2u(word))).xy;
}
// Each of these gives the scales of a run's two halves, then their biases.
fn scaling_f16(scales: u32, factors: u32, zero: f32) -> F {
  return unpack_pair(scales).xxyy;
}
fn scaling_f32(scales: u32, factors: u32, zero: f32) -> F {
  return F(bitcast<f32>(scales));
}
fn scaling_power(scales: u32, factors: u32, zero: f32) -> F {
  let e = scales & 255u;
  return F(bitcast<f32>(select((e - 1u) << 23u, (e + 1u) << 21u, e < 2u)));
}
fn scaling_run(scales: u32, factors: u32, zero: f32) -> F {
  return F(unpack_pair(factors).x * unpack_codes(scales, 8u, 0u, zero).x);
}
fn scaling_byte(scales: u32, factors: u32, zero: f32) -> F {
  return (unpack_pair(factors) * unpack_codes(scales, 8u, 0u, 0.0).xy * vec2f(1, -1)).xxyy;
}
fn scaling_halves(scales: u32, factors: u32, zero: f32) -> F {
  return unpack_pair(factors).x * unpack_codes(scales, 8u, 0u, zero);
}
fn scaling_nibbles(scales: u32, factors: u32, zero: f32) -> F {
  return (unpack_pair(factors) * vec2f(1, -1)).xxyy * F((U(scales) >> U(0u, 8u, 4u, 12u)) & U(15u));
}
// The code of `bits` bits from bit `at` of each byte, less `zero`. A code is set into the mantissa
// of a power of two, which is then taken away: exact, and several times faster than converting an
// integer. With the powers in registers, masking and setting are one instruction.
fn unpack_codes(word: u32, bits: u32, at: u32, zero: f32) -> F {
  let places = vec2u(at, at + 8u);
  let powers = (150u - places) << vec2u(23u);
  let codes = vec2u(word, word >> 16u).xxyy & (vec2u((1u << bits) - 1u) << places).xyxy;
  return bitcast<F>(codes | (powers + P.zero).xyxy) - (bitcast<vec2f>(powers) + zero).xyxy;
}
fn dot_codes(sum: f32, c: F, x: F) -> f32 {
  return fma(c.w, x.w, fma(c.z, x.z, fma(c.y, x.y, fma(c.x, x.x, sum))));
}
fn dot_half(words: U, bits: u32, at: u32, zero: f32, x: mat4x4f) -> f32 {
  var sum = dot_codes(0.0, unpack_codes(words.x, bits, at, zero), x[0]);
  sum = dot_codes(sum, unpack_codes(words.y, bits, at, zero), x[1]);
  sum = dot_codes(sum, unpack_codes(words.z, bits, at, zero), x[2]);
  return dot_codes(sum, unpack_codes(words.w, bits, at, zero), x[3]);
}
fn dot_bytes(a: U, b: U) -> i32 {
  return dot4I8Packed(a.x, b.x) + dot4I8Packed(a.y, b.y) + dot4I8Packed(a.z, b.z) +
         dot4I8Packed(a.w, b.w);
}
// Four values times `inverse`, rounded to signed bytes. Adding 2^23 rounds into the mantissa.
fn round_to_bytes(x: F, inverse: f32) -> u32 {
  let bits = bitcast<U>(fma(x, F(inverse), F(8388736.0)));
  return (bits.x + (bits.y << 8u) + (bits.z << 16u) + (bits.w << 24u) - 0x4b000000u) ^ 0x80808080u;
}
