// What the gradient's shaders share; attention.h has the two kernels. A workgroup has TILE_ROWS own
// lines of one query head, and takes TILE_KEYS others in a step, from `key` on. With the weights W
// and the cotangent G, the gradient by the scores is S' = W (G V^T - delta). Then Q' = S' K,
// K' = S'^T Q and V' = W^T G. Dropout's factors D make those S' = W (D G V^T - delta) and V' = (D W)^T G.
//
// P.own0 is the scale, P.own1 the causal offset if no tensor gives it, and P.span the window. This
// dispatch takes P.inner other lines from P.cols on, and adds to the result unless those are the first.
#include "kernels/attention/gpu/inputs.wgsl"
// The buffers whose products are the scores, and those whose products are G V^T.
#let own_scorer = owns_keys ? 2 : 1
#let other_scorer = owns_keys ? 1 : 2
#let own_valuer = owns_keys ? 3 : 4
#let other_valuer = owns_keys ? 4 : 3
#let own_count = owns_keys ? "P.n5" : "P.n3"
var<private> c0: u32;
var<private> c1: u32;
var<private> c2: u32;
// Loads past these repeat them, so that keys that are not seen are not read.
var<private> last_query: u32;
var<private> last_key: u32;
// Own line i meets `band_width` other lines from i + band_start on, if they are before `band_end`.
var<private> band_start: u32;
var<private> band_width: u32;
var<private> band_end: u32;

// Where a line starts in buffer b: the result, the queries, keys, values, cotangent and notes.
#for b in 6
  fn at${b}(query: u32, key: u32) -> u32 {
    let c3 = ${b ? "min(query, last_query)" : "query"}; let c5 = ${b ? "min(key, last_key)" : "key"};
    return P.a${b}${offset(b, 0, 4)}${offset(b, 5, 6)};
  }
#end

// The peaks, shares and deltas of 4 queries, a vector of each.
fn notes_of(queries: U) -> M {
  return transpose(M(load5(queries.x, 0u), load5(queries.y, 0u), load5(queries.z, 0u), load5(queries.w, 0u)));
}

// Of 4 pairs of lines. A weight that dropout takes out is negated.
fn weights_of(scores: F, own: U, other: U, peaks: F, shares: F) -> F {
  var seen = (other - own - band_start < U(band_width)) & (other < U(band_end));
  var masked = scores;
  #if has_mask
    let c3 = min(${owns_keys ? "other" : "own"}, U(last_query));
    let c5 = min(${owns_keys ? "own" : "other"}, U(last_key));
    let raw = read6_each(U(P.a6)${offset(6, 0, 6)});
    ${mask_is_bool ? "seen &=" : "masked +="} ${decoded(6, "raw")};
  #end
  let whole = select(F(), score_weight(masked - peaks) * shares, seen);
  return ${state_buffer ? "select(-whole, whole, dropout_keeps(U(c2), ${owns_keys ? "other, own" : "own, other"}))" : "whole"};
}

// Such weights as those of the values, but for dropout's factor, and S' from G V^T.
#if state_buffer
  fn value_weights(w: F) -> F { return select(w, F(), w < F()); }
  fn slopes_of(w: F, products: F, deltas: F) -> F {
    return abs(w) * (select(products * dropout_factor(), F(), w < F()) - deltas);
  }
#else
  fn value_weights(w: F) -> F { return w; }
  fn slopes_of(w: F, products: F, deltas: F) -> F { return w * (products - deltas); }
#end

// A vector of the gradient by a query or a key, or by a value.
fn store(line: u32, quad: u32, total: F, by_value: bool) {
  if (line >= ${own_count} || quad >= select(QUADS, VALUE_QUADS, by_value)) { return; }
  let head = c1 * P.n2 + c2;
  let at = at0(line, line) / 4u + quad + select(0u, (P.n1 * P.n2 - head) * QUADS + head * VALUE_QUADS, by_value);
  var sum = total * select(bitcast<f32>(P.own0), ${state_buffer ? "dropout_factor()" : "1.0"}, by_value);
  if (P.cols > 0u) { sum += bitcast<F>(b0[at]); }
  b0[at] = bitcast<U>(sum);
}

// The last queries and the first keys meet the most other lines, so they start first.
#macro find_lines()
  let heads = P.n0 * P.n1 * P.n2;
  c0 = group % heads / (P.n1 * P.n2);
  c1 = group / P.n2 % P.n1;
  c2 = group % P.n2;
  let first_row = ${owns_keys ? "group" : "(P.groups_per_piece - 1u - group)"} / heads * TILE_ROWS;
  let last_row = min(first_row + TILE_ROWS, ${own_count}) - 1u;
  // What is read from a private variable does not count as uniform, as the barriers need.
  let lead = clamp(causal_offset(), -i32(P.n3), i32(P.n5 + P.span)) + 1;
  let band = i32(select(P.span, P.n3 + P.n5 + 1u, P.span == 0u));
  let low = ${owns_keys ? "1 - lead" : "lead - band"};
  let most = i32(min(P.cols + P.inner, ${owns_keys ? "P.n3" : "P.n5"}));
  let begin = u32(clamp(i32(first_row) + low, i32(P.cols), most));
  let end = u32(clamp(i32(last_row) + low + band, i32(P.cols), most));
  if (begin >= end && P.cols > 0u) { return; }
  band_start = bitcast<u32>(low);
  band_width = u32(band);
  band_end = end;
  last_query = P.n3 - 1u;
  last_key = ${owns_keys ? "u32(clamp(i32(end) - low, 1, i32(P.n5)))" : "max(end, 1u)"} - 1u;
  let scale = bitcast<f32>(P.own0);
  #use take_state()
#end
