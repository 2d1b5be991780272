// Merges runs of P.inner pairs two by two, and keeps P.span pairs. A row has P.cols such merges, and
// each has P.lanes tiles of results. A workgroup finds the part of either run that its tile takes,
// and lays the second out backwards, which makes the tile bitonic.
#include "kernels/sort/gpu/pairs.wgsl"
#include "kernels/sort/gpu/bitonic.wgsl"
#let size = threads * unroll

// How many of the first `count` results come from the first run. Each round waits for memory, so
// it tries 7 places at once.
fn taken_from_first(row: u32, first: u32, second: u32, end: u32, count: u32) -> u32 {
  var low = count - min(count, end - second);
  var high = min(count, second - first);
  while (low < high) {
    let gap = (high - low) / 8u + 1u;
    var passed = 0u;
    #for i in 7
      let probe${i} = low + ${i + 1}u * gap - 1u;
      let mine${i} = pair_at(row, first + min(probe${i}, high - 1u));
      let theirs${i} = pair_at(row, second + count - 1u - min(probe${i}, high - 1u));
    #end
    #for i in 7
      passed += u32((probe${i} < high) & !precedes(theirs${i}, mine${i}));
    #end
    low += passed * gap;
    high = min(high, low + gap - 1u);
  }
  return low;
}

@compute @workgroup_size(${threads})
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
  let group = group_number(id);
  if (group >= P.end_group) { return; }
  let row = group / P.lanes / P.cols;
  let part = group / P.lanes % P.cols;
  let first = 2u * part * P.inner;
  let second = min(first + P.inner, P.n2);
  let end = min(second + P.inner, P.n2);
  let start = group % P.lanes * ${size}u;
  let stop = min(start + ${size}u, min(end - first, P.span));
  if (start >= stop) { return; }

  if (thread < 2u) {
    tile[thread].x = taken_from_first(row, first, second, end, select(start, stop, thread == 1u));
  }
  workgroupBarrier();
  let rising_from = first + tile[0].x;
  let rising = tile[1].x - tile[0].x;
  let falling_to = second + start - tile[0].x;
  let falling = stop - start - rising;
  workgroupBarrier();

  #for i in unroll
    let ahead${i} = thread + ${i * threads}u;
    let behind${i} = ${size - 1}u - ahead${i};
    let at${i} = select(falling_to + behind${i}, rising_from + ahead${i}, ahead${i} < rising);
    let loaded${i} = pair_at(row, min(at${i}, end - 1u));
  #end
  #for i in unroll
    tile[slot(ahead${i})] = select(LAST_PAIR, loaded${i}, (ahead${i} < rising) | (behind${i} < falling));
  #end
  workgroupBarrier();
  merge_stretches(thread, ${tile_digits}u, false);
  #for i in unroll
    if (ahead${i} < stop - start) { put(row, part * P.span + start + ahead${i}, tile[slot(ahead${i})]); }
  #end
}
