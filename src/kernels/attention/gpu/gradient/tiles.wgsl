// The gradient in f32. A step's weights wait in workgroup memory, where they become S'.
#include "kernels/attention/gpu/gradient/common.wgsl"
#let widest = max(quads, value_quads)
#include "kernels/attention/gpu/slabs.wgsl"
// S' also needs those that dropout takes out of the values' product, so then all wait in registers too.
#let holds = state_buffer && owns_keys

// Turns the scores into weights; or with `again`, turns those into S', as the scores are G V^T.
#macro weigh(again)
  #for r in row_blocks
    let own${r} = first_row + own_row + ${block_step * r}u + LANES;
    #if !owns_keys
      let notes${r} = notes_of(own${r});
    #end
  #end
  #for k in 4 * key_blocks
    {
      let other = key + x + ${k * across}u;
      #if owns_keys
        let note = load5(other, 0u);
      #end
      #for r in row_blocks
        #let weight = "weights[own_weights + ${r * weight_step + k * across}u + x]"
        #let scores = "scores${r}_${k / 4}[${k % 4}]"
        #let notes = owns_keys ? "note" : "notes${r}"
        #let source = holds ? "held${r}_${k}" : weight
        #if again
          ${weight} = slopes_of(${source}, ${scores}, F(${notes}[2]));
        #else
          ${source} = weights_of(${scores}, own${r}, U(other), F(${notes}[0]), F(${notes}[1]));
          #if holds
            ${weight} = value_weights(${source});
          #end
        #end
      #end
    }
  #end
#end

#macro store_totals(totals, width, by_value)
  #for r in row_blocks
    #for c in ceil_div(width, across)
      #for i in 4
        store(first_row + own_row + ${block_step * r + i}u, x + ${c * across}u, transpose(${totals}${r}_${c})[${i}], ${by_value});
      #end
    #end
  #end
#end

@compute @workgroup_size(${threads})
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
  let group = group_number(id);
  if (group >= P.end_group) { return; }
  #use find_lines()
  #use find_place()
  #use find_blocks()
  #use find_own_lines(own_scorer)
  #use find_own_lines(own_valuer)
  #use start_totals("totals", quads)
  #if owns_keys
    #use start_totals("value_totals", value_quads)
  #end

  if (begin < end) {
    #use fetch_depths(own_scorer, "begin", "0u")
  }
  for (var key = begin; key < end; key += TILE_KEYS) {
    // On the causal edge, some threads' lines meet none of the others.
    let ahead = i32(key) - i32(first_row + own_row) - low;
    let has_rows = first_row + own_row <= last_row && ahead > -i32(TILE_KEYS) && ahead < band + ${block_step * (row_blocks - 1) + 3};
    #for r in holds ? row_blocks : 0
      #for k in 4 * key_blocks
        var held${r}_${k}: F;
      #end
    #end
    {
      #use multiply_depths(own_scorer)
      #if owns_keys
        #use start_values(4)
        #use weigh(0)
        #use multiply_values("value_totals", 4, 3, "key")
      #else
        #use fetch_depths(4, "key", "0u")
        #use weigh(0)
      #end
    }
    #use multiply_depths(own_valuer)
    #use start_values(other_scorer)
    #use weigh(1)
    #use multiply_values("totals", other_scorer, own_scorer, "key + TILE_KEYS")
  }

  #use store_totals("totals", quads, "false")
  #if owns_keys
    #use store_totals("value_totals", value_quads, "true")
  #end
}
