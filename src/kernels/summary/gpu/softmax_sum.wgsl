// A row's greatest element, and the sum of its elements' exponentials relative to that.
#include "kernels/summary/gpu/rows.wgsl"

// A peak, and the sum that goes with it.
var<workgroup> partial: array<vec2f, ${threads}>;
fn joined(a: vec2f, b: vec2f) -> vec2f {
  let peak = max(a.x, b.x);
  let kept = exp_of_minus_size(F(a.x, b.x, 0.0, 0.0) - peak);
  return vec2f(peak, a.y * kept.x + b.y * kept.y);
}

@compute @workgroup_size(${threads})
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
  #use find_row()
  // It is finite, so that a block of -infinity weighs 0.
  var peak = F(-0x1.fffffep127f);
  var sum = F();
  for (var first = 0u; first < P.n1; first += ${step}u) {
    #use load_blocks()
    let before = peak;
    #for u in unroll
      peak = max(peak, element_${u});
    #end
    var block = F();
    #for u in unroll
      block += select(F(), exp_of_minus_size(element_${u} - peak), inside_${u});
    #end
    sum = sum * exp_of_minus_size(before - peak) + block;
  }
  #for i in 4
    let lane${i} = vec2f(peak[${i}], sum[${i}]);
  #end
  #use join_threads("joined(joined(lane0, lane1), joined(lane2, lane3))")
  if (thread == 0u) {
    write(c0 * 2u, bitcast<u32>(partial[0].x));
    write(c0 * 2u + 1u, bitcast<u32>(partial[0].y));
  }
}
