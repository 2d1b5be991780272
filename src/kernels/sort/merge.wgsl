// Each pair of key and position finds its own place, by counting the pairs of the neighbouring run
// that go before it. Ties go by position, so the sort is stable. P.inner is the length of a run.
#include "wgsl/emit/prelude.wgsl"
@group(0) @binding(1) var<storage, read_write> merged: array<vec2u>;
@group(0) @binding(2) var<storage, read> unsorted: array<vec2u>;

@compute @workgroup_size(${threads})
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
  let group = group_number(id);
  if (group >= P.end_group) { return; }
  let element = group * ${threads}u + thread;
  if (element >= P.results) { return; }
  let column = element % P.cols;
  let row_start = element - column;
  let run = column / P.inner;
  let other = min((run ^ 1u) * P.inner, P.cols);
  let mine = unsorted[element];
  var low = other;
  var high = min(other + P.inner, P.cols);
  while (low < high) {
    let middle = (low + high) / 2u;
    let theirs = unsorted[row_start + middle];
    if (theirs.x < mine.x || (theirs.x == mine.x && theirs.y < mine.y)) {
      low = middle + 1u;
    } else {
      high = middle;
    }
  }
  merged[element - run % 2u * P.inner + low - other] = mine;
}
