// Many rows. A thread has the scores of 4 rows and 4 keys, and then those rows' totals in every
// ACROSS-th vector of the depth. The slab holds a tile's keys, and then its values.
#include "kernels/attention/gpu/common.wgsl"
var<workgroup> slab: array<F, TILE_KEYS * PITCH>;
var<workgroup> weights: array<F, TILE_ROWS / 4u * (TILE_KEYS + 1u)>;
var<workgroup> exchange: array<F, THREADS>;
fn slab_block(at: u32, step: u32) -> M {
  return M(slab[at], slab[at + step], slab[at + 2u * step], slab[at + 3u * step]);
}
fn weight_block(at: u32) -> M {
  return M(weights[at], weights[at + 1u], weights[at + 2u], weights[at + 3u]);
}

@compute @workgroup_size(${threads})
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
  let group = group_number(id);
  if (group >= P.end_group) { return; }
  #use begin_rows()
  for (var key = begin; key < end; key += TILE_KEYS) {
    #for i in ceil_div(tile_keys * quads, threads)
      {
        let i = thread + ${i}u * THREADS;
        let v = load2(key + i / QUADS, i % QUADS);
        if (i < TILE_KEYS * QUADS) {
          slab[i / QUADS * PITCH + i % QUADS] = v;
        }
      }
    #end
    workgroupBarrier();
    var scores = M();
    for (var d = 0u; d < QUADS; d += UNROLL) {
      #for i in unroll
        scores = add_product(scores, query_block(y * 4u * PITCH + d + ${i}u),
          slab_block(x * PITCH + d + ${i}u, ACROSS * PITCH));
      #end
    }
    scores = masked4(scores, key + x, ACROSS);
    exchange[thread] = row_peaks(scores);
    workgroupBarrier();
    #for i in ceil_div(tile_keys * value_quads, threads)
      {
        let i = thread + ${i}u * THREADS;
        let v = load3(key + i / VALUE_QUADS, i % VALUE_QUADS);
        if (i < TILE_KEYS * VALUE_QUADS) {
          slab[i / VALUE_QUADS * PITCH + i % VALUE_QUADS] = v;
        }
      }
    #end
    let before = peak;
    #for i in across
      peak = max(peak, exchange[y * ACROSS + ${i}u]);
    #end
    let kept = score_weight(before - peak);
    scores = score_weights(scores, peak);
    sum = add_column(sum * kept, scores, F(1.0));
    #for i in 4
      weights[y * (TILE_KEYS + 1u) + x + ${i}u * ACROSS] = scores[${i}];
    #end
    #for i in columns
      totals[${i}] = scale_rows(totals[${i}], kept);
    #end
    workgroupBarrier();
    for (var j = 0u; j < TILE_KEYS; j += 4u * UNROLL) {
      #for i in unroll * columns
        {
          let k = j + ${i}u / COLUMNS * 4u;
          const c = ${i}u % COLUMNS;
          totals[c] = add_product(totals[c], weight_block(y * (TILE_KEYS + 1u) + k),
          transpose(slab_block(k * PITCH + min(x + c * ACROSS, VALUE_QUADS - 1u), PITCH)));
        }
      #end
    }
    workgroupBarrier();
  }
  exchange[thread] = sum;
  workgroupBarrier();
  sum = F();
  #for i in across
    sum += exchange[y * ACROSS + ${i}u];
  #end
  #for i in 4 * columns
    {
      const r = ${i}u % 4u;
      const c = ${i}u / 4u;
      store(rows[r], x + c * ACROSS, transpose(totals[c])[r], peak[r], sum[r]);
    }
  #end
}
