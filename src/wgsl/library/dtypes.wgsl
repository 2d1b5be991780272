// Packing, unpacking and casts. Half types go through their bits, since the built-in
// conversions may flush subnormals and round either way.
const LANES = U(0u, 1u, 2u, 3u);
fn unpack_bytes(word: u32) -> U {
  return (U(word) >> U(0u, 8u, 16u, 24u)) & U(0xffu);
}
fn pack_bytes(raw: U) -> u32 {
  return raw.x | (raw.y << 8u) | (raw.z << 16u) | (raw.w << 24u);
}
fn unpack_halves(words: vec2u) -> U {
  return (words.xxyy >> U(0u, 16u, 0u, 16u)) & U(0xffffu);
}
fn pack_halves(raw: U) -> vec2u {
  return raw.xz | (raw.yw << vec2u(16u));
}
// Which of 4 addresses are odd: a byte for each, which holds the shift that brings its half down.
fn odd_lanes(at: U) -> u32 {
  let bits = (at & U(1u)) << U(4u, 12u, 20u, 28u);
  return bits.x | bits.y | bits.z | bits.w;
}
fn pick_halves(words: U, odd: u32) -> U {
  return (words >> ((U(odd) >> U(0u, 8u, 16u, 24u)) & U(31u))) & U(65535u);
}
// The exponent goes to the top of f32's range, so that infinities stay. A subnormal then has a
// leading 1 too many.
fn unpack_f16(raw: U) -> F {
  let normal = bitcast<F>((raw << U(13u)) | U(0x70000000u)) * 0x1p-112f;
  let size = select(normal, fma(normal, F(2), F(-0x1p-14f)), normal < F(0x1p-14f));
  return bitcast<F>(bitcast<U>(size) | ((raw << U(16u)) & U(0x80000000u)));
}
fn pack_f16(x: F) -> U {
  let bits = bitcast<U>(x);
  let size = bits & U(0x7fffffffu);
  let normal = (size - U(0x38000000u) + U(0xfffu) + ((size >> U(13u)) & U(1u))) >> U(13u);
  let tiny = U(round(bitcast<F>(min(size, U(0x38800000u))) * 0x1p24f));
  let huge = select(U(0x7c00u), U(0x7e00u), size > U(0x7f800000u));
  let finite = select(normal, tiny, size < U(0x38800000u));
  return select(finite, huge, size >= U(0x47800000u)) | ((bits >> U(16u)) & U(0x8000u));
}
fn unpack_bf16(raw: U) -> F {
  return bitcast<F>(raw << U(16u));
}
fn pack_bf16(x: F) -> U {
  let bits = bitcast<U>(x);
  let rounded = bits + U(0x7fffu) + ((bits >> U(16u)) & U(1u));
  return select(rounded, bits | U(0x400000u), isnan_f(x)) >> U(16u);
}
// Packing and unpacking in one, which every half op does.
fn round_f16(x: F) -> F {
  let bits = bitcast<U>(x);
  let size = bits & U(0x7fffffffu);
  let normal = (size + U(0xfffu) + ((size >> U(13u)) & U(1u))) & U(0xffffe000u);
  let tiny = bitcast<U>(round(bitcast<F>(size) * 0x1p24f) * 0x1p-24f);
  let finite = select(normal, tiny, size < U(0x38800000u));
  let rounded = select(finite, max(size, U(0x7f800000u)), size >= U(0x477ff000u));
  return bitcast<F>(rounded | (bits & U(0x80000000u)));
}
// The same three, on a device whose own conversions have proved exact.
fn native_unpack_f16(raw: U) -> F {
  return F(unpack2x16float(raw.x).x, unpack2x16float(raw.y).x, unpack2x16float(raw.z).x, unpack2x16float(raw.w).x);
}
fn native_pack_f16(x: F) -> U {
  return unpack_halves(vec2u(pack2x16float(x.xy), pack2x16float(x.zw)));
}
// A compiler would take the round trip for needless, but for the zero that it cannot see.
fn native_round_f16(x: F) -> F {
  return F(unpack2x16float(pack2x16float(x.xy) | P.zero), unpack2x16float(pack2x16float(x.zw) | P.zero));
}
fn round_bf16(x: F) -> F {
  return unpack_bf16(pack_bf16(x));
}
fn cast_f_to_bool(x: F) -> L {
  return (bitcast<U>(x) << U(1u)) != U();
}
fn cast_f_to_I(x: F) -> I {
  let inside = I(clamp(x, F(-2147483648.0), F(2147483520.0)));
  return select(select(inside, I(0x7fffffff), x >= F(2147483648.0)), I(), isnan_f(x));
}
fn cast_f_to_U(x: F) -> U {
  let inside = U(clamp(x, F(0.0), F(4294967040.0)));
  return select(select(inside, U(0xffffffffu), x >= F(4294967296.0)), U(), isnan_f(x));
}
