// Activations stay f32. A run is 8 vectors, stored in an order that spreads reads over the banks.
struct Activations { low: mat4x4f, high: mat4x4f, totals: vec2f }
fn stage(first: u32, runs: u32, thread: u32) {
  for (var i = thread; i < runs * 8u; i += THREADS) {
    staged[i ^ (i / 8u % 8u)] = bitcast<U>(activation(first + i * 4u));
  }
}
fn staged_half(at: u32) -> mat4x4f {
  return mat4x4f(bitcast<F>(staged[at]), bitcast<F>(staged[at ^ 1u]), bitcast<F>(staged[at ^ 2u]),
                 bitcast<F>(staged[at ^ 3u]));
}
fn activations(run: u32) -> Activations {
  let low = staged_half(run * 8u + run % 8u);
  let high = staged_half((run * 8u + run % 8u) ^ 4u);
  return Activations(low, high, vec2f(dot(low[0] + low[1] + low[2] + low[3], F(1)),
                                      dot(high[0] + high[1] + high[2] + high[3], F(1))));
}
// Plain nibbles are decoded where they lie.
fn half_dot(packed: Packed, half: u32, x: mat4x4f) -> f32 {
  if (IN_NIBBLES${w}) { return dot_half(packed.low, 4u, half * 4u, f32(ZERO${w}), x); }
  return dot_half(codes${w}(packed, half), 8u, 0u, f32(ZERO${w}), x);
}
fn run_dot(packed: Packed, run: u32, x: Activations) -> f32 {
  let scales = scales${w}(packed, run);
  let scaled = dot(scales.xy, vec2f(half_dot(packed, 0u, x.low), half_dot(packed, 1u, x.high)));
  return select(scaled, scaled + dot(scales.zw, x.totals), HAS_BIAS${w});
}
