// Each block of a row has its own mean, and blocks are merged by the formula of Chan, Golub and LeVeque.
#include "kernels/summary/gpu/rows.wgsl"

// For each lane. `squares` is the sum of the squared distances from the mean.
struct Moments { count: F, mean: F, squares: F }

fn merged(a: Moments, b: Moments) -> Moments {
  let count = a.count + b.count;
  let gap = b.mean - a.mean;
  let shift = gap * (b.count / max(count, F(1.0)));
  return Moments(count, a.mean + shift, a.squares + b.squares + a.count * shift * gap);
}

var<workgroup> partial: array<vec3f, ${threads}>;
fn spread(m: vec3f) -> Moments { return Moments(F(m.x), F(m.y), F(m.z)); }
fn first_lane(m: Moments) -> vec3f { return vec3f(m.count.x, m.mean.x, m.squares.x); }
fn joined(a: vec3f, b: vec3f) -> vec3f { return first_lane(merged(spread(a), spread(b))); }

@compute @workgroup_size(${threads})
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
  #use find_row()
  let pivot = ${decoded(1, "U(read1(start))")};
  var m = Moments();
  for (var first = 0u; first < P.n1; first += ${step}u) {
    #use load_blocks()
    var block = Moments();
    #for u in unroll
      let value_${u} = select(F(), as_rounded(element_${u} - pivot), inside_${u});
      block.count += F(inside_${u});
      block.mean += value_${u};
    #end
    block.mean /= max(block.count, F(1.0));
    #for u in unroll
      let gap_${u} = select(F(), value_${u} - block.mean, inside_${u});
      block.squares += gap_${u} * gap_${u};
    #end
    m = merged(m, block);
  }
  m = merged(m, Moments(m.count.zwxy, m.mean.zwxy, m.squares.zwxy));
  m = merged(m, Moments(m.count.yxwz, m.mean.yxwz, m.squares.yxwz));
  #use join_threads("first_lane(m)")
  if (thread == 0u) {
    let variance = partial[0].z / f32(P.n1);
    let inverse = rsqrt_f(F(variance + bitcast<f32>(P.own0))).x;
    write4(c0 * 4u, bitcast<U>(F(pivot.x, partial[0].y, variance, inverse)));
  }
}
