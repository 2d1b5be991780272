// Joins the pieces of a split attention, loading 16 in each round trip. P.lanes is 1 if the
// result keeps its rows' sums.
#include "wgsl/emit/prelude.wgsl"
#include "kernels/attention/gpu/softmax.wgsl"
${buffers}

@compute @workgroup_size(${threads})
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
  let group = group_number(id);
  if (group >= P.end_group) { return; }
  let at = group * ${threads}u + thread;
  if (at >= P.results / 4u) { return; }
  let row_at = P.results / 4u + at / (P.n1 / 4u);
  var peak = NO_PEAK;
  var sum = 0.0;
  var total = F();
  for (var first = 0u; first < P.n2; first += 16u) {
    #for i in 16
      let start${i} = min(first + ${i}u, P.n2 - 1u) * (P.split_stride / 4u);
      let total${i} = bitcast<F>(b1[start${i} + at]);
      let row${i} = bitcast<vec2f>(b1[start${i} + row_at].xy);
    #end
    let before = peak;
    #for i in 16
      peak = max(peak, row${i}.x);
    #end
    let kept = score_weight(F(before - peak)).x;
    total *= kept;
    sum *= kept;
    #for i in 16
      {
        let share = select(0.0, score_weight(F(row${i}.x - peak)).x, first + ${i}u < P.n2);
        total += share * total${i};
        sum += share * row${i}.y;
      }
    #end
  }
  write4(at * 4u, ${encoded(0, "weighted_mean(total, sum)")});
  if (P.lanes != 0u && at % (P.n1 / 4u) == 0u) { write4(row_at * 4u, bitcast<U>(F(peak, sum, 0.0, 0.0))); }
}
