// Reads a buffer of any block format; graph/blocks.h has the layout. Starts count vectors.
const LOW_BITS$B = $LOW_BITSu; const HIGH_BITS$B = $HIGH_BITSu; const ZERO$B = $ZERO;
const HAS_BIAS$B = ZERO$B == 0; const GROUP$B = $ENDu;
fn word$B(start: u32, i: u32) -> u32 { return b$B[start + i / 4u][i % 4u]; }
fn plane$B(start: u32, run: u32, bits: u32) -> U {
  if (bits == 0u) { return U(); }
  if (bits >= 4u) { return b$B[start + run * (bits / 4u)]; }
  return U(word$B(start, run * bits), word$B(start, run * bits + bits - 1u), 0u, 0u);
}
fn fetch$B(start: u32, run: u32) -> Packed {
  var rest = plane$B(start + $HIGHu, run, HIGH_BITS$B);
  if (LOW_BITS$B == 8u) { rest = plane$B(start + $LOWu + 1u, run, 8u); }
  let scales = word$B(start + $SCALESu, run * $SCALE_BYTESu / 4u);
  return Packed(plane$B(start + $LOWu, run, LOW_BITS$B), rest, scales, word$B(start, run / 8u));
}
fn scales$B(packed: Packed, run: u32) -> F {
  return $SCALING(packed.scales >> (run * $SCALE_BYTESu % 4u * 8u), packed.factors, $SCALE_ZERO.0);
}
fn codes$B(packed: Packed, half: u32) -> U {
  if (LOW_BITS$B == 8u) { return select(packed.low, packed.rest, half == 1u); }
  let high = spread_plane(packed.rest, HIGH_BITS$B, half);
  return spread_plane(packed.low, LOW_BITS$B, half) | (high << U(LOW_BITS$B));
}
fn plane_word$B(start: u32, run: u32, bits: u32, quad: u32) -> u32 {
  if (bits == 0u) { return 0u; }
  let word = word$B(start, run * bits + quad % bits) >> (quad / bits * bits);
  return word & (((1u << bits) - 1u) * 0x01010101u);
}
fn read$Bx4(i: u32) -> U {
  let start = i / 1024u * $ENDu; let run = i / 32u % 32u; let quad = i / 4u % 8u;
  let high = plane_word$B(start + $HIGHu, run, HIGH_BITS$B, quad) << LOW_BITS$B;
  let codes = unpack_codes(plane_word$B(start + $LOWu, run, LOW_BITS$B, quad) | high, 8u, 0u, f32(ZERO$B));
  let both = scales$B(fetch$B(start, run), run);
  let scale = select(both.xz, both.yw, quad >= 4u);
  return bitcast<U>(select(codes * scale.x, codes * scale.x + scale.y, HAS_BIAS$B));
}
fn read$B(i: u32) -> u32 { return read$Bx4(i & ~3u)[i % 4u]; }
fn read$B_each(i: U) -> U { return U(read$B(i.x), read$B(i.y), read$B(i.z), read$B(i.w)); }
