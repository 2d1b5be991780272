// Matrix units, in either dialect. A subgroup holds a fragment, whose layout is its own secret: Left
// is unit_m x unit_k and Right unit_k x unit_n, in f16, and Sums is unit_m x unit_n in f32.
//
// A workgroup has `subgroups` times the largest subgroup's threads. If the device runs smaller ones,
// those from number `subgroups` on must use no fragment: see `if_multiplying`.
#if is_dawn
  alias Left = subgroup_matrix_left<f16, ${unit_k}, ${unit_m}>;
  alias Right = subgroup_matrix_right<f16, ${unit_n}, ${unit_k}>;
  alias Sums = subgroup_matrix_result<f32, ${unit_n}, ${unit_m}>;
#else
  alias Left = coop_mat${unit_m}x${unit_k}<f16, A>;
  alias Right = coop_mat${unit_k}x${unit_n}<f16, B>;
  alias Sums = coop_mat${unit_m}x${unit_n}<f32, C>;
#end
#let if_multiplying = has_spare_subgroups ? "if (subgroup < ${subgroups}u) " : ""

// The arrays are of H or F in workgroup memory, and `at` and `stride` count those vectors. With
// `by_rows`, a fragment's rows lie `stride` apart; else its columns do.
#macro load_fragment(name, type, array, at, stride, by_rows)
  #if is_dawn
    let ${name} = subgroupMatrixLoad<${type}, ${by_rows ? "row" : "col"}_major>(&${array}, ${at}, ${stride}u);
  #else
    let ${name} = coopLoad${by_rows ? "T" : ""}<${type}>(&${array}[${at}], ${stride}u);
  #end
#end

#macro store_fragment(sums, array, at, stride, by_rows)
  #if is_dawn
    subgroupMatrixStore<${by_rows ? "row" : "col"}_major>(&${array}, ${at}, ${sums}, ${stride}u);
  #else
    coopStore${by_rows ? "T" : ""}(${sums}, &${array}[${at}], ${stride}u);
  #end
#end

#macro multiply_fragments(sums, left, right)
  ${sums} = ${is_dawn ? "subgroupMatrixMultiplyAccumulate" : "coopMultiplyAdd"}(${left}, ${right}, ${sums});
#end

// Rounds to nearest even. What is past f16's range becomes infinite, which WGSL does not promise.
fn to_halves(x: F) -> H {
  return bitcast<H>(${converts_halves ? "vec2u(pack2x16float(x.xy), pack2x16float(x.zw))" : "pack_halves(pack_f16(x))"});
}
