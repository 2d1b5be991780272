// The gradient on matrix units. A subgroup's own lines and their totals stay in fragments throughout.
// In a step, the subgroups work out the scores and G V^T, the threads turn those into S' and W, and
// the subgroups add to the totals. Side 0 is that of the scores and of S', and side 1 the other.
#include "kernels/attention/gpu/gradient/common.wgsl"
#include "kernels/attention/gpu/halves.wgsl"
#let totalled_sides = owns_keys ? 2 : 1
#let row_units = tile_rows / subgroups / unit_m
#let key_quads = tile_keys / 4
// A thread has one vector of every `row_step`-th row of a block.
#let row_step = threads / key_quads
#let own_rows = tile_rows / row_step
// The padding spreads rows over the memory banks.
#let line_pitch = ceil_div(max(quads, value_quads), slab_quads) * slab_quads + 2
#let pitch = key_quads + 2
#let block = tile_rows * pitch
#let lines = tile_keys * line_pitch
var<workgroup> others: array<H, ${(prefetches ? 4 : 2) * lines}>;
var<workgroup> weights: array<H, ${totalled_sides * block}>;
var<workgroup> sums: array<F, ${2 * block}>;
// Small weights keep their digits in f16.
const LIFT = 1024.0;

// Declares, fetches or puts the other lines of a step.
#macro move_others(stage, key)
  #for side in 2
    #let b = side ? other_valuer : other_scorer
    #let width = side ? value_quads : quads
    #let padded = ceil_div(4 * width, unit_k) * unit_k / 4
    #if stage == 0
      #use declare_lines(b, padded)
    #elif stage == 1
      #use fetch_lines(b, key, width, padded)
    #else
      #use put_lines(b, "others", "filled + ${side * lines}u + ", line_pitch, width, padded)
    #end
  #end
#end

// Puts the lines from `key` on, which have been fetched, and fetches the next.
#macro advance(key)
  if (${key} < end) {
    #use move_others(2, key)
  }
  if (${key} + TILE_KEYS < end) {
    #use move_others(1, "${key} + TILE_KEYS")
  }
#end

#macro load_left(name, side, r, k)
  #use load_fragment(name, "Left", "weights", "unit_at + ${side * block + r * unit_m * pitch + k * unit_k / 4}u", pitch, 1)
#end

// Own lines come in, and totals go out, as many columns at a time as a step has other lines.
#macro take_own(side)
  #let b = side ? own_valuer : own_scorer
  #let width = side ? value_quads : quads
  #let chunks = ceil_div(width, key_quads)
  #let chunk_steps = tile_keys / unit_k
  #for i in own_rows
    #let line = "first_row + y + ${i * row_step}u"
    #for c in chunks
      let own${side}_${c}_${i} = halves${b}(at${b}(${line}, ${line}) + min(x + ${c * key_quads}u, ${width - 1}u) * 4u);
    #end
  #end
  #for c in chunks
    #for i in own_rows
      weights[thread_at + ${i * row_step * pitch}u] = select(H(), rounded${b}(own${side}_${c}_${i}), x + ${c * key_quads}u < ${width}u);
    #end
    workgroupBarrier();
    #for k in min(chunk_steps, ceil_div(4 * width, unit_k) - c * chunk_steps)
      #for r in row_units
        #let name = "left${side}_${r}_${c * chunk_steps + k}"
        var ${name}: Left;
        ${if_multiplying}{
          #use load_left("part", 0, r, k)
          ${name} = part;
        }
      #end
    #end
    workgroupBarrier();
  #end
#end

#macro multiply_depths(side)
  #for c in tile_keys / unit_n
    {
      #for r in row_units
        var scores${r} = Sums();
      #end
      #for k in ceil_div(4 * (side ? value_quads : quads), unit_k)
        #use load_fragment("part${k}", "Right", "others", "used + ${side * lines + c * unit_n * line_pitch + k * unit_k / 4}u", line_pitch, 0)
        #for r in row_units
          #use multiply_fragments("scores${r}", "left${side}_${r}_${k}", "part${k}")
        #end
      #end
      #for r in row_units
        #use store_fragment("scores${r}", "sums", "unit_at + ${side * block + r * unit_m * pitch + c * unit_n / 4}u", pitch, 1)
      #end
    }
  #end
#end

#macro weigh()
  #for i in own_rows
    {
      #let notes = owns_keys ? "notes" : "note${i}"
      let at = thread_at + ${i * row_step * pitch}u;
      let weight = weights_of(sums[at] * scale, U(first_row + y + ${i * row_step}u), other, F(${notes}[0]), F(${notes}[1]));
      weights[at] = to_halves(slopes_of(weight, sums[at + ${block}u], F(${notes}[2])));
      #if owns_keys
        weights[at + ${block}u] = to_halves(value_weights(weight) * LIFT);
      #end
    }
  #end
#end

#macro add_to_totals(side)
  #for k in tile_keys / unit_k
    {
      #for r in row_units
        #use load_left("weights${r}", side, r, k)
      #end
      #for c in ceil_div(4 * (side ? value_quads : quads), unit_n)
        #use load_fragment("part${c}", "Right", "others", "used + ${side * lines + k * unit_k * line_pitch + c * unit_n / 4}u", line_pitch, 1)
        #for r in row_units
          #use multiply_fragments("totals${side}_${r}_${c}", "weights${r}", "part${c}")
        #end
      #end
    }
  #end
#end

#macro store_totals(side)
  #let width = side ? value_quads : quads
  #let chunk_columns = tile_keys / unit_n
  #for chunk in ceil_div(width, key_quads)
    ${if_multiplying}{
      #for c in min(chunk_columns, ceil_div(4 * width, unit_n) - chunk * chunk_columns)
        #for r in row_units
          #use store_fragment("totals${side}_${r}_${chunk * chunk_columns + c}", "sums", "unit_at + ${r * unit_m * pitch + c * unit_n / 4}u", pitch, 1)
        #end
      #end
    }
    workgroupBarrier();
    #for i in own_rows
      store(first_row + y + ${i * row_step}u, x + ${chunk * key_quads}u, sums[thread_at + ${i * row_step * pitch}u]${side ? " / LIFT, true" : ", false"});
    #end
    workgroupBarrier();
  #end
#end

@compute @workgroup_size(${threads})
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32,
  @builtin(subgroup_id) subgroup: u32) {
  let group = group_number(id);
  if (group >= P.end_group) { return; }
  #use find_lines()
  let x = thread % ${key_quads}u;
  let y = thread / ${key_quads}u;
  let thread_at = y * ${pitch}u + x;
  let unit_at = subgroup * ${row_units * unit_m * pitch}u;
  #for side in totalled_sides
    #for r in row_units
      #for c in ceil_div(4 * (side ? value_quads : quads), unit_n)
        var totals${side}_${r}_${c} = Sums();
      #end
    #end
  #end
  #for i in owns_keys ? 0 : own_rows
    let note${i} = load5(first_row + y + ${i * row_step}u, 0u);
  #end
  #use move_others(0, "")
  #use move_others(1, "begin")
  #use take_own(0)
  #use take_own(1)
  // Where the other lines were last put. With room for two steps', the next go in while these are used.
  var filled = 0u;
  #use advance("begin")
  workgroupBarrier();

  for (var key = begin; key < end; key += TILE_KEYS) {
    let used = filled;
    let other = key + x * 4u + LANES;
    #if owns_keys
      let notes = notes_of(other);
    #end
    ${if_multiplying}{
      #use multiply_depths(0)
      #use multiply_depths(1)
    }
    workgroupBarrier();
    #if prefetches
      filled = ${2 * lines}u - used;
      #use advance("key + TILE_KEYS")
    #end
    #use weigh()
    workgroupBarrier();
    ${if_multiplying}{
      #for side in totalled_sides
        #use add_to_totals(side)
      #end
    }
    #if !prefetches
      workgroupBarrier();
      #use advance("key + TILE_KEYS")
      workgroupBarrier();
    #end
  }
  #for side in totalled_sides
    #use store_totals(side)
  #end
}
