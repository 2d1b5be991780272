// Many rows on matrix units. The queries and the totals stay in fragments throughout. A step has two
// phases: the subgroups multiply, and then ACROSS threads turn each row's scores into weights.
//
// Totals can be scaled only through workgroup memory. So a row's weights are relative to a `base`
// that stays until one would leave f16's range, and not to its greatest score.
#include "kernels/attention/gpu/common.wgsl"
#include "kernels/attention/gpu/halves.wgsl"
#let key_quads = tile_keys / 4
#let own_quads = key_quads / across
#let steps = ceil_div(4 * quads, unit_k)
#let score_rows = tile_rows * key_parts / subgroups / unit_m
#let score_columns = tile_keys / key_parts / unit_n
#let total_rows = tile_rows * value_parts / subgroups / unit_m
#let total_columns = ceil_div(4 * value_quads, value_parts * unit_n)
// Queries come in, and totals go out, as many columns at a time as there are keys.
#let chunk_steps = tile_keys / unit_k
#let chunk_columns = tile_keys / value_parts / unit_n
#let chunk_rows = threads / key_quads
// The padding spreads rows over the memory banks. In `sums` it also gives each thread a note.
#let key_pitch = ceil_div(quads, slab_quads) * slab_quads + 2
#let value_pitch = ceil_div(value_quads, slab_quads) * slab_quads + 2
#let weight_pitch = key_quads + 2
#let sum_pitch = key_quads + across
var<workgroup> keys: array<H, ${tile_keys * key_pitch}>;
var<workgroup> values: array<H, ${tile_keys * value_pitch}>;
var<workgroup> weights: array<H, ${tile_rows * weight_pitch}>;
var<workgroup> sums: array<F, ${tile_rows * sum_pitch}>;
// The last step in which a weight overflowed.
var<workgroup> overflow: atomic<u32>;

// A new base lies this far below the row's greatest score, so that small weights keep their digits.
const LIFT = 3.0;
const MOST_ABOVE_BASE = 11.0;

// The keys (b is 2) or the values (3) of a step.
#macro fetch(b, key)
  #use fetch_lines(b, key, b == 2 ? quads : value_quads, b == 2 ? steps * unit_k / 4 : value_quads)
#end

#macro put(b)
  #if b == 2
    #use put_lines(2, "keys", "", key_pitch, quads, steps * unit_k / 4)
  #else
    #use put_lines(3, "values", "", value_pitch, value_quads, value_quads)
  #end
#end

#macro fetch_mask(key)
  #for i in has_mask ? own_quads : 0
    next_mask${i} = read_mask(mask_at, ${key} + (x + ${i * across}u) * 4u);
  #end
#end

// The values of one step, and the keys of the next.
#macro fetch_step(key)
  if (${key} < end) {
    #use fetch_mask(key)
    #use fetch(3, key)
  }
  if (${key} + TILE_KEYS < end) {
    #use fetch(2, "${key} + TILE_KEYS")
  }
#end

#macro take_queries()
  #for i in own_quads
    let query_at${i} = at1(first_row + chunk_row + ${i * chunk_rows}u, 0u);
    #for c in ceil_div(steps, chunk_steps)
      let query${c}_${i} = halves1(query_at${i} + min(chunk_quad + ${c * key_quads}u, QUADS - 1u) * 4u);
    #end
  #end
  #for c in ceil_div(steps, chunk_steps)
    #if c
      workgroupBarrier();
    #end
    #for i in own_quads
      weights[(chunk_row + ${i * chunk_rows}u) * ${weight_pitch}u + chunk_quad] =
        select(H(), rounded1(query${c}_${i}), chunk_quad + ${c * key_quads}u < QUADS);
    #end
    workgroupBarrier();
    #for k in min(chunk_steps, steps - c * chunk_steps)
      #for r in score_rows
        ${if_multiplying}{
          #use load_left("part", "score_row", r, k)
          queries${r}_${c * chunk_steps + k} = part;
        }
      #end
    #end
  #end
#end

#macro load_left(name, row, r, k)
  #use load_fragment(name, "Left", "weights", "${row} * ${weight_pitch}u + ${r * unit_m * weight_pitch + k * unit_k / 4}u", weight_pitch, 1)
#end

#macro multiply_keys()
  #for r in score_rows
    #for c in score_columns
      var scores${r}_${c} = Sums();
    #end
  #end
  #for k in steps
    #for c in score_columns
      {
        #use load_fragment("part", "Right", "keys", "score_column * ${key_pitch}u + ${c * unit_n * key_pitch + k * unit_k / 4}u", key_pitch, 0)
        #for r in score_rows
          #use multiply_fragments("scores${r}_${c}", "queries${r}_${k}", "part")
        #end
      }
    #end
  #end
  #for r in score_rows
    #for c in score_columns
      #use store_fragment("scores${r}_${c}", "sums", "score_row * ${sum_pitch}u + score_column / 4u + ${r * unit_m * sum_pitch + c * unit_n / 4}u", sum_pitch, 1)
    #end
  #end
#end

#macro multiply_values()
  #for k in chunk_steps
    {
      #for r in total_rows
        #use load_left("weights${r}", "total_row", r, k)
      #end
      #for c in total_columns
        #use load_fragment("values${c}", "Right", "values", "total_quad + ${k * unit_k * value_pitch + c * value_parts * unit_n / 4}u", value_pitch, 1)
        #for r in total_rows
          #use multiply_fragments("totals${r}_${c}", "weights${r}", "values${c}")
        #end
      #end
    }
  #end
#end

// Stores a chunk of the totals in `sums`, or takes it back.
#macro move_totals(chunk, back)
  #for c in min(chunk_columns, total_columns - chunk * chunk_columns)
    #for r in total_rows
      #let totals = "totals${r}_${chunk * chunk_columns + c}"
      #let at = "total_row * ${sum_pitch}u + total_quad + ${r * unit_m * sum_pitch + c * value_parts * unit_n / 4}u"
      ${if_multiplying}{
        #if back
          #use load_fragment("part", "Sums", "sums", at, sum_pitch, 1)
          ${totals} = part;
        #else
          #use store_fragment(totals, "sums", at, sum_pitch, 1)
        #end
      }
    #end
  #end
  workgroupBarrier();
#end

#if has_mask
  // Of 4 keys from `key` on. A vector stays packed until it is used, or the thread would wait for it here.
  #let is_packed = mask_in_vectors && mask_bits < 32
  alias RawMask = ${!is_packed ? "U" : mask_bits == 16 ? "vec2u" : "u32"};
  fn read_mask(row_at: u32, key: u32) -> RawMask {
    #if mask_in_vectors
      return b4[(row_at + min(key, last_key)) / 4u];
    #else
      let c5 = min(key + LANES, U(last_key));
      return read4_each(U(row_at)${offset(4, 5, 6)});
    #end
  }
  fn add_mask(scores: F, packed: RawMask) -> F {
    let raw = ${!is_packed ? "" : mask_bits == 16 ? "unpack_halves" : "unpack_bytes"}(packed);
    let mask = ${decoded(4, "raw")};
    return ${mask_is_bool ? "select(unseen(), scores, mask)" : "scores + mask"};
  }
#end

#macro take_scores()
  #for i in own_quads
    var own${i} = sums[own_sums + ${i * across}u] * scale;
    #if has_mask
      own${i} = add_mask(own${i}, next_mask${i});
    #end
  #end
  if (i32(key + TILE_KEYS) > limit) {
    #for i in own_quads
      own${i} = select(unseen(), own${i}, I(key + (x + ${i * across}u) * 4u + LANES) < I(limit));
    #end
  }
  #if has_window
    if (i32(key) < first_seen) {
      #for i in own_quads
        own${i} = select(unseen(), own${i}, I(key + (x + ${i * across}u) * 4u + LANES) >= I(first_seen));
      #end
    }
  #end
  #for i in state_buffer ? own_quads : 0
    let keeps${i} = keeps(U(first_row + y), key + (x + ${i * across}u) * 4u + LANES);
  #end
  var peaks = F(NO_PEAK);
  #for i in own_quads
    peaks = max(peaks, own${i});
  #end
  var peak = max(max(peaks.x, peaks.y), max(peaks.z, peaks.w));
#end

// The rounded weights are summed, so a device that always rounds them down biases nothing.
#macro weigh()
  added = F();
  #for i in own_quads
    let weights${i} = H(score_weight(own${i} - base));
    weights[y * ${weight_pitch}u + x + ${i * across}u] = ${state_buffer ? "select(H(), weights${i}, keeps${i})" : "weights${i}"};
    added += F(weights${i});
  #end
#end

#macro move_base()
  #if across > 1
    sums[own_sums + ${key_quads}u] = F(peak);
    workgroupBarrier();
    #for i in across
      peak = max(peak, sums[y * ${sum_pitch}u + ${key_quads + i}u].x);
    #end
  #end
  let before = base;
  base = max(base, peak - LIFT);
  #use weigh()
  if (key != begin) {
    let kept = score_weight(F(before - base));
    sum *= kept;
    #for chunk in ceil_div(total_columns, chunk_columns)
      #use move_totals(chunk, 0)
      #for i in own_quads
        sums[own_sums + ${i * across}u] *= kept;
      #end
      workgroupBarrier();
      #use move_totals(chunk, 1)
    #end
  }
  workgroupBarrier();
#end

#macro store_totals()
  sums[own_sums + ${key_quads}u] = F(base, sum.x + sum.y + sum.z + sum.w, 0.0, 0.0);
  #for chunk in ceil_div(total_columns, chunk_columns)
    #if chunk
      workgroupBarrier();
    #end
    #use move_totals(chunk, 0)
    #for i in own_quads
      #let at = "(chunk_row + ${i * chunk_rows}u) * ${sum_pitch}u"
      #if !chunk
        var note${i} = sums[${at} + ${key_quads}u].xy;
        #for j in across - 1
          note${i}.y += sums[${at} + ${key_quads + j + 1}u].y;
        #end
      #end
      store(first_row + chunk_row + ${i * chunk_rows}u, chunk_quad + ${chunk * key_quads}u, sums[${at} + chunk_quad], note${i}.x, note${i}.y);
    #end
  #end
#end

@compute @workgroup_size(${threads})
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32,
  @builtin(subgroup_id) subgroup: u32) {
  let group = group_number(id);
  if (group >= P.end_group) { return; }
  #use find_rows()
  let score_row = subgroup / ${key_parts}u * ${score_rows * unit_m}u;
  let score_column = subgroup % ${key_parts}u * ${score_columns * unit_n}u;
  let total_row = subgroup / ${value_parts}u * ${total_rows * unit_m}u;
  let total_quad = subgroup % ${value_parts}u * ${unit_n / 4}u;
  let chunk_row = thread / ${key_quads}u;
  let chunk_quad = thread % ${key_quads}u;
  let own_sums = y * ${sum_pitch}u + x;
  let limit = min(i32((first_row + y) / P.n2) + lead, i32(end));
  #if has_window
    let first_seen = i32((first_row + y) / P.n2) + lead - i32(P.span);
  #end
  #if has_mask
    let mask_at = at4(first_row + y, 0u);
    #for i in own_quads
      var next_mask${i}: RawMask;
    #end
  #end
  var base = NO_PEAK;
  var sum = F();
  #for r in total_rows
    #for c in total_columns
      var totals${r}_${c} = Sums();
    #end
  #end
  #for r in score_rows
    #for k in steps
      var queries${r}_${k}: Left;
    #end
  #end
  #use declare_lines(2, steps * unit_k / 4)
  #use declare_lines(3, value_quads)

  if (thread == 0u) { atomicStore(&overflow, begin); }
  if (begin < end) {
    #use fetch(2, "begin")
    #use take_queries()
    #use put(2)
    #if prefetches
      #use fetch_step("begin")
    #end
    workgroupBarrier();
  }
  for (var key = begin; key < end; key += TILE_KEYS) {
    ${if_multiplying}{
      #use multiply_keys()
    }
    #if prefetches
      workgroupBarrier();
      #use put(2)
      #use put(3)
      // A thread waits for all its loads at once, so it must be done with the mask before it fetches.
      #if has_mask
        #use take_scores()
        #use fetch_step("key + TILE_KEYS")
      #else
        #use fetch_step("key + TILE_KEYS")
        #use take_scores()
      #end
    #else
      #use fetch_mask("key")
      #use fetch(3, "key")
      #use fetch(2, "key + TILE_KEYS")
      workgroupBarrier();
      #use take_scores()
    #end
    var added: F;
    if (peak - base > MOST_ABOVE_BASE) {
      atomicStore(&overflow, key);
    } else {
      #use weigh()
    }
    #if !prefetches
      #use put(2)
      #use put(3)
    #end
    if (workgroupUniformLoad(&overflow) == key) {
      #use move_base()
    }
    sum += added;
    ${if_multiplying}{
      #use multiply_values()
    }
  }
  #use store_totals()
}
