// Each run of activations is rounded to signed bytes, with a step of its largest size over 127.
struct Activations { low: U, high: U, totals: vec2i, step: f32 }
// Puts back in order four words that were made with their numbers' bits flipped by `turn`.
fn unturned(words: U, turn: u32) -> U {
  let pairs = select(words, words.yxwz, (turn & 1u) != 0u);
  return select(pairs, pairs.zwxy, (turn & 2u) != 0u);
}
fn turned_half(at: u32, turn: u32) -> mat4x4f {
  return mat4x4f(activation(at + turn * 4u), activation(at + (turn ^ 1u) * 4u),
                 activation(at + (turn ^ 2u) * 4u), activation(at + (turn ^ 3u) * 4u));
}
fn largest_bits(x: mat4x4f) -> U {
  return max(max(magnitude_bits(x[0]), magnitude_bits(x[1])), max(magnitude_bits(x[2]), magnitude_bits(x[3])));
}
fn rounded_half(x: mat4x4f, inverse: f32) -> U {
  return U(round_to_bytes(x[0], inverse), round_to_bytes(x[1], inverse),
           round_to_bytes(x[2], inverse), round_to_bytes(x[3], inverse));
}
fn stage(first: u32, runs: u32, thread: u32) {
  for (var run = thread; run < runs; run += THREADS) {
    // Neighbouring threads start at different vectors, and so use different banks of the cache.
    let x = turned_half(first + run * 32u, thread % 4u);
    let y = turned_half(first + run * 32u + 16u, thread % 4u);
    // Bits compare as sizes do, and NaN is the largest, so it reaches the result.
    let sizes = max(largest_bits(x), largest_bits(y));
    let size = bitcast<f32>(max(max(max(sizes.x, sizes.y), max(sizes.z, sizes.w)), 0x04000000u));
    let low = unturned(rounded_half(x, 127.0 / size), thread);
    let high = unturned(rounded_half(y, 127.0 / size), thread);
    let totals = vec2i(dot_bytes(low, U(0x01010101u)), dot_bytes(high, U(0x01010101u)));
    staged[run * 3u] = low;
    staged[run * 3u + 1u] = high;
    staged[run * 3u + 2u] = U(vec2u(totals), bitcast<u32>(size * (1.0 / 127.0)), 0u);
  }
}
fn activations(run: u32) -> Activations {
  let rest = staged[run * 3u + 2u];
  return Activations(staged[run * 3u], staged[run * 3u + 1u], vec2i(rest.xy), bitcast<f32>(rest.z));
}
fn run_dot(packed: Packed, run: u32, x: Activations) -> f32 {
  // Codes of 8 bits lose their zero as they become signed. The others lose it from the sums.
  const FLIP = U(select(0u, 0x80808080u, ZERO${w} == 128));
  let sums = vec2i(dot_bytes(codes${w}(packed, 0u) ^ FLIP, x.low),
                   dot_bytes(codes${w}(packed, 1u) ^ FLIP, x.high)) - ZERO${w} % 128 * x.totals;
  let scales = scales${w}(packed, run);
  let scaled = dot(scales.xy, vec2f(sums));
  return x.step * select(scaled, scaled + dot(scales.zw, vec2f(x.totals)), HAS_BIAS${w});
}
