  // Few rows: 4 for the whole workgroup, so keys and values go straight to registers, all of a
  // step's in one round trip. Four threads share a score. Each team of ACROSS threads then weighs
  // 4 keys' values, with a softmax of its own, and the teams are joined at the end.
  for (var key = begin; key < end; key += TILE_KEYS) {
    #K
      let quad$I = thread % 4u + $Iu * 4u;
      let key$I = load2(key + thread / 4u, min(quad$I, QUADS - 1u));
    #
    #C
      let values$I = value_block(key + y * 4u, min(x + $Iu * ACROSS, VALUE_QUADS - 1u));
    #
    workgroupBarrier();
    var part = F();
    #K
      if (quad$I < QUADS) {
        part = add_column(part, query_block(quad$I), key$I);
      }
    #
    exchange[thread] = part;
    workgroupBarrier();
    var scores = M();
    #A
      scores[$I / 4] += exchange[y * ACROSS + $Iu];
    #
    scores = masked4(scores, key + y * 4u, 1u);
    let before = peak;
    peak = max(peak, row_peaks(scores));
    let kept = score_weight(before - peak);
    scores = score_weights(scores, peak);
    sum = add_column(sum * kept, scores, F(1.0));
    #C
      totals[$I] = add_product(scale_rows(totals[$I], kept), scores, values$I);
    #
  }
  if (x == 0u) { peaks[y] = peak; sums[y] = sum; }
  workgroupBarrier();
  let own = peak;
  #T
    peak = max(peak, peaks[$I]);
  #
  let share = score_weight(own - peak);
  for (var c = 0u; c < COLUMNS; c++) {
    var total = M();
    #C
      if (c == $Iu) {
        total = transpose(scale_rows(totals[$I], share));
      }
    #
    #4
      exchange[$Iu * THREADS + thread] = total[$I];
    #
    workgroupBarrier();
    if (y < 4u) {
      var joined = F();
      sum = F();
      #T
        joined += exchange[y * THREADS + $Iu * ACROSS + x];
        sum += sums[$I] * score_weight(peaks[$I] - peak);
      #
      store(first_row + y, x + c * ACROSS, joined, peak[y], sum[y]);
    }
    workgroupBarrier();
  }
}
var<workgroup> exchange: array<F, 4u * THREADS>;
var<workgroup> peaks: array<F, THREADS / ACROSS>;
var<workgroup> sums: array<F, THREADS / ACROSS>;
fn value_block(key: u32, quad: u32) -> M {
  return transpose(M(load3(key, quad), load3(key + 1u, quad), load3(key + 2u, quad),
    load3(key + 3u, quad)));
}
