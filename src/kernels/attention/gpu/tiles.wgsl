// Many rows, as two products like matmul's. A thread has the scores of `row_blocks` times 4 rows and of
// every ACROSS-th key, and then those rows' totals in every ACROSS-th vector of the depth. The slab
// holds `slab_quads` vectors of each query and key, or 4 times as many values;
// the next is fetched while it is multiplied.
#include "kernels/attention/gpu/common.wgsl"
#let row_blocks = tile_rows * across / threads / 4
#let key_blocks = tile_keys / across / 4
#let query_loads = ceil_div(tile_rows * slab_quads, threads)
#let key_loads = ceil_div(tile_keys * slab_quads, threads)
#let slab_values = 4 * slab_quads
#let value_loads = ceil_div(slab_values * value_quads, threads)
const SLAB_QUADS = ${slab_quads}u; const SLAB_VALUES = ${slab_values}u;
// Odd, so that neighbouring rows start in different memory banks.
const PITCH = SLAB_QUADS + 1u;
const KEYS_AT = TILE_ROWS * PITCH;
var<workgroup> slab: array<F, ${max(max((tile_rows + tile_keys) * (slab_quads + 1), slab_values * value_quads), threads * row_blocks)}>;
var<workgroup> weights: array<F, TILE_ROWS / 4u * (TILE_KEYS + 1u)>;
fn slab_block(at: u32, step: u32) -> M {
  return M(slab[at], slab[at + step], slab[at + 2u * step], slab[at + 3u * step]);
}

#macro fetch_depths(key, d)
  let quad = min(${d} + thread % SLAB_QUADS, QUADS - 1u);
  #for i in query_loads
    next_query${i} = vector1(query_at${i} + quad * 4u);
  #end
  #for i in key_loads
    next_key${i} = load2(${key} + thread / SLAB_QUADS + ${i * threads / slab_quads}u, quad);
  #end
#end

// Queries are 0 past the end of the depth.
#macro put_depths()
  let to = thread / SLAB_QUADS * PITCH + thread % SLAB_QUADS;
  let factor = ${quads % slab_quads ? "select(0.0, scale, d + thread % SLAB_QUADS < QUADS)" : "scale"};
  #for i in query_loads
    if (thread + ${i * threads}u < TILE_ROWS * SLAB_QUADS) { slab[to + ${i * threads / slab_quads}u * PITCH] = next_query${i} * factor; }
  #end
  #for i in key_loads
    #let value = quads % slab_quads ? "select(F(), next_key${i}, d + thread % SLAB_QUADS < QUADS)" : "next_key${i}"
    if (thread + ${i * threads}u < TILE_KEYS * SLAB_QUADS) { slab[KEYS_AT + to + ${i * threads / slab_quads}u * PITCH] = ${value}; }
  #end
#end

#macro add_to_scores()
  for (var first = 0u; first < SLAB_QUADS; first += ${unroll}u) {
    #for q in unroll
      {
        #for r in row_blocks
          let queries${r} = transpose(slab_block((own_row + ${4 * r}u) * PITCH + first + ${q}u, PITCH));
        #end
        #for c in key_blocks
          let keys${c} = slab_block(KEYS_AT + (x + ${4 * c * across}u) * PITCH + first + ${q}u, ACROSS * PITCH);
          #for r in row_blocks
            scores${r}_${c} = add_product(scores${r}_${c}, queries${r}, keys${c});
          #end
        #end
      }
    #end
  }
#end

// Turns the scores into weights, relative to each row's greatest so far. The slab carries the peaks.
#macro weigh()
  #for r in row_blocks
    #use take_rows("first_row + own_row + ${4 * r}u")
    var own_peak${r} = peak${r};
    #for c in key_blocks
      scores${r}_${c} = masked4(scores${r}_${c}, key + x + ${4 * c * across}u, ACROSS);
      own_peak${r} = max(own_peak${r}, row_peaks(scores${r}_${c}));
    #end
    slab[${r * threads}u + thread] = own_peak${r};
  #end
  workgroupBarrier();
  #for r in row_blocks
    {
      let before = peak${r};
      #for i in across
        peak${r} = max(peak${r}, slab[${r * threads + i}u + y * ACROSS]);
      #end
      let kept = score_weight(before - peak${r});
      sum${r} *= kept;
      #for c in key_blocks
        let block${c} = score_weights(scores${r}_${c}, peak${r});
        sum${r} += block${c}[0] + block${c}[1] + block${c}[2] + block${c}[3];
        #for i in 4
          weights[own_weights + ${r * (tile_keys + 1) + (4 * c + i) * across}u + x] = block${c}[${i}];
        #end
      #end
      #for c in columns
        totals${r}_${c} = scale_rows(totals${r}_${c}, kept);
      #end
    }
  #end
  workgroupBarrier();
#end

#macro fetch_values(key)
  #for i in value_loads
    next_value${i} = load3(${key} + (thread + ${i * threads}u) / VALUE_QUADS, (thread + ${i * threads}u) % VALUE_QUADS);
  #end
#end

#macro add_to_totals()
  for (var first = 0u; first < SLAB_VALUES; first += ${unroll * unroll}u) {
    #for k in unroll * unroll
      {
        #for r in row_blocks
          let weight${r} = weights[own_weights + j + first + ${r * (tile_keys + 1) + k}u];
        #end
        #for c in columns
          let value${c} = slab[(first + ${k}u) * VALUE_QUADS + min(x + ${c * across}u, VALUE_QUADS - 1u)];
          #for r in row_blocks
            totals${r}_${c} = add_outer(totals${r}_${c}, weight${r}, value${c});
          #end
        #end
      }
    #end
  }
#end

@compute @workgroup_size(${threads})
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
  let group = group_number(id);
  if (group >= P.end_group) { return; }
  #use find_rows()
  let own_row = y * ${4 * row_blocks}u;
  let own_weights = own_row / 4u * (TILE_KEYS + 1u);
  let has_rows = first_row + own_row < P.rows;
  #for i in query_loads
    let query_at${i} = at1(first_row + thread / SLAB_QUADS + ${i * threads / slab_quads}u, 0u);
    var next_query${i}: F;
  #end
  #for i in key_loads
    var next_key${i}: F;
  #end
  #for r in row_blocks
    var peak${r} = F(NO_PEAK);
    var sum${r} = F();
    #for c in columns
      var totals${r}_${c} = M();
    #end
  #end

  if (begin < end) {
    #use fetch_depths("begin", "0u")
  }
  for (var key = begin; key < end; key += TILE_KEYS) {
    #for r in row_blocks
      #for c in key_blocks
        var scores${r}_${c} = M();
      #end
    #end
    for (var d = 0u; d < QUADS; d += SLAB_QUADS) {
      #use put_depths()
      workgroupBarrier();
      if (d + SLAB_QUADS < QUADS) {
        #use fetch_depths("key", "d + SLAB_QUADS")
      }
      if (has_rows) {
        #use add_to_scores()
      }
      workgroupBarrier();
    }
    #for i in value_loads
      var next_value${i}: F;
    #end
    #use fetch_values("key")
    #use weigh()
    let count = min(end - key, TILE_KEYS);
    for (var j = 0u; j < count; j += SLAB_VALUES) {
      #for i in value_loads
        if (thread + ${i * threads}u < SLAB_VALUES * VALUE_QUADS) { slab[thread + ${i * threads}u] = next_value${i}; }
      #end
      workgroupBarrier();
      if (j + SLAB_VALUES < count) {
        #use fetch_values("key + j + SLAB_VALUES")
      } else if (key + TILE_KEYS < end) {
        #use fetch_depths("key + TILE_KEYS", "0u")
      }
      if (has_rows) {
        #use add_to_totals()
      }
      workgroupBarrier();
    }
  }

  #for r in row_blocks
    slab[${r * threads}u + thread] = sum${r};
  #end
  workgroupBarrier();
  #for r in row_blocks
    sum${r} = F();
    #for i in across
      sum${r} += slab[${r * threads + i}u + y * ACROSS];
    #end
    #for c in columns
      #for i in 4
        store(first_row + own_row + ${4 * r + i}u, x + ${c * across}u, transpose(totals${r}_${c})[${i}], peak${r}[${i}], sum${r}[${i}]);
      #end
    #end
  #end
}
