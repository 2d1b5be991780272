// A workgroup scans one piece, of P.span elements, of some neighbouring lines, a tile at a time.
// A tile is 2^P.own0 elements across the inner axis, 2^P.own1 threads of `unroll` elements along the
// line, and what remains of it deep in the outer axis. It is read and written in the order of
// memory, and passes through workgroup memory to the threads that own its parts.
// There are P.rows pieces, and P.cols tiles side by side.
#include "wgsl/emit/prelude.wgsl"
${buffers()}
alias T = ${is_float ? "f32" : "u32"};
var<workgroup> tile: array<T, ${threads * unroll}>;
var<workgroup> totals: array<T, ${2 * threads}>;

fn join(a: T, b: T) -> T { return a ${multiplies ? "*" : "+"} b; }
fn value_of(raw: u32) -> T { return ${is_float ? "${decoded(1, "U(raw)")}.x" : "raw"}; }

// Spreads a warp's elements over the banks, in either order.
fn slot(i: u32) -> u32 { return i ^ ((i >> ${digits}u) & 31u); }

@compute @workgroup_size(${threads})
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
  let group = group_number(id);
  if (group >= P.end_group) { return; }
  // For floats it is -0, which leaves either zero as it is.
  let identity = ${is_float ? "bitcast<f32>(0x80000000u | P.zero)" : "${multiplies}u"};
  let across = 1u << P.own0;
  let lanes = 1u << P.own1;
  let tile_length = lanes * ${unroll}u;
  let depth_shift = P.own0 + P.own1;
  let piece = group / P.cols % P.rows;
  let first_outer = group / P.cols / P.rows * (${threads}u >> depth_shift);
  let c2 = group % P.cols * across + (thread & (across - 1u));
  let lane = (thread >> P.own0) & (lanes - 1u);
  let owned = ((thread >> P.own0) << (P.own0 + ${digits}u)) | (thread & (across - 1u));
  let end = min((piece + 1u) * P.span, P.n1);

  var earlier_pieces = identity;
  #if has_totals
    let outer = first_outer + (thread >> depth_shift);
    if (piece > 0u && outer < P.n0 && c2 < P.n2) {
      earlier_pieces = bitcast<T>(read2((outer * (P.rows - 1u) + piece - 1u) * P.n2 + c2));
    }
  #end
  var earlier_tiles = identity;

  for (var start = piece * P.span; start < end; start += tile_length) {
    #for i in unroll
      var raw${i}: u32;
      var to${i}: u32;
      var inside${i}: bool;
      {
        let along = (thread + ${i * threads}u) >> P.own0;
        let c0 = first_outer + (along >> (P.own1 + ${digits}u));
        let c1 = start + (along & (tile_length - 1u));
        inside${i} = (c0 < P.n0) & (c1 < end) & (c2 < P.n2);
        raw${i} = read1(select(0u, P.a1${offset(1, 0, 3)}, inside${i}));
        to${i} = (c0 * P.n1 + c1) * P.n2 + c2;
      }
    #end
    // What lies outside comes after all that is stored, or in another line, and so does no harm.
    #for i in unroll
      tile[slot(thread + ${i * threads}u)] = value_of(raw${i});
    #end
    workgroupBarrier();

    #for i in unroll
      let at${i} = slot(owned) ^ slot(${i}u << P.own0);
      let own${i} = ${i ? "join(own${i - 1}, tile[at${i}])" : "tile[at0]"};
    #end
    // The running totals of a line's threads, by doubling. The halves of `totals` take turns.
    var total = own${unroll - 1};
    var mine = thread;
    totals[mine] = total;
    workgroupBarrier();
    for (var reach = 1u; reach < lanes; reach *= 2u) {
      if (lane >= reach) { total = join(totals[mine - reach * across], total); }
      mine ^= ${threads}u;
      totals[mine] = total;
      workgroupBarrier();
    }
    var earlier = earlier_tiles;
    if (lane > 0u) { earlier = join(earlier, totals[mine - across]); }
    earlier = join(earlier_pieces, earlier);
    earlier_tiles = join(earlier_tiles, totals[mine + (lanes - 1u - lane) * across]);
    #for i in unroll
      tile[at${i}] = join(earlier, own${i});
    #end
    workgroupBarrier();

    #for i in unroll
      if (inside${i}) { write(to${i}, bitcast<u32>(tile[slot(thread + ${i * threads}u)])); }
    #end
  }
}
