  // Many rows. A thread has the scores of 4 rows and 4 keys, and then those rows' totals in every
  // ACROSS-th vector of the depth. The slab holds a tile's keys, and then its values.
  for (var key = begin; key < end; key += TILE_KEYS) {
    #K
      {
        let i = thread + $Iu * THREADS;
        let v = load2(key + i / QUADS, i % QUADS);
        if (i < TILE_KEYS * QUADS) {
          slab[i / QUADS * PITCH + i % QUADS] = v;
        }
      }
    #
    workgroupBarrier();
    var scores = M();
    for (var d = 0u; d < QUADS; d += UNROLL) {
      #U
        scores = add_product(scores, query_block(y * 4u * PITCH + d + $Iu),
          slab_block(x * PITCH + d + $Iu, ACROSS * PITCH));
      #
    }
    scores = masked4(scores, key + x, ACROSS);
    exchange[thread] = row_peaks(scores);
    workgroupBarrier();
    #V
      {
        let i = thread + $Iu * THREADS;
        let v = load3(key + i / VALUE_QUADS, i % VALUE_QUADS);
        if (i < TILE_KEYS * VALUE_QUADS) {
          slab[i / VALUE_QUADS * PITCH + i % VALUE_QUADS] = v;
        }
      }
    #
    let before = peak;
    #A
      peak = max(peak, exchange[y * ACROSS + $Iu]);
    #
    let kept = score_weight(before - peak);
    scores = score_weights(scores, peak);
    sum = add_column(sum * kept, scores, F(1.0));
    #4
      weights[y * (TILE_KEYS + 1u) + x + $Iu * ACROSS] = scores[$I];
    #
    #C
      totals[$I] = scale_rows(totals[$I], kept);
    #
    workgroupBarrier();
    for (var j = 0u; j < TILE_KEYS; j += 4u * UNROLL) {
      #W
        {
          let k = j + $Iu / COLUMNS * 4u;
          const c = $Iu % COLUMNS;
          totals[c] = add_product(totals[c], weight_block(y * (TILE_KEYS + 1u) + k),
          transpose(slab_block(k * PITCH + min(x + c * ACROSS, VALUE_QUADS - 1u), PITCH)));
        }
      #
    }
    workgroupBarrier();
  }
  exchange[thread] = sum;
  workgroupBarrier();
  sum = F();
  #A
    sum += exchange[y * ACROSS + $Iu];
  #
  #S
    {
      const r = $Iu % 4u;
      const c = $Iu / 4u;
      store(rows[r], x + c * ACROSS, transpose(totals[c])[r], peak[r], sum[r]);
    }
  #
}
var<workgroup> slab: array<F, TILE_KEYS * PITCH>;
var<workgroup> weights: array<F, TILE_ROWS / 4u * (TILE_KEYS + 1u)>;
var<workgroup> exchange: array<F, THREADS>;
fn slab_block(at: u32, step: u32) -> M {
  return M(slab[at], slab[at + step], slab[at + 2u * step], slab[at + 3u * step]);
}
fn weight_block(at: u32) -> M {
  return M(weights[at], weights[at + 1u], weights[at + 2u], weights[at + 3u]);
}
