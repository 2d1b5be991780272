// Many rows, whose queries stay in workgroup memory.
#include "kernels/attention/gpu/common.wgsl"
#let own_sides = 1
#let other_scorer = 2
#let other_valuer = 3
#include "kernels/attention/gpu/blocks.wgsl"
// Each thread's part of its rows' peaks, and at the end of their sums.
var<workgroup> parts: array<F, THREADS>;

// Turns the scores into weights, relative to each row's greatest so far.
#macro weigh()
  var own_peak = peak;
  #for c in scores
    weights${c} = masked(weights${c}, key + x + ${c * across}u);
    own_peak = max(own_peak, weights${c});
  #end
  parts[x * ${own_quads}u + y] = own_peak;
  workgroupBarrier();
  let before = peak;
  #for i in across
    peak = max(peak, parts[${i * own_quads}u + y]);
  #end
  let kept = score_weight(before - peak);
  sum *= kept;
  #for c in scores
    weights${c} = score_weight(weights${c} - peak);
    sum += weights${c};
    #if state_buffer
      weights${c} = dropped(weights${c}, rows, key + x + ${c * across}u);
    #end
  #end
  #for c in columns
    totals${c} = scale_rows(totals${c}, kept);
  #end
#end

@compute @workgroup_size(${threads})
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
  let group = group_number(id);
  if (group >= P.end_group) { return; }
  #use find_rows()
  #use take_rows("first_row + y * 4u")
  #use declare_others()
  var peak = F(NO_PEAK);
  var sum = F();
  #for c in columns
    var totals${c} = M();
  #end
  #use fetch("begin", 2)
  #use take_own(0, 1)

  for (var key = begin; key < end; key += TILE_KEYS) {
    #use put(0, "")
    #use put(1, "")
    workgroupBarrier();
    #use multiply_depths(0, "weights")
    #use weigh()
    #use put_weights(0, "weights")
    workgroupBarrier();
    #use fetch("key + TILE_KEYS", 2)
    #use multiply_values(1, "totals")
  }

  parts[x * ${own_quads}u + y] = sum;
  workgroupBarrier();
  sum = F();
  #for i in across
    sum += parts[${i * own_quads}u + y];
  #end
  #for c in columns
    #for i in 4
      store(rows[${i}], x + ${c * across}u, transpose(totals${c})[${i}], peak[${i}], sum[${i}]);
    #end
  #end
}
