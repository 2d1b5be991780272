var<private> c0: u32;
var<private> c1: u32;
var<private> piece_start: u32;
// Loads past this key repeat it, so that what is not seen is not read.
var<private> last_key: u32;
// The thread's rows, and how many keys each sees.
var<private> rows: U;
var<private> limits: I;
fn masked(scores: F, key: u32) -> F {
  return select(unseen(), with_mask(scores, key), I(i32(key)) < limits);
}
fn unseen() -> F {
  return bitcast<F>(U(0xff800000u | P.zero));
}
fn masked4(scores: M, key: u32, step: u32) -> M {
  return M(masked(scores[0], key), masked(scores[1], key + step),
    masked(scores[2], key + 2u * step), masked(scores[3], key + 3u * step));
}
fn store(row: u32, quad: u32, total: F, peak: f32, sum: f32) {
  if (row >= P.rows || quad >= VALUE_QUADS) { return; }
  let at = at0(row, 0u);
  let stored = select(total, weighted_mean(total, sum), P.inner == 1u);
  write4(piece_start + at + quad * 4u, bitcast<U>(stored));
  if (P.inner > 1u && quad == 0u) {
    write4(piece_start + P.results + at / VALUE_QUADS, bitcast<U>(F(peak, sum, 0.0, 0.0)));
  }
}
var<workgroup> queries: array<F, TILE_ROWS * PITCH>;
fn query_block(at: u32) -> M {
  return transpose(M(queries[at], queries[at + PITCH], queries[at + 2u * PITCH],
    queries[at + 3u * PITCH]));
}
