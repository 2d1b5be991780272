// Buffer b, of any block format; graph/blocks.h has the layout. Places in it count vectors. A raw
// element is the bits of its value in f32.
#if is_first
  struct Packed { low: U, rest: U, scales: u32, factors: u32 }
#end
@group(0) @binding(${b + 1}) var<storage, read> b${b}: array<U>;
const LOW_BITS${b} = ${low_bits}u; const HIGH_BITS${b} = ${high_bits}u; const ZERO${b} = ${zero};
const HAS_BIAS${b} = ZERO${b} == 0; const GROUP${b} = ${end_at}u;
const IN_NIBBLES${b} = ${low_bits == 4 && high_bits == 0 && !has_table ? "true" : "false"};
fn word${b}(start: u32, i: u32) -> u32 { return b${b}[start + i / 4u][i % 4u]; }
fn plane${b}(start: u32, run: u32, bits: u32) -> U {
  if (bits == 0u) { return U(); }
  if (bits >= 4u) { return b${b}[start + run * (bits / 4u)]; }
  return U(word${b}(start, run * bits), word${b}(start, run * bits + bits - 1u), 0u, 0u);
}
fn fetch${b}(start: u32, run: u32) -> Packed {
  var rest = plane${b}(start + ${high_at}u, run, HIGH_BITS${b});
  if (LOW_BITS${b} == 8u) { rest = plane${b}(start + ${low_at}u + 1u, run, 8u); }
  let scales = word${b}(start + ${scales_at}u, run * ${scale_bytes}u / 4u);
  return Packed(plane${b}(start + ${low_at}u, run, LOW_BITS${b}), rest, scales, word${b}(start, run / 8u));
}
fn scales${b}(packed: Packed, run: u32) -> F {
  return scaling_${scaling}(packed.scales >> (run * ${scale_bytes}u % 4u * 8u), packed.factors, ${scale_zero}.0);
}
fn codes${b}(packed: Packed, half: u32) -> U {
  if (LOW_BITS${b} == 8u) { return select(packed.low, packed.rest, half == 1u); }
  let high = spread_plane(packed.rest, HIGH_BITS${b}, half);
  let stored = spread_plane(packed.low, LOW_BITS${b}, half) | (high << U(LOW_BITS${b}));
  #if has_table
    return U(look_up(${table}, stored.x), look_up(${table}, stored.y),
             look_up(${table}, stored.z), look_up(${table}, stored.w));
  #else
    return stored;
  #end
}
fn plane_word${b}(start: u32, run: u32, bits: u32, quad: u32) -> u32 {
  if (bits == 0u) { return 0u; }
  let word = word${b}(start, run * bits + quad % bits) >> (quad / bits * bits);
  return word & (((1u << bits) - 1u) * 0x01010101u);
}
fn read${b}x4(i: u32) -> U {
  let start = i / 1024u * ${end_at}u; let run = i / 32u % 32u; let quad = i / 4u % 8u;
  let high = plane_word${b}(start + ${high_at}u, run, HIGH_BITS${b}, quad) << LOW_BITS${b};
  let stored = plane_word${b}(start + ${low_at}u, run, LOW_BITS${b}, quad) | high;
  let codes = unpack_codes(${has_table ? "look_up(${table}, stored)" : "stored"}, 8u, 0u, f32(ZERO${b}));
  let both = scales${b}(fetch${b}(start, run), run);
  let scale = select(both.xz, both.yw, quad >= 4u);
  return bitcast<U>(select(codes * scale.x, codes * scale.x + scale.y, HAS_BIAS${b}));
}
fn read${b}(i: u32) -> u32 { return read${b}x4(i & ~3u)[i % 4u]; }
fn read${b}_each(i: U) -> U { return U(read${b}(i.x), read${b}(i.y), read${b}(i.z), read${b}(i.w)); }
