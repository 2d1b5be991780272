// The tiled product. The next slabs are fetched while these are multiplied.
#include "wgsl/emit/prelude.wgsl"
${buffers}
// Where memory sets the pace, two teams of threads take turns to load, so that two slabs are under way. Two
// sets of registers would not do: NVIDIA's compiler waits for both at once.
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

#macro swap_halves()
  #for side in slabs == 2 ? 2 : 0
    half${side} ^= ${slab_vectors(side)}u;
  #end
#end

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
  // With two slabs of each operand, where the one starts that is filled next.
  var half0 = 0u;
  var half1 = 0u;
  var own_k = begin${teams == 2 ? " + thread / ${loaders}u * ${tile_k}u" : ""};
  #use prepare_loader()
  #use begin_sums()

  if (own_k < end)
    #use load_slabs(FETCH, "own_k")
  #use multiply_slabs()
  #use finish_sums()
}
