// Each thread works out `unroll` vectors, and loads them all before it stores any.
#include "wgsl/emit/prelude.wgsl"
${buffers}

// A transposing map's input runs along `cross_dim`. The lowest 3 bits of a thread's number step along
// that, so that both the loads and the store use whole memory transactions.
#macro crossed_positions(u)
  var rest_${u} = t_${u} / 8u;
  #for back in dims
    #let d = dims - 1 - back
    #let unit = d == lane_dim ? 4 : d == cross_dim ? 8 : 1
    let e${d}_${u} = (P.n${d} + ${unit - 1}u) / ${unit}u;
    #if d == cross_dim
      let cross_${u} = rest_${u} % e${d}_${u} * 8u + t_${u} % 8u;
      let c${d}_${u} = min(cross_${u}, P.n${d} - 1u);
    #else
      let c${d}_${u} = rest_${u} % e${d}_${u} * ${unit}u;
    #end
    rest_${u} /= e${d}_${u};
  #end
#end

@compute @workgroup_size(${threads})
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
  let group = group_number(id);
  if (group >= P.end_group) { return; }
  let first = group * ${threads * unroll}u + thread;
  #for u in unroll
    let t_${u} = min(first + ${u * threads}u, P.results - 1u);
    #if cross_dim >= 0
      #use crossed_positions(u)
    #else
      ${positions(OUTER, "t_${u}", 1, u)}
    #end
    ${lane_positions(u)}
    ${result(u)}
  #end
  #for u in unroll
    if (first + ${u * threads}u < P.results${cross_dim >= 0 ? " && cross_${u} < P.n${cross_dim}" : ""}) {
      ${store("", 0, u)}
    }
  #end
}
