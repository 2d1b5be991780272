// Vectors times block-quantised weights. A workgroup stages `tile_k` runs of the vector in its memory.
// A thread then meets one of those with a run from each of `thread_n` rows of weights, and ROW_LANES
// threads cover the length of those rows.
#include "wgsl/emit/prelude.wgsl"
${buffers}
#include "kernels/matmul/gpu/wgsl/operands.wgsl"
#include "kernels/matmul/gpu/wgsl/epilogue.wgsl"
#let w = buffer_of(1)
const THREADS = ${threads}u; const ROW_LANES = ${lanes}u; const QUADS = ${thread_n / 4}u;
const VECTORS = THREADS / ROW_LANES * QUADS;
var<workgroup> staged: array<U, ${staged_vectors}>;
#if vector_sum >= 0
  // A sum along the vector: first of the terms that this thread has staged, and in the epilogue of all.
  var<private> v${vector_sum}: F;
#end
var<private> vector_batch: u32;
var<private> vector_row: u32;
fn activation(k: u32) -> F {
  let batch = vector_batch;
  #use locate(0, 0, "vector_row")
  #use read(0, 0, "k")
  #use evaluate(0, 0, 0, "value")
  return value;
}
// The inner product: stage(), activations() and run_dot().
#include "kernels/matmul/gpu/wgsl/blocks_${int8 ? "int8" : "f32"}.wgsl"

@compute @workgroup_size(${threads})
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
  let group = group_number(id);
  if (group >= P.end_group) { return; }
  // Rows come first, so that workgroups that share weights run together.
  let tiles = (P.cols / 4u + VECTORS - 1u) / VECTORS;
  var piece = 0u; var batch = 0u; var row = 0u; var tile = group;
  // One vector is the common case, and a short kernel feels these divisions.
  if (P.groups_per_piece != tiles || group >= tiles) {
    piece = group / P.groups_per_piece;
    batch = group % P.groups_per_piece / (tiles * P.rows);
    row = group % P.rows;
    tile = group / P.rows % tiles;
  }
  let first_quad = tile * VECTORS;
  let lane = thread % ROW_LANES;
  let quad = thread / ROW_LANES * QUADS;
  let begin = piece * P.span;
  let end = min(begin + P.span, P.inner);
  vector_batch = batch;
  vector_row = row;
  #for col in thread_n
    let from${col} = (batch${access_of(1)}(batch) + line${access_of(1)}((first_quad + quad) * 4u + ${col}u)) / 32u + lane;
    var sum${col} = 0.0;
  #end

  for (var at = begin; at < end; at += ROW_LANES) {
    let live = at + lane < end;
    // The weights are on their way while the vector is staged. A lane past the end fetches from the
    // first group, which saves a branch. Steps of whole groups leave a run's place in its group alone.
    #let moved = lanes < 32 ? " + at" : ""
    #for col in thread_n
      #let group = lanes < 32 ? "(from${col} + at) / 32u" : "(from${col} / 32u + at / 32u)"
      let w${col} = fetch${w}(select(0u, ${group} * GROUP${w}, live), (from${col}${moved}) % 32u);
    #end
    let within = (at - begin) % ${tile_k}u;
    if (within == 0u) {
      if (at != begin) { workgroupBarrier(); }
      stage(at * 32u, min(end - at, ${tile_k}u), thread);
      workgroupBarrier();
    }
    if (live) {
      let x = activations(within + lane);
      #for col in thread_n
        sum${col} += run_dot(w${col}, (from${col}${moved}) % 32u, x);
      #end
    }
  }

  workgroupBarrier();
  #for q in thread_n / 4
    staged[(quad + ${q}u) * ROW_LANES + lane] = bitcast<U>(F(sum${4 * q}, sum${4 * q + 1}, sum${4 * q + 2}, sum${4 * q + 3}));
  #end
  #let parts = threads * thread_n / 4
  #if vector_sum >= 0
    staged[${parts}u + thread].x = bitcast<u32>(dot(v${vector_sum}, F(1)));
  #end
  // Adds up the lanes' sums in two rounds: to 8 for each result, then to 1.
  workgroupBarrier();
  for (var t = thread; t < VECTORS * 8u; t += THREADS) {
    let first = t / 8u * ROW_LANES + t % 8u;
    var sum = bitcast<F>(staged[first]);
    for (var i = 8u; i < ROW_LANES; i += 8u) { sum += bitcast<F>(staged[first + i]); }
    staged[first] = bitcast<U>(sum);
  }
  #if vector_sum >= 0
    if (thread >= THREADS - 16u) {
      var sum = 0.0;
      #for i in threads / 16
        sum += bitcast<f32>(staged[${parts + 16 * i}u + thread % 16u].x);
      #end
      staged[${parts}u + thread % 16u].x = bitcast<u32>(sum);
    }
  #end
  workgroupBarrier();
  if (thread < VECTORS) {
    #if vector_sum >= 0
      v${vector_sum} = F();
      #for i in 16
        v${vector_sum} += bitcast<f32>(staged[${parts + i}u].x);
      #end
    #end
    var sum = F();
    for (var i = 0u; i < 8u; i++) { sum += bitcast<F>(staged[thread * ROW_LANES + i]); }
    finish(piece, batch, row, first_quad + thread, sum);
  }
}
