// The parts of block formats that touch no buffer; graph/blocks.h has the layout.
// The 16 codes of one half of a run, a byte each.
fn spread_plane(plane: U, bits: u32, half: u32) -> U {
  if (bits == 4u) { return (plane >> U(4u * half)) & U(0x0f0f0f0fu); }
  if (bits == 2u) { return (plane.xyxy >> (U(0u, 0u, 2u, 2u) + 4u * half)) & U(0x03030303u); }
  return (plane.xxxx >> (LANES + 4u * half)) & U(0x01010101u);
}
// The two f16 of a word.
fn unpack_pair(word: u32) -> vec2f {
  return unpack_f16(unpack_halves(vec2u(word))).xy;
}
// Each of these gives the scales of a run's two halves, then their biases.
fn scaling_f16(scales: u32, factors: u32, zero: f32) -> F {
  return unpack_pair(scales).xxyy;
}
fn scaling_byte(scales: u32, factors: u32, zero: f32) -> F {
  return (unpack_pair(factors) * unpack_codes(scales, 0.0).xy * vec2f(1, -1)).xxyy;
}
fn scaling_halves(scales: u32, factors: u32, zero: f32) -> F {
  return unpack_pair(factors).x * unpack_codes(scales, zero);
}
fn scaling_nibbles(scales: u32, factors: u32, zero: f32) -> F {
  return (unpack_pair(factors) * vec2f(1, -1)).xxyy * F((U(scales) >> U(0u, 8u, 4u, 12u)) & U(15u));
}
// Four byte codes less `zero`. A code is set into the mantissa of a power of two, which is then
// taken away: exact, and several times faster than converting an integer. With the powers in
// registers, masking and setting are one instruction.
fn unpack_codes(word: u32, zero: f32) -> F {
  let bytes = vec2u(word, word >> 16u).xxyy & U(0xffu, 0xff00u, 0xffu, 0xff00u);
  let raised = bitcast<F>(bytes | (vec2u(0x4b000000u, 0x47000000u) + P.zero).xyxy);
  return raised - (F(0x1p23f, 0x1p15f, 0x1p23f, 0x1p15f) + zero);
}
fn dot_codes(sum: f32, word: u32, zero: f32, x: F) -> f32 {
  let c = unpack_codes(word, zero);
  return fma(c.w, x.w, fma(c.z, x.z, fma(c.y, x.y, fma(c.x, x.x, sum))));
}
fn dot_half(codes: U, zero: f32, x: mat4x4f) -> f32 {
  let first = dot_codes(dot_codes(0.0, codes.x, zero, x[0]), codes.y, zero, x[1]);
  return dot_codes(dot_codes(first, codes.z, zero, x[2]), codes.w, zero, x[3]);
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
