// The first position of a row's greatest element, or of a NaN. P.own0 flips the signs for argmin.
#include "kernels/summary/gpu/rows.wgsl"

// A key in the order of the elements, and a position.
var<workgroup> partial: array<vec2i, ${threads}>;
fn joined(a: vec2i, b: vec2i) -> vec2i {
  return select(a, b, (b.x > a.x) | ((b.x == a.x) & (b.y < a.y)));
}

fn key_of(x: F) -> I {
  return select(ordinal_of(bitcast<F>(bitcast<U>(x) ^ U(P.own0))), I(0x7fffffff), isnan_f(x));
}

@compute @workgroup_size(${threads})
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
  #use find_row()
  var best = I(-0x7fffffff);
  var place = I();
  for (var first = 0u; first < P.n1; first += ${step}u) {
    #use load_blocks()
    #for u in unroll
      let key_${u} = key_of(element_${u});
      place = select(place, I(at_${u}), key_${u} > best);
      best = max(best, key_${u});
    #end
  }
  #for i in 4
    let lane${i} = vec2i(best[${i}], place[${i}]);
  #end
  #use join_threads("joined(joined(lane0, lane1), joined(lane2, lane3))")
  if (thread == 0u) { write(c0, u32(partial[0].y)); }
}
