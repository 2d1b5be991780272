// Each thread finds the first pair of one group. A row has P.results groups, which is 2^P.lanes.
#include "kernels/sort/gpu/pairs.wgsl"

@compute @workgroup_size(${threads})
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
  let group = group_number(id);
  if (group >= P.end_group) { return; }
  let result = group * ${threads}u + thread;
  let row = result >> P.lanes;
  if (row >= P.n0) { return; }
  let first = result & (P.results - 1u);
  // Past the end, the last element is read again.
  let last = first + (((P.n2 - 1u - first) >> P.lanes) << P.lanes);
  var best = LAST_PAIR;
  for (var at = first; at <= last; at += ${unroll}u * P.results) {
    #for i in unroll
      let pair${i} = pair_at(row, min(at + ${i}u * P.results, last));
    #end
    #for i in unroll
      best = select(best, pair${i}, precedes(pair${i}, best));
    #end
  }
  put(row, first, best);
}
