// Reads any block format through its decoder. A Block is 32 elements, as two runs of 16 one-byte
// codes; an element is scale * (code - ZERO_CODE) + bias, with the scale and bias of its run.
fn read$Bx4(i: u32) -> U {
  let block = block$B(i / 32u);
  let high = (i & 16u) != 0u;
  let codes = select(block.low, block.high, high);
  let pair = select(codes.xy, codes.zw, (i & 8u) != 0u);
  let values = unpack_codes(select(pair.x, pair.y, (i & 4u) != 0u), ZERO_CODE$B);
  let scaled = values * select(block.scale.x, block.scale.y, high);
  return bitcast<U>(select(scaled, scaled + select(block.bias.x, block.bias.y, high), HAS_BIAS$B));
}
fn read$B(i: u32) -> u32 { return read$Bx4(i & ~3u)[i % 4u]; }
fn read$B_each(i: U) -> U { return U(read$B(i.x), read$B(i.y), read$B(i.z), read$B(i.w)); }
