// Sorts blocks of 2^P.lanes pairs, as many as fill a tile. A row has P.inner elements to sort, in
// P.cols blocks, and the first P.span pairs of each block are kept.
#include "kernels/sort/gpu/pairs.wgsl"
#include "kernels/sort/gpu/bitonic.wgsl"

#if picks
  // For each row, P.rows positions. They stand for their groups, of which there are P.own1.
  @group(0) @binding(3) var<storage, read> picked: array<u32>;
  fn candidate(row: u32, i: u32) -> Pair {
    let turn = i / P.rows;
    let at = (picked[row * P.rows + i - turn * P.rows] & (P.own1 - 1u)) + turn * P.own1;
    return select(LAST_PAIR, pair_at(row, min(at, P.n2 - 1u)), at < P.n2);
  }
#else
  fn candidate(row: u32, i: u32) -> Pair { return pair_at(row, i); }
#end

struct Place { row: u32, block: u32, within: u32 }

fn place_of(group: u32, i: u32) -> Place {
  let block = group * (${threads * unroll}u >> P.lanes) + (i >> P.lanes);
  let row = block / P.cols;
  return Place(row, block - row * P.cols, i & ((1u << P.lanes) - 1u));
}

fn load(place: Place) -> Pair {
  let i = (place.block << P.lanes) + place.within;
  return select(LAST_PAIR, candidate(min(place.row, P.n0 - 1u), min(i, P.inner - 1u)), i < P.inner);
}

// Sorts the thread's own stretch of the tile, in registers.
fn sort_stretch(thread: u32, descending: bool) {
  #for i in unroll
    var p${i} = tile[slot(thread * ${unroll}u + ${i}u)];
  #end
  #for level in digits
    #let size = power(level + 1)
    #for stage in level + 1
      #let apart = size / power(stage + 1)
      #for i in unroll
        #if i / apart % 2 == 0
          #use exchange(i, i + apart, size == unroll ? "descending" : i / size % 2 ? "true" : "false")
        #end
      #end
    #end
  #end
  #for i in unroll
    tile[slot(thread * ${unroll}u + ${i}u)] = p${i};
  #end
}

@compute @workgroup_size(${threads})
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
  let group = group_number(id);
  if (group >= P.end_group) { return; }
  #for i in unroll
    let loaded${i} = load(place_of(group, thread + ${i * threads}u));
  #end
  #for i in unroll
    tile[slot(thread + ${i * threads}u)] = loaded${i};
  #end
  workgroupBarrier();
  sort_stretch(thread, (P.lanes > ${digits}u) & (thread % 2u == 1u));
  workgroupBarrier();
  for (var level = ${digits + 1}u; level <= P.lanes; level++) {
    merge_stretches(thread, level, level < P.lanes);
  }
  for (var i = thread; i < ${threads * unroll}u; i += ${threads}u) {
    if ((i & ((1u << P.lanes) - 1u)) >= P.span) { continue; }
    let place = place_of(group, i);
    let at = place.block * P.span + place.within;
    if (place.row < P.n0 && at < P.results) { put(place.row, at, tile[slot(i)]); }
  }
}
