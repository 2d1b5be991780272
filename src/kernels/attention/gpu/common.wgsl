// What the shaders of attention's forward pass share. c0 to c6 are the positions along the dimensions of attention.h.
// P.inner is the number of pieces, P.own0 the scale, and P.own1 the causal offset if no tensor gives it.
// P.span is the window, and P.lanes is 1 if the result keeps its rows' sums.
#include "kernels/attention/gpu/inputs.wgsl"
#let columns = ceil_div(value_quads, across)
const COLUMNS = ${columns}u;

// Where a row or a key starts in buffer b: the result, the queries, the keys, the values, the mask.
#for b in has_mask ? 5 : 4
  fn at${b}(row: u32, key: u32) -> u32 {
    let r = min(row, P.rows - 1u);
    let c2 = r % P.n2; let c3 = r / P.n2; let c5 = min(key, last_key);
    return P.a${b}${offset(b, 0, 4)}${offset(b, 5, 6)};
  }
#end

fn with_mask(scores: F, key: u32) -> F {
  #if has_mask
    let at = U(at4(rows.x, key), at4(rows.y, key), at4(rows.z, key), at4(rows.w, key));
    let mask = ${decoded(4, "read4_each(at)")};
    return ${mask_is_bool ? "select(unseen(), scores, mask)" : "scores + mask"};
  #else
    return scores;
  #end
}
var<private> c0: u32;
var<private> c1: u32;
var<private> piece_start: u32;
// Loads past this key repeat it, so that what is not seen is not read.
var<private> last_key: u32;
// The thread's rows, and how many keys each sees.
var<private> rows: U;
var<private> limits: I;
#if has_window
  var<private> floors: I;
#end
fn masked(scores: F, key: u32) -> F {
  return select(unseen(), with_mask(scores, key), ${has_window ? "(I(i32(key)) < limits) & (I(i32(key)) >= floors)" : "I(i32(key)) < limits"});
}
fn unseen() -> F {
  return bitcast<F>(U(0xff800000u | P.zero));
}
fn masked4(scores: M, key: u32, step: u32) -> M {
  return M(masked(scores[0], key), masked(scores[1], key + step),
    masked(scores[2], key + 2u * step), masked(scores[3], key + 3u * step));
}
// Weights are summed before dropout. Its factor waits for the totals, as f16 has no room for it.
#if state_buffer
  fn keeps(own: U, keys: U) -> L { return dropout_keeps(own % P.n2, own / P.n2, keys); }
  fn dropped(whole: F, own: U, key: u32) -> F { return select(F(), whole, keeps(own, U(key))); }
#end
fn store(row: u32, quad: u32, total: F, peak: f32, sum: f32) {
  if (row >= P.rows || quad >= VALUE_QUADS) { return; }
  let at = at0(row, 0u);
  let stored = select(total, weighted_mean(total, sum), P.inner == 1u)${state_buffer ? " * dropout_factor()" : ""};
  write4(piece_start + at + quad * 4u, ${encoded(0, "stored")});
  if (P.inner + P.lanes > 1u && quad == 0u) {
    write4(piece_start + P.results + at / VALUE_QUADS, bitcast<U>(F(peak, sum, 0.0, 0.0)));
  }
}

// Finds the workgroup's rows and keys. The last rows see the most keys, so they start first.
#macro find_rows()
  let heads = P.n0 * P.n1;
  c0 = group % heads / P.n1;
  c1 = group % P.n1;
  // What is read from a private variable does not count as uniform, as the barriers need.
  let piece = group / P.groups_per_piece;
  piece_start = piece * P.split_stride;
  let first_row = ((piece + 1u) * P.groups_per_piece - 1u - group) / heads * TILE_ROWS;
  let lead = clamp(causal_offset(), -i32(P.n3), i32(P.n5 + P.span)) + 1;
  let last_query = (min(first_row + TILE_ROWS, P.rows) - 1u) / P.n2;
  let seen = u32(clamp(i32(last_query) + lead, 0, i32(P.n5)));
  #if has_window
    // A mask may be read in vectors.
    let first_key = min(u32(max(i32(first_row / P.n2) + lead - i32(P.span), 0)), seen) & ~3u;
  #else
    let first_key = 0u;
  #end
  let span = (seen - first_key + P.inner * TILE_KEYS - 1u) / (P.inner * TILE_KEYS) * TILE_KEYS;
  let begin = first_key + piece * span;
  let end = min(begin + span, seen);
  last_key = end - 1u;
  #use find_place()
  #use take_state()
  let scale = bitcast<f32>(P.own0);
#end

// Makes the 4 rows from `first` on those that masked() is about.
#macro take_rows(first)
  rows = ${first} + LANES;
  limits = min(I(rows / P.n2) + lead, I(i32(end)));
  #if has_window
    floors = I(rows / P.n2) + (lead - i32(P.span));
  #end
#end
