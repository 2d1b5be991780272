// Kernels that must run natively and in JavaScript. Each sets y[i] = i + 1 for 256 elements of u32.
// A whole shader has the entry point `main` and a grid of 2, and its binding is added at its end.

// ---- shader: a workgroup along z
@compute @workgroup_size(1, 1, 128)
fn main(@builtin(local_invocation_id) at: vec3u, @builtin(workgroup_id) group: vec3u) {
    y[128 * group.x + at.z] = 128 * group.x + at.z + 1 + at.x + at.y;
}

// ---- shader: a deep workgroup with a struct of ids and workgroup memory
struct Ids {
    @builtin(global_invocation_id) global: vec3u,
    @builtin(local_invocation_index) lane: u32,
}
alias Given = Ids;
const DEPTH = 32 * 4;
var<workgroup> count: atomic<u32>;
@workgroup_size(1, /* y */ 1, DEPTH,) @compute
fn main(ids: Given, @builtin(num_workgroups) groups: vec3u) {
    atomicAdd(&count, 1u);
    workgroupBarrier();
    y[atomicLoad(&count) * ids.global.x + ids.lane] = 128 * ids.global.x + ids.global.z + groups.x - 1;
}

// ---- shader: a box whose size is computed
const SIZE = vec3u(4, 2, 16);
@compute @workgroup_size(SIZE.x, SIZE.y, SIZE.z)
fn main(@builtin(global_invocation_id) at: vec3u, @builtin(local_invocation_index) lane: u32) {
    y[128 * (at.x / 4) + lane] = 128 * (at.x / 4) + at.x % 4 + 4 * at.y + 8 * at.z + 1;
}

// ---- shader: subgroups are enabled
/* enable nothing; */ enable subgroups;
@compute @workgroup_size(128)
fn main(@builtin(global_invocation_id) at: vec3u, @builtin(subgroup_size) size: u32) {
    y[at.x] = at.x + subgroupAdd(1u) / size;
}

// ---- shader: subgroups are not enabled
@compute @workgroup_size(128)
fn main(@builtin(global_invocation_id) at: vec3u) { y[at.x] = at.x + subgroupMax(at.x % 2); }

// ---- shader: subgroups elect one, among other directives
requires packed_4x8_integer_dot_product;
enable subgroups, subgroups,;
diagnostic(off, subgroup_uniformity);
@compute @workgroup_size(128)
fn main(@builtin(global_invocation_id) at: vec3u, @builtin(subgroup_invocation_id) lane: u32) {
    if lane == 0 { y[at.x] = at.x + dot4U8Packed(1u, 1u); return; }
    y[at.x] = at.x + u32(subgroupElect() == (lane == 1));
}

// ---- shader: subgroups in a square workgroup
enable subgroups;
@compute @workgroup_size(16, 8)
fn main(@builtin(global_invocation_id) at: vec3u, @builtin(subgroup_invocation_id) lane: u32) {
    y[32 * at.y + at.x] = 32 * at.y + at.x + 1 + subgroupMin(lane);
}

// ---- shader: subgroups and f16 in one list
enable f16, subgroups;
@compute @workgroup_size(128)
fn main(@builtin(global_invocation_id) at: vec3u) { y[at.x] = u32(f16(at.x) + 1h) * subgroupMax(1u); }

// ---- body: subgroups are enabled in a body
enable subgroups;
y[i] = i + subgroupMax(i % 2);

// ---- body: subgroups are not enabled in a body
y[i] = i + subgroupMax(i % 2);

// ---- body: f16 is enabled in a body
enable f16; y[i] = u32(f16(i) + 1h);
