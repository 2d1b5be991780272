// The gradient in f32, with the own lines in workgroup memory.
#include "kernels/attention/gpu/gradient/common.wgsl"
#let own_sides = 2
#include "kernels/attention/gpu/blocks.wgsl"

// Turns the scores into W, and the products G V^T into S'.
#macro weigh()
  #for c in scores
    #let notes = owns_keys ? "note${c}" : "notes"
    weights${c} = weights_of(weights${c}, own_lines, U(key + x + ${c * across}u), F(${notes}[0]), F(${notes}[1]));
    slopes${c} = slopes_of(weights${c}, slopes${c}, F(${notes}[2]));
    weights${c} = value_weights(weights${c});
  #end
#end

@compute @workgroup_size(${threads})
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
  let group = group_number(id);
  if (group >= P.end_group) { return; }
  #use find_lines()
  #use find_place()
  let own_lines = first_row + y * 4u + LANES;
  #use declare_others()
  #for c in columns
    var totals${c} = M();
    var value_totals${c} = M();
  #end
  #use fetch("begin", 2)
  #use take_own(0, own_scorer)
  #use take_own(1, own_valuer)
  #if !owns_keys
    let notes = notes_of(own_lines);
  #end

  for (var key = begin; key < end; key += TILE_KEYS) {
    #use put(0, owns_keys ? " * scale" : "")
    #use put(1, "")
    workgroupBarrier();
    #use multiply_depths(0, "weights")
    #for c in owns_keys ? scores : 0
      let note${c} = load5(key + x + ${c * across}u, 0u);
    #end
    #use multiply_depths(1, "slopes")
    #use weigh()
    workgroupBarrier();
    #if owns_keys
      // W takes the place of the queries, which then come again.
      #use put_weights(0, "weights")
      workgroupBarrier();
      #use fetch("key", 1)
      #use multiply_values(1, "value_totals")
      #use put(0, "")
    #end
    #use put_weights(1, "slopes")
    workgroupBarrier();
    #use fetch("key + TILE_KEYS", 2)
    #use multiply_values(0, "totals")
  }

  #for c in columns
    #for i in 4
      store(own_lines[${i}], x + ${c * across}u, transpose(totals${c})[${i}], false);
      #if owns_keys
        store(own_lines[${i}], x + ${c * across}u, transpose(value_totals${c})[${i}], true);
      #end
    #end
  #end
}
