// Few rows: 4 for the whole workgroup, so keys and values go straight to registers, all of a
// step's in one round trip. Four threads share a score. Each team of ACROSS threads then weighs
// 4 keys' values, with a softmax of its own, and the teams are joined at the end.
#include "kernels/attention/gpu/common.wgsl"
// Odd, so that neighbouring rows start in different memory banks.
const PITCH = QUADS | 1u;
var<workgroup> queries: array<F, TILE_ROWS * PITCH>;
fn query_block(at: u32) -> M {
  return transpose(M(queries[at], queries[at + PITCH], queries[at + 2u * PITCH],
    queries[at + 3u * PITCH]));
}
var<workgroup> exchange: array<F, 4u * THREADS>;
var<workgroup> peaks: array<F, THREADS / ACROSS>;
var<workgroup> sums: array<F, THREADS / ACROSS>;
fn value_block(key: u32, quad: u32) -> M {
  return transpose(M(load3(key, quad), load3(key + 1u, quad), load3(key + 2u, quad),
    load3(key + 3u, quad)));
}

@compute @workgroup_size(${threads})
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
  let group = group_number(id);
  if (group >= P.end_group) { return; }
  #use find_rows()
  #use take_rows("first_row")
  var peak = F(NO_PEAK);
  var sum = F();
  var totals: array<M, COLUMNS>;
  #for i in ceil_div(tile_rows * quads, threads)
    {
      let i = thread + ${i}u * THREADS;
      let v = load1(first_row + i / QUADS, i % QUADS);
      if (i < TILE_ROWS * QUADS) {
        queries[i / QUADS * PITCH + i % QUADS] = v * scale;
      }
    }
  #end
  for (var key = begin; key < end; key += TILE_KEYS) {
    #for i in ceil_div(tile_keys * quads, threads)
      let quad${i} = thread % 4u + ${i}u * 4u;
      let key${i} = load2(key + thread / 4u, min(quad${i}, QUADS - 1u));
    #end
    #for i in columns
      let values${i} = value_block(key + y * 4u, min(x + ${i}u * ACROSS, VALUE_QUADS - 1u));
    #end
    workgroupBarrier();
    var part = F();
    #for i in ceil_div(tile_keys * quads, threads)
      if (quad${i} < QUADS) {
        part = add_column(part, query_block(quad${i}), key${i});
      }
    #end
    exchange[thread] = part;
    workgroupBarrier();
    var scores = M();
    #for i in across
      scores[${i} / 4] += exchange[y * ACROSS + ${i}u];
    #end
    scores = masked4(scores, key + y * 4u, 1u);
    let before = peak;
    peak = max(peak, row_peaks(scores));
    let kept = score_weight(before - peak);
    scores = score_weights(scores, peak);
    sum = add_column(sum * kept, scores, F(1.0));
    #for i in state_buffer ? 4 : 0
      scores[${i}] = dropped(scores[${i}], rows, key + y * 4u + ${i}u);
    #end
    #for i in columns
      totals[${i}] = add_product(scale_rows(totals[${i}], kept), scores, values${i});
    #end
  }
  if (x == 0u) { peaks[y] = peak; sums[y] = sum; }
  workgroupBarrier();
  let own = peak;
  #for i in threads / across
    peak = max(peak, peaks[${i}]);
  #end
  let share = score_weight(own - peak);
  for (var c = 0u; c < COLUMNS; c++) {
    var total = M();
    #for i in columns
      if (c == ${i}u) {
        total = transpose(scale_rows(totals[${i}], share));
      }
    #end
    #for i in 4
      exchange[${i}u * THREADS + thread] = total[${i}];
    #end
    workgroupBarrier();
    if (y < 4u) {
      var joined = F();
      sum = F();
      #for i in threads / across
        joined += exchange[y * THREADS + ${i}u * ACROSS + x];
        sum += sums[${i}] * score_weight(peaks[${i}] - peak);
      #end
      store(first_row + y, x + c * ACROSS, joined, peak[y], sum[y]);
    }
    workgroupBarrier();
  }
}
