// Two products like matmul's, between the workgroup's own lines and TILE_KEYS others from `key` on.
// In the forward pass those are queries and keys. A thread has the scores of `row_blocks` times 4 own
// lines and of every ACROSS-th other, and then those own lines' totals in every ACROSS-th vector of
// the depth. The slab holds `slab_quads` vectors of each line, or 4 times as many whole lines as
// values; the next is fetched while it is multiplied.
//
// Macros take buffers by number. Scores are products of 1 and 2, or of 3 and 4, either of which may hold
// the own lines. No lines that serve as values have more than `widest` vectors.
#let row_blocks = tile_rows * across / threads / 4
#let key_blocks = tile_keys / across / 4
#let own_loads = ceil_div(tile_rows * slab_quads, threads)
#let other_loads = ceil_div(tile_keys * slab_quads, threads)
#let slab_values = 4 * slab_quads
// The blocks of threads that lie `together` take turns, which keeps them in different memory banks.
#let block_step = 4 * together
#let weight_step = together * (tile_keys + 1)
const SLAB_QUADS = ${slab_quads}u; const SLAB_VALUES = ${slab_values}u;
// Odd, so that neighbouring rows start in different memory banks.
const PITCH = SLAB_QUADS + 1u;
const KEYS_AT = TILE_ROWS * PITCH;
var<workgroup> slab: array<F, ${max(max((tile_rows + tile_keys) * (slab_quads + 1), slab_values * widest), threads * row_blocks)}>;
var<workgroup> weights: array<F, TILE_ROWS / 4u * (TILE_KEYS + 1u)>;
fn slab_block(at: u32, step: u32) -> M {
  return M(slab[at], slab[at + step], slab[at + 2u * step], slab[at + 3u * step]);
}

#macro find_blocks()
  let own_row = y / ${together}u * ${block_step * row_blocks}u + y % ${together}u * 4u;
  let own_weights = own_row / 4u * (TILE_KEYS + 1u);
  #for i in own_loads
    var next_own${i}: U;
  #end
  #for i in other_loads
    var next_other${i}: U;
  #end
#end

#macro find_own_lines(own)
  #for i in own_loads
    let own_line${own}_${i} = first_row + thread / SLAB_QUADS + ${i * threads / slab_quads}u;
    let own_at${own}_${i} = at${own}(own_line${own}_${i}, own_line${own}_${i});
  #end
#end

#macro fetch_depths(own, key, d)
  #let other = own % 2 ? own + 1 : own - 1
  #let width = own < 3 ? quads : value_quads
  let quad = min(${d} + thread % SLAB_QUADS, ${width - 1}u);
  #for i in own_loads
    next_own${i} = raw${own}(own_at${own}_${i} + quad * 4u);
  #end
  #for i in other_loads
    next_other${i} = fetch${other}(${key} + thread / SLAB_QUADS + ${i * threads / slab_quads}u, quad);
  #end
#end

// Queries take the scale, so that every kernel rounds a score alike. Lines are 0 past their ends.
#macro put_depths(side, b, width, start, lines)
  #for i in ceil_div(lines * slab_quads, threads)
    #let value = "decode${b}(next_${side}${i})${b == 1 ? " * scale" : ""}"
    if (thread + ${i * threads}u < ${lines * slab_quads}u) {
      slab[${start} + to + ${i * threads / slab_quads}u * PITCH] =
        ${width % slab_quads ? "select(F(), ${value}, d + thread % SLAB_QUADS < ${width}u)" : value};
    }
  #end
#end

#macro add_to_scores()
  for (var first = 0u; first < SLAB_QUADS; first += ${unroll}u) {
    #for q in unroll
      {
        #for r in row_blocks
          let own${r} = transpose(slab_block((own_row + ${block_step * r}u) * PITCH + first + ${q}u, PITCH));
        #end
        #for c in key_blocks
          let others${c} = slab_block(KEYS_AT + (x + ${4 * c * across}u) * PITCH + first + ${q}u, ACROSS * PITCH);
          #for r in row_blocks
            scores${r}_${c} = add_product(scores${r}_${c}, own${r}, others${c});
          #end
        #end
      }
    #end
  }
#end

// Declares the scores, and works them out. The first slab has been fetched.
#macro multiply_depths(own)
  #let other = own % 2 ? own + 1 : own - 1
  #let width = own < 3 ? quads : value_quads
  #for r in row_blocks
    #for c in key_blocks
      var scores${r}_${c} = M();
    #end
  #end
  for (var d = 0u; d < ${width}u; d += SLAB_QUADS) {
    let to = thread / SLAB_QUADS * PITCH + thread % SLAB_QUADS;
    #use put_depths("own", own, width, "0u", tile_rows)
    #use put_depths("other", other, width, "KEYS_AT", tile_keys)
    workgroupBarrier();
    if (d + SLAB_QUADS < ${width}u) {
      #use fetch_depths(own, "key", "d + SLAB_QUADS")
    }
    if (has_rows) {
      #use add_to_scores()
    }
    workgroupBarrier();
  }
#end

#macro start_totals(totals, width)
  #for r in row_blocks
    #for c in ceil_div(width, across)
      var ${totals}${r}_${c} = M();
    #end
  #end
#end

#macro fetch_values(b, key, declaration)
  #let width = b < 3 ? quads : value_quads
  #for i in ceil_div(slab_values * width, threads)
    ${declaration}next_value${i} = fetch${b}(${key} + (thread + ${i * threads}u) / ${width}u, (thread + ${i * threads}u) % ${width}u);
  #end
#end

#macro start_values(b)
  #use fetch_values(b, "key", "var ")
#end

#macro add_outer(totals, c)
  #for i in 4
    #for n in row_blocks
      #let r = i % 2 ? row_blocks - 1 - n : n
      #use add_to("${totals}${r}_${c}[${i}]", "weight${r}", "value${c}[${i}]", i % 2)
    #end
  #end
#end

#macro add_to_totals(totals, width)
  for (var first = 0u; first < SLAB_VALUES; first += ${unroll * unroll}u) {
    #for k in unroll * unroll
      {
        #for r in row_blocks
          let weight${r} = weights[own_weights + j + first + ${r * weight_step + k}u];
        #end
        #for c in ceil_div(width, across)
          let value${c} = slab[(first + ${k}u) * ${width}u + min(x + ${c * across}u, ${width - 1}u)];
          #use add_outer(totals, c)
        #end
      }
    #end
  }
#end

// Adds the weights times the lines of buffer b. It ends by fetching for the next multiply_depths.
#macro multiply_values(totals, b, next_own, next_key)
  #let width = b < 3 ? quads : value_quads
  let count = min(end - key, TILE_KEYS);
  for (var j = 0u; j < count; j += SLAB_VALUES) {
    #for i in ceil_div(slab_values * width, threads)
      if (thread + ${i * threads}u < ${slab_values * width}u) { slab[thread + ${i * threads}u] = decode${b}(next_value${i}); }
    #end
    workgroupBarrier();
    if (j + SLAB_VALUES < count) {
      #use fetch_values(b, "key + j + SLAB_VALUES", "")
    } else if (${next_key} < end) {
      #use fetch_depths(next_own, next_key, "0u")
    }
    if (has_rows) {
      #use add_to_totals(totals, width)
    }
    workgroupBarrier();
  }
#end
