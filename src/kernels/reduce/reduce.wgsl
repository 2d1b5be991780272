// P.lanes threads share each result. Each folds its part of the inner range, and then they join their
// parts as a tree in workgroup memory, after which all of them have the result. `by_rows`, a vector
// lies along the inner range; otherwise it holds 4 results. A thread that is `alone` folds the whole
// range, and so joins nothing.
#include "wgsl/emit/prelude.wgsl"
${buffers}
#let part = by_rows ? ".x" : ""
#let lanes = alone ? "1u" : "P.lanes"
#if !alone
  var<workgroup> parts: array<${by_rows ? "u32" : "U"}, ${threads}>;
#end

// The inner positions of each copy, in the round that starts at `step`.
#macro step_positions()
  #for u in unroll
    #if whole_steps
      let inside_${u} = true;
      let j_${u} = step + ${u}u;
    #else
      let inside_${u} = step + ${u}u * ${lanes} < end;
      let j_${u} = min(step + ${u}u * ${lanes}, P.inner - 1u);
    #end
    ${positions(INNER, "j_${u}", by_rows, u)}
    #if by_rows
      ${lane_positions(u)}
    #end
  #end
#end

// A resident row takes one round, so its values stay in registers for every stage. Otherwise sweeps
// turn about, so that each starts with what the one before left in the cache.
#macro begin_sweep(backwards)
  #if !resident
    #let stride = "(${unroll}u * ${lanes})"
    for (var turn = begin; turn < end; turn += ${stride}) {
      let step = ${backwards ? "begin + (end - 1u - turn) / ${stride} * ${stride}" : "turn"};
      #use step_positions()
  #end
#end

#macro end_sweep()
  #if !resident
    }${forget_inner_values}
  #end
#end

#macro fold(s, value)
  fold${s} = ${folded(s, "fold${s}", value)};
#end

#macro fold_own_part(s)
  let none${s} = ${identity(s)};
  var fold${s} = none${s};
  #use begin_sweep(stages_before(s) % 2)
    #for u in unroll
      ${work_out_term(s, u)}
    #end
    #for u in unroll
      #let in_row = "L(inside_${u}) & (c${lane_dim}_${u} + LANES * ${lane_gap}u < U(${lane_extent}))"
      #use fold(s, "select(none${s}, ${term(s, u)}, ${by_rows ? in_row : "inside_${u}"})")
    #end
  #use end_sweep()
#end

#macro join_parts(s)
  #if by_rows
    #use fold(s, "fold${s}.zwxy")
    #use fold(s, "fold${s}.yxwz")
  #end
  #if stages_before(s)
    workgroupBarrier();
  #end
  parts[thread] = bitcast<U>(fold${s})${part};
  for (var gap = P.lanes / 2u; gap > 0u; gap /= 2u) {
    workgroupBarrier();
    if (lane < gap) {
      #use fold(s, "bitcast<${type(s)}>(U(parts[thread + gap * pitch]))")
      parts[thread] = bitcast<U>(fold${s})${part};
    }
  }
  workgroupBarrier();
  let ${declare(s)} = bitcast<${type(s)}>(U(parts[thread - lane * pitch]));
#end

@compute @workgroup_size(${threads})
fn main(@builtin(workgroup_id) id: vec3u, @builtin(local_invocation_index) thread: u32) {
  let group = group_number(id);
  if (group >= P.end_group) { return; }
  #if alone
    let lane = 0u; let piece = 0u; let begin = 0u; let end = P.inner;
    let wanted = group * ${threads}u + thread;
  #else
    // A seat is a result within the workgroup. Neighbouring threads read neighbouring memory.
    let shift = firstTrailingBit(P.lanes);
    let seats = ${threads}u >> shift;
    #if by_rows
      let lane = thread & (P.lanes - 1u); let seat = thread >> shift; let pitch = 1u;
    #else
      let lane = thread / seats; let seat = thread & (seats - 1u); let pitch = seats;
    #end
    let piece = group / P.groups_per_piece;
    let begin = piece * P.span + lane;
    let end = min((piece + 1u) * P.span, P.inner);
    let wanted = (group - piece * P.groups_per_piece) * seats + seat;
  #end
  let live = wanted < P.results;
  let result = min(wanted, P.results - 1u);
  ${positions(OUTER, "result", !by_rows)}
  #if !by_rows
    ${lane_positions(0)}
  #end
  #if resident
    let step = begin;
    #use step_positions()
  #end

  #for s in stages
    ${outer_values_before(s)}
    #use fold_own_part(s)
    #if alone
      let ${declare(s)} = fold${s};
    #else
      #use join_parts(s)
    #end
  #end

  ${outer_values_before(instr_count)}
  #if stores_per_element
    #use begin_sweep(stages_before(instr_count) % 2)
      #for u in unroll
        ${result(u)}
        if (live && inside_${u}) {
          ${store("", 0, u)}
        }
      #end
    #use end_sweep()
  #else
    if (live && lane == 0u) {
      ${store(" + piece * P.split_stride", by_rows)}
    }
  #end
}
