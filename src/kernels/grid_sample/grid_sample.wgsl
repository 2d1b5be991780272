// A thread finds the taps of one point, and applies them to `unroll` vectors of 4 channels.
// P.rows threads cover the channels. grid_sample.h has the steps.
#include "wgsl/emit/prelude.wgsl"
${buffers}

// Only the first `taps` lanes count.
struct Taps { index: U, weight: F, inside: L }

fn taps_along(shifted: f32, size: u32) -> Taps {
  var t = shifted;
  #if reflects
    t = abs(t);
    t -= 4.0 * floor(t * 0.25);
    t = min(t, 4.0 - t);
  #end
  let last = i32(size) - 1;
  // A fused subtraction would move the ties between two nearest pixels.
  let scaled = as_rounded(F(t * (0.5 * f32(${align_corners ? "last" : "size"})))).x;
  let position = clamp(scaled${align_corners ? "" : " - 0.5"}, ${0 - margin}.0, f32(last + ${margin}));
  let whole = ${taps == 1 ? "round" : "floor"}(position);
  let fraction = position - whole;
  var index = i32(whole) + I(LANES) - ${taps == 4 ? 1 : 0};
  #if taps == 4
    let d = F(1.0 + fraction, fraction, 1.0 - fraction, 2.0 - fraction);
    let near = (1.25 * d - 2.25) * d * d + 1.0;
    let far = (((d - 5.0) * d + 8.0) * d - 4.0) * -0.75;
    let weight = F(far.x, near.yz, far.w);
  #else
    let weight = ${taps == 2 ? "F(1.0 - fraction, fraction, 0.0, 0.0)" : "F(1.0)"};
  #end
  let inside = ${has_zeros ? "bitcast<U>(index) < U(size)" : "L(true)"};
  #if reflects
    index = min(max(index, ${align_corners - 1} - index), 2 * last + ${1 - align_corners} - index);
  #end
  return Taps(U(clamp(index, I(), I(last))), weight, inside);
}

@compute @workgroup_size(${threads})
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
  let group = group_number(id);
  let item = group * ${threads}u + thread;
  if (group >= P.end_group || item >= P.results) { return; }
  let line = item / P.n2;
  let point = item - line * P.n2;
  let image = line / P.rows;
  let first_channel = (line - image * P.rows) * ${4 * unroll}u;

  let given = bitcast<F>(read2_each((image * P.n2 + point) * 2u + U(0u, 1u, 0u, 1u)));
  let farthest = F(${farthest}.0);
  let shifted = as_rounded(clamp(select(given, F(-1.0), isnan_f(given)), -farthest, farthest) + 1.0);
  let x = taps_along(shifted.x, P.n4);
  let y = taps_along(shifted.y, P.n3);

  // The taps outside all read one element, which costs a device least.
  #for i in taps
    #for j in taps
      let inside_${i}${j} = y.inside[${i}] & x.inside[${j}];
      let at_${i}${j} = select(0u, y.index[${i}] * P.n4 + x.index[${j}], inside_${i}${j});
    #end
  #end

  for (var channel = first_channel; channel < min(first_channel + ${4 * unroll}u, P.n1); channel += 4u) {
    let planes = (image * P.n1 + ${one_channel ? "U()" : "min(channel + LANES, U(P.n1 - 1u))"}) * (P.n3 * P.n4);
    var sum = F();
    #for i in taps
      #for j in taps
        let raw_${i}${j} = select(U(), read1_each(planes + at_${i}${j}), inside_${i}${j});
        sum += y.weight[${i}] * x.weight[${j}] * ${decoded(1, "raw_${i}${j}")};
      #end
    #end
    let at = (image * P.n1 + channel) * P.n2 + point;
    #for lane in 4
      if (channel + ${lane}u < P.n1) { write(at + ${lane}u * P.n2, bitcast<u32>(sum[${lane}])); }
    #end
  }
}
