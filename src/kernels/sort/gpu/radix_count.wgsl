// Counts how often each digit, the byte at bit P.lanes of a key, occurs in one of a row's P.cols
// tiles. The counts of one digit lie side by side, ready for their running sum.
#include "kernels/sort/gpu/pairs.wgsl"
var<workgroup> counts: array<atomic<u32>, 256>;

@compute @workgroup_size(${threads})
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
  let group = group_number(id);
  if (group >= P.end_group) { return; }
  let row = group / P.cols;
  let tile = group - row * P.cols;
  let first = tile * ${threads * unroll}u + thread;
  #for i in unroll
    let key${i} = pair_at(row, min(first + ${i * threads}u, P.n2 - 1u)).y;
  #end
  for (var digit = thread; digit < 256u; digit += ${threads}u) { atomicStore(&counts[digit], 0u); }
  workgroupBarrier();
  #for i in unroll
    if (first + ${i * threads}u < P.n2) { atomicAdd(&counts[(key${i} >> P.lanes) & 255u], 1u); }
  #end
  workgroupBarrier();
  for (var digit = thread; digit < 256u; digit += ${threads}u) {
    put(row, digit * P.cols + tile, Pair(atomicLoad(&counts[digit])));
  }
}
