// The start of every shader. twi_grid in wgsl/spec.h explains the first members of P.
#if has_f16
  enable f16;
#end
#if subgroups && is_dawn
  enable subgroups; enable chromium_experimental_subgroup_matrix;
  diagnostic(off, chromium.subgroup_matrix_uniformity);
#elif subgroups
  enable wgpu_cooperative_matrix;
  // Naga files its check of fragments' uniformity under this name, and counts no variable as uniform.
  diagnostic(off, derivative_uniformity);
#end
#if has_f16
  alias H = vec4<f16>;
#end
// L is for logical values: naga keeps the names A, B and C for the roles of fragments.
alias F = vec4f; alias I = vec4i; alias U = vec4u; alias L = vec4<bool>;
struct Params {
  first_group: u32, end_group: u32, groups_x: u32, zero: u32, split_stride: u32,
  groups_per_piece: u32, results: u32, inner: u32, span: u32, lanes: u32, rows: u32, cols: u32,
  own0: u32, own1: u32, own2: u32, own3: u32,
  ${params}
}
@group(0) @binding(0) var<uniform> P: Params;
// A kernel may run as several dispatches, each of them a grid of two dimensions.
fn group_number(id: vec3u) -> u32 { return P.first_group + id.y * P.groups_x + id.x; }
