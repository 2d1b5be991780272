// A workgroup takes a row. In each step, a lane of a thread has a block of `unroll` elements.
#include "wgsl/emit/prelude.wgsl"
${buffers}

// For each lane. `squares` is the sum of the squared distances from the mean.
struct Moments { count: F, mean: F, squares: F }

fn merged(a: Moments, b: Moments) -> Moments {
  let count = a.count + b.count;
  let gap = b.mean - a.mean;
  let shift = gap * (b.count / max(count, F(1.0)));
  return Moments(count, a.mean + shift, a.squares + b.squares + a.count * shift * gap);
}

var<workgroup> partial: array<vec3f, ${threads}>;
fn partial_at(i: u32) -> Moments { return Moments(F(partial[i].x), F(partial[i].y), F(partial[i].z)); }
fn first_lane(m: Moments) -> vec3f { return vec3f(m.count.x, m.mean.x, m.squares.x); }

@compute @workgroup_size(${threads})
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
  let c0 = group_number(id);
  if (c0 >= P.end_group) { return; }
  let start = P.a1${offset(1, 0, 1)};
  let pivot = ${decoded(1, "U(read1(start))")};
  var m = Moments();
  for (var first = 0u; first < P.n1; first += ${4 * threads * unroll}u) {
    var block = Moments();
    #for u in unroll
      #if in_vectors
        let at_${u} = first + (${u * threads}u + thread) * 4u;
        let raw_${u} = read1x4(start + min(at_${u}, P.n1 - 4u));
      #else
        let at_${u} = first + (${4 * u}u + LANES) * ${threads}u + thread;
        let raw_${u} = read1_each(start + min(at_${u}, U(P.n1 - 1u)));
      #end
      let inside_${u} = U(at_${u}) < U(P.n1);
      let value_${u} = select(F(), as_rounded(${decoded(1, "raw_${u}")} - pivot), inside_${u});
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
  partial[thread] = first_lane(m);
  for (var apart = ${threads / 2}u; apart > 0u; apart /= 2u) {
    workgroupBarrier();
    if (thread < apart) { partial[thread] = first_lane(merged(partial_at(thread), partial_at(thread + apart))); }
  }
  if (thread == 0u) {
    let variance = partial[0].z / f32(P.n1);
    let inverse = rsqrt_f(F(variance + bitcast<f32>(P.own0))).x;
    write4(c0 * 4u, bitcast<U>(F(pivot.x, partial[0].y, variance, inverse)));
  }
}
