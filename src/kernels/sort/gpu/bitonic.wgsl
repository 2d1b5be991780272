// A bitonic network over a tile in workgroup memory. A thread takes `unroll` pairs whose numbers
// differ in `digits` neighbouring bits, and so runs that many stages in its registers.
var<workgroup> tile: array<Pair, ${threads * unroll}>;

// Spreads a warp's pairs over the banks, whichever bits they differ in. It is linear under XOR.
fn slot(i: u32) -> u32 { return i ^ ((i >> ${digits}u) & 15u); }

#macro exchange(a, b, descending)
  {
    let swaps = precedes(p${b}, p${a}) != ${descending};
    let other = p${a};
    p${a} = select(other, p${b}, swaps);
    p${b} = select(p${b}, other, swaps);
  }
#end

// Sorts each bitonic stretch of 2^level pairs. With `alternates`, every second one descends.
fn merge_stretches(thread: u32, level: u32, alternates: bool) {
  for (var top = level; top > 0u; top -= min(top, ${digits}u)) {
    let low = top - min(top, ${digits}u);
    let first = ((thread >> low) << (low + ${digits}u)) | (thread & ((1u << low) - 1u));
    let descending = alternates & (((first >> level) & 1u) != 0u);
    #for i in unroll
      let at${i} = slot(first) ^ slot(${i}u << low);
      var p${i} = tile[at${i}];
    #end
    #for stage in digits
      #let apart = unroll / power(stage + 1)
      if (top >= ${digits - stage}u) {
        #for i in unroll
          #if i / apart % 2 == 0
            #use exchange(i, i + apart, "descending")
          #end
        #end
      }
    #end
    #for i in unroll
      tile[at${i}] = p${i};
    #end
    workgroupBarrier();
  }
}
