// A workgroup takes a row. In each step, a lane of a thread has a block of `unroll` elements.
#include "wgsl/emit/prelude.wgsl"
${buffers}
#let step = 4 * threads * unroll

// Declares `c0`, the row, and where it starts.
#macro find_row()
  let c0 = group_number(id);
  if (c0 >= P.end_group) { return; }
  let start = P.a1${offset(1, 0, 1)};
#end

// Loads the blocks of the step from `first` on. A lane that is not inside repeats an element.
#macro load_blocks()
  #for u in unroll
    #if in_vectors
      let wanted_${u} = first + (${u * threads}u + thread) * 4u;
      let at_${u} = min(wanted_${u}, P.n1 - 4u) + LANES;
      let raw_${u} = read1x4(start + at_${u}.x);
    #else
      let wanted_${u} = first + (${4 * u}u + LANES) * ${threads}u + thread;
      let at_${u} = min(wanted_${u}, U(P.n1 - 1u));
      let raw_${u} = read1_each(start + at_${u});
    #end
    let inside_${u} = U(wanted_${u}) < U(P.n1);
    let element_${u} = ${decoded(1, "raw_${u}")};
  #end
#end

// Leaves the summary of the row in partial[0], given `own`, the thread's, and a function `joined`.
#macro join_threads(own)
  partial[thread] = ${own};
  for (var apart = ${threads / 2}u; apart > 0u; apart /= 2u) {
    workgroupBarrier();
    if (thread < apart) { partial[thread] = joined(partial[thread], partial[thread + apart]); }
  }
#end
