// A few rows times a large matrix, which passes once from memory to registers. A thread has thread_m
// rows of `own_quads` quads of columns, and `lanes` threads share out k, four places at a time.
#include "wgsl/emit/prelude.wgsl"
${buffers}
#include "kernels/matmul/gpu/wgsl/operands.wgsl"
#include "kernels/matmul/gpu/wgsl/epilogue.wgsl"
#let own_quads = thread_n / 4
#let teams = threads / lanes
#let row_quads = ceil_div(thread_m, 4)
#let round_rows = min(thread_m, 4)
var<workgroup> partial: array<T, ${round_rows * threads}>;

// Four vectors of the matrix: one along k for each column of a quad, or one across it for each k.
#macro for_each_vector(u, q, reads)
  #for i in 4
    #let item = "${u}_${q}_${k_vectors(1) ? 0 : i}"
    #if !reads
      #use evaluate(1, item, k_vectors(1) ? i : 0, "loaded${u}_${q}_${i}")
      #let inside = k_vectors(1) ? "k${u} + LANES < U(P.inner)" : "k${u} + ${i}u < P.inner"
      let b${u}_${q}_${i} = ${whole_steps ? "loaded${u}_${q}_${i}" : "select(T(), loaded${u}_${q}_${i}, ${inside})"};
    #elif !k_vectors(1) || i == 0
      #use locate(1, item, "first_column${q}")
      #use read(1, item, "k${u} + ${i}u")
    #end
  #end
#end

#macro multiply(u)
  #for q in own_quads
    #use for_each_vector(u, q, 0)
  #end
  #for row in thread_m
    #use evaluate(0, "${u}_${row / 4}", row % 4, "row${u}_${row}")
    let a${u}_${row} = ${whole_steps ? "row${u}_${row}" : "select(T(), row${u}_${row}, k${u} + LANES < U(P.inner))"};
    #for q in own_quads
      #for i in 4
        #let b = "b${u}_${q}_"
        #let quad = k_vectors(1) ? "T(${b}0[${i}], ${b}1[${i}], ${b}2[${i}], ${b}3[${i}])" : "${b}${i}"
        sum${row}_${q} = fma(T(a${u}_${row}[${i}]), ${quad}, sum${row}_${q});
      #end
    #end
  #end
#end

// Adds up the lanes' sums of some rows, in two rounds.
#macro finish_rows(first_row, q)
  #let totals = round_rows * teams
  #let parts = threads / totals
  #for r in round_rows
    partial[${r * threads}u + thread] = sum${first_row + r}_${q};
  #end
  workgroupBarrier();
  {
    let total = thread % ${totals}u;
    let first = total / ${teams}u * ${threads}u + total % ${teams}u * ${team_pitch}u;
    let own = first + thread / ${totals}u * ${lane_pitch}u;
    var sum = partial[own];
    #for r in round_rows - 1
      sum += partial[own + ${(r + 1) * parts * lane_pitch}u];
    #end
    partial[own] = sum;
    workgroupBarrier();
    if (thread < ${totals}u) {
      #for part in parts - 1
        sum += partial[first + ${(part + 1) * lane_pitch}u];
      #end
      finish(piece, batch, ${first_row}u + total / ${teams}u, first_quad + ${q * teams}u + total % ${teams}u, sum);
    }
  }
  workgroupBarrier();
#end

@compute @workgroup_size(${threads})
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
  let group = group_number(id);
  if (group >= P.end_group) { return; }
  let tiles = (P.cols + ${teams * thread_n - 1}u) / ${teams * thread_n}u;
  let piece = group / P.groups_per_piece;
  let batch = group % P.groups_per_piece / tiles;
  let first_quad = group % tiles * ${teams * own_quads}u;
  // Neighbouring threads read neighbouring memory.
  #let lane_pitch = along_k(1) ? 1 : teams
  #let team_pitch = along_k(1) ? lanes : 1
  let lane = thread / ${lane_pitch}u % ${lanes}u;
  #for q in own_quads
    let first_column${q} = (first_quad + ${q * teams}u + thread / ${team_pitch}u % ${teams}u) * 4u;
    #for row in thread_m
      var sum${row}_${q} = T();
    #end
  #end
  let end = min((piece + 1u) * P.span, P.inner);
  for (var k = piece * P.span; k < end; k += ${tile_k}u) {
    #for u in unroll
      let k${u} = k + (lane + ${u * lanes}u) * 4u;
      #for q in own_quads
        #use for_each_vector(u, q, 1)
      #end
    #end
    #for u in unroll
      #for quad in row_quads
        #use locate(0, "${u}_${quad}", "${quad * 4}u")
        #use read(0, "${u}_${quad}", "k${u}")
      #end
      #use multiply(u)
    #end
  }
  #for q in own_quads
    #for quad in row_quads
      #use finish_rows(quad * 4, q)
    #end
  #end
}
