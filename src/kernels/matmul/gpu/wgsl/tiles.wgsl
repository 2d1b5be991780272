// The tiled product. The next slabs are fetched while these are multiplied.
#include "wgsl/emit/prelude.wgsl"
${buffers}
// Two teams of threads may take turns to load. A slab then has two steps to arrive, and one team multiplies
// while the other fetches. Two sets of registers would not do: NVIDIA's compiler waits for both at once.
#let teams = in_octets(0) && in_octets(1) ? 2 : 1
#let loaders = threads / teams
#include "kernels/matmul/gpu/wgsl/operands.wgsl"
#include "kernels/matmul/gpu/wgsl/loader.wgsl"
#if subgroups
  #include "kernels/matmul/gpu/wgsl/units.wgsl"
  #include "kernels/matmul/gpu/wgsl/runs.wgsl"
  #include "kernels/matmul/gpu/wgsl/octets.wgsl"
#else
  #include "kernels/matmul/gpu/wgsl/registers.wgsl"
#end
#include "kernels/matmul/gpu/wgsl/epilogue.wgsl"

@compute @workgroup_size(${threads})
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32${subgroups ? ", @builtin(subgroup_id) subgroup: u32" : ""}) {
  let group = group_number(id);
  if (group >= P.end_group) { return; }
  let tiles_m = (P.rows + ${tile_m - 1}u) / ${tile_m}u;
  let tiles_n = (P.cols + ${tile_n - 1}u) / ${tile_n}u;
  let piece = group / P.groups_per_piece;
  let batch = group % P.groups_per_piece / (tiles_m * tiles_n);
  let tile = group % (tiles_m * tiles_n);
  // Tiles run in bands of 8 rows, so that those in flight together share operands in the cache.
  let band = tile / (8u * tiles_n);
  let band_rows = min(tiles_m - band * 8u, 8u);
  let in_band = tile - band * 8u * tiles_n;
  let first0 = (band * 8u + in_band % band_rows) * ${tile_m}u;
  let first1 = in_band / band_rows * ${tile_n}u;
  let begin = piece * P.span;
  let end = min(begin + P.span, P.inner);
  var half0 = 0u;
  var half1 = 0u;
  var own_k = begin + thread / ${loaders}u * ${tile_k}u;
  #use prepare_loader()
  #use begin_sums()

  #let first_k = teams == 2 ? "own_k" : "begin"
  // A few rows are bound by memory, so their loads start before the barrier.
  #let fetches_early = subgroups && tile_m <= 16
  if (${first_k} < end)
    #use load_slabs(FETCH, first_k)
  for (var k = begin; k < end; k += ${tile_k}u) {
    let has_turn = ${teams == 2 ? "own_k == k" : "true"};
    if (has_turn) {
      #use load_slabs(DELIVER, "k")
      own_k += ${teams * tile_k}u;
    }
    ${fetches_early ? "" : "workgroupBarrier();"}
    if (has_turn && k + ${teams * tile_k}u < end)
      #use load_slabs(FETCH, "k + ${teams * tile_k}u")
    ${fetches_early ? "workgroupBarrier();" : ""}
    #use multiply_slabs()
    #if slabs == 2
      half0 ^= ${slab_vectors(0)}u; half1 ^= ${slab_vectors(1)}u;
    #else
      workgroupBarrier();
    #end
  }
  #use finish_sums()
}
