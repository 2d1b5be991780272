// A product straight from the buffers, with 4 results to a thread, for the naive and coalesced
// strategies.
#include "wgsl/emit/prelude.wgsl"
${buffers}
#include "kernels/matmul/gpu/wgsl/operands.wgsl"
#include "kernels/matmul/gpu/wgsl/epilogue.wgsl"

@compute @workgroup_size(${threads})
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
  let group = group_number(id);
  if (group >= P.end_group) { return; }
  let piece = group / P.groups_per_piece;
  let quads = P.cols / 4u;
  let t = group % P.groups_per_piece * ${threads}u + thread;
  let batch = t / (P.rows * quads);
  if (batch >= P.results) { return; }
  #if scalars
    let row = t % P.rows; let quad = t / P.rows % quads;
  #else
    let row = t / quads % P.rows; let quad = t % quads;
  #end
  #use locate(0, 0, "row")
  #use locate(1, 0, "quad * 4u")
  var sum = T();
  for (var k = piece * P.span; k < min((piece + 1u) * P.span, P.inner); k++) {
    #for side in 2
      #use read(side, 0, "k")
      #use evaluate(side, 0, 0, "factor${side}")
    #end
    sum += factor0 * factor1;
  }
  finish(piece, batch, row, quad, sum);
}
