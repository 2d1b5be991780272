/* Custom WGSL kernels. */
#include "support.h"

#define BINDINGS                                                                                   \
    "@group(0) @binding(0) var<storage, read_write> y: array<f32>;\n"                              \
    "@group(0) @binding(1) var<storage, read> x: array<f32>;\n"
#define MAIN "@compute @workgroup_size(1) fn main() "

static void release_kernel(void *kernel) { tnw_kernel_release(kernel); }

static tnw_kernel *kept(tnw_kernel *kernel) {
    check_defer(release_kernel, kernel);
    return kernel;
}

static tnw_kernel *body(tnw_context *ctx, const char *text) {
    return kept(tnw_kernel_from_body(ctx, "y: f32", "x: f32", NULL, text, 0));
}

static tnw_kernel *shader(tnw_context *ctx, const char *source, const char *entry, uint32_t flags) {
    return kept(tnw_kernel_from_wgsl(ctx, "y: f32", "x: f32", NULL, source, entry, flags));
}

static tnw_tensor *apply_from(tnw_kernel *kernel, tnw_tensor *start, tnw_tensor *x, int64_t grid) {
    tnw_tensor *y;
    tnw_kernel_run(kernel, &start, 1, &x, 1, NULL, 0, &grid, 1, &y);
    return y;
}

static tnw_tensor *apply(tnw_kernel *kernel, tnw_tensor *x) {
    tnw_tensor *zeros = tnw_zeros(tnw_tensor_context(x), TNW_F32, tnw_shape(x), tnw_rank(x));
    return apply_from(kernel, zeros, x, tnw_numel(x));
}

static tnw_tensor *three(tnw_context *ctx) { return upload_vector(ctx, TNW_F32, VALUES(3)); }

static void expect_read_fails(tnw_tensor *t, tnw_status status, const char *part) {
    tnw_context *ctx = tnw_tensor_context(t);
    CHECK_INT(tnw_eval(&t, 1), status);
    CHECK_CONTAINS(tnw_last_error(ctx), part);
    EXPECT_VALUES(tnw_neg(three(ctx)), -3);
}

static void mixes_with_ops_and_has_many_arguments(void) {
    tnw_context *ctx = test_context();
    tnw_kernel *k = kept(
        tnw_kernel_from_body(ctx, "y: f32, at: i32", "a: f32, b: f32", "scale: f32, shift: i32",
                             "y[i] = scale * a[i] + b[i]; at[i] = i32(10 * id.y + id.x) + shift;",
                             TNW_KERNEL_WRITES_ALL));
    tnw_tensor *x = tnw_reshape(tnw_arange(ctx, TNW_F32, 0, 6, 1), TNW_SHAPE(3, 2));
    tnw_tensor *inputs[] = {tnw_transpose(x, 0, 1), x}, *out[2];
    tnw_tensor *starts[] = {inputs[0], tnw_zeros(ctx, TNW_I32, TNW_SHAPE(2, 3))};
    CHECK_INT(tnw_kernel_run(k, starts, 2, inputs, 2, (double[]){10, -1}, 2, TNW_SHAPE(3, 2), out),
              TNW_OK);
    EXPECT_VALUES(tnw_neg(out[0]), 0, -21, -42, -13, -34, -55);
    EXPECT_VALUES(out[1], -1, 0, 1, 9, 10, 11);
}

static void one_tensor_can_be_every_argument(void) {
    tnw_context *ctx = test_context();
    tnw_kernel *k = kept(
        tnw_kernel_from_body(ctx, "y: f32", "a: f32, b: f32", NULL, "y[i] += a[2 - i] * b[i];", 0));
    tnw_tensor *x = upload_vector(ctx, TNW_F32, VALUES(1, 2, 3)), *y;
    tnw_kernel_run(k, &x, 1, (tnw_tensor *[]){x, x}, 2, NULL, 0, TNW_SHAPE(3), &y);
    EXPECT_VALUES(y, 4, 6, 6);
    EXPECT_VALUES(x, 1, 2, 3);
}

static void a_whole_shader_takes_scalars_and_exact_lengths(void) {
    tnw_context *ctx = test_context();
    tnw_kernel *k = kept(tnw_kernel_from_wgsl(
        ctx, "y: f32", "x: f32", "n: u32",
        BINDINGS "struct P { n: u32 } @group(0) @binding(2) var<uniform> p: P;\n" MAIN
                 "{ y[0] = f32(arrayLength(&x) * p.n); }",
        NULL, 0));
    tnw_tensor *x = tnw_ones(ctx, TNW_F32, TNW_SHAPE(5)), *start = three(ctx), *y;
    tnw_kernel_run(k, &start, 1, &x, 1, (double[]){7}, 1, TNW_SHAPE(1), &y);
    EXPECT_VALUES(y, 35);
    tnw_kernel_run(k, &start, 1, &x, 1, (double[]){-1}, 1, TNW_SHAPE(1), &y);
    EXPECT_ERROR(y, TNW_ERROR_VALUE, "cannot hold -1");
}

static void the_cache_key_is_the_source_and_entry_point(void) {
    tnw_context *ctx = test_context();
    EXPECT_VALUES(apply(body(ctx, "y[i] = x[i]+2.0;"), three(ctx)), 5);
    EXPECT_VALUES(apply(body(ctx, "y[i] = x[i]*2.0;"), three(ctx)), 6);
    const char *two =
        BINDINGS MAIN "{ y[0] = 1; } @compute @workgroup_size(1) fn b() { y[0] = 2; }";
    EXPECT_VALUES(apply(shader(ctx, two, "main", 0), three(ctx)), 1);
    EXPECT_VALUES(apply(shader(ctx, two, "b", 0), three(ctx)), 2);
    tnw_reset_stats(ctx);
    shader(ctx, two, "b", 0);
    CHECK_INT(tnw_context_stats(ctx)->compiles, 0);
}

static void eviction_and_release_break_nothing(void) {
    tnw_context *ctx = test_open(test_options());
    tnw_set_pipeline_cache_size(ctx, 1);
    tnw_kernel *a = tnw_kernel_from_body(ctx, "y: f32", "x: f32", NULL, "y[i] = x[i] + 2;", 0);
    tnw_kernel *b = body(ctx, "y[i] = x[i] * 2;");
    CHECK_INT(tnw_context_stats(ctx)->cached_pipelines, 1);
    tnw_tensor *y = apply(b, apply(a, three(ctx)));
    tnw_kernel_release(a);
    EXPECT_VALUES(y, 10);
}

static void bad_wgsl_has_a_line_and_column(void) {
    tnw_context *ctx = test_context();
    const struct {
        tnw_kernel *kernel;
        const char *part;
    } cases[] = {
        {body(ctx, "let a = 1.0;\ny[i] = a +;"), "line 2, column 11"},
        {body(ctx, "y[i] = missing[i];"), "line 1, column 8"},
        {body(ctx, "y[i] = 1.0;\n\n  x[i] = 1.0;"), "line 3, column 3"},
        {body(ctx, "if true {\n"), "line 1, column 10"},
        {shader(ctx, BINDINGS "fn main( {", NULL, 0), "line 3, column 10"},
        {shader(ctx, BINDINGS "@group(0) @binding(5) var<storage> z: f32;\n" MAIN "{ y[0] = z; }",
                NULL, 0),
         "line 3, column 11"},
        {shader(ctx, BINDINGS MAIN "{}", "absent", 0), "absent"},
        {kept(tnw_kernel_from_body(ctx, "y f32", NULL, NULL, "", 0)), "not a list"}};
    for (size_t i = 0; i < COUNT(cases); i++)
        expect_read_fails(apply(cases[i].kernel, three(ctx)), TNW_ERROR_VALUE, cases[i].part);
}

static void bad_arguments_are_refused(void) {
    tnw_context *ctx = test_context();
    tnw_kernel *k = body(ctx, "y[i] = x[i];");
    tnw_tensor *x = three(ctx), *empty = tnw_zeros(ctx, TNW_F32, TNW_SHAPE(0)), *y;
    EXPECT_ERROR(apply(k, tnw_cast(x, TNW_I32)), TNW_ERROR_TYPE, "'x' must be f32");
    EXPECT_ERROR(apply(k, three(test_open(test_options()))), TNW_ERROR_VALUE, "another context");
    EXPECT_ERROR(apply_from(k, x, x, -1), TNW_ERROR_VALUE, "grid");
    EXPECT_ERROR(apply_from(k, x, empty, 1), TNW_ERROR_VALUE, "empty");
    EXPECT_SHAPE(apply(k, empty), TNW_SHAPE(0));
    EXPECT_VALUES(apply_from(k, x, tnw_neg(x), 0), 3);
    CHECK_INT(tnw_kernel_run(k, &x, 1, NULL, 0, NULL, 0, TNW_SHAPE(1), &y), TNW_ERROR_VALUE);
    CHECK_INT(tnw_kernel_run(NULL, &x, 1, &x, 1, NULL, 0, TNW_SHAPE(1), &y), TNW_ERROR_VALUE);
}

static void a_tensor_smaller_than_its_type_is_refused(void) {
    tnw_context *ctx = test_context();
    tnw_kernel *k = shader(ctx,
                           "@group(0) @binding(0) var<storage, read_write> y: array<f32, 8>;" MAIN
                           "{ y[7] = 1; }",
                           NULL, 0);
    EXPECT_VALUES(apply(k, tnw_ones(ctx, TNW_F32, TNW_SHAPE(8))), 0, 0, 0, 0, 0, 0, 0, 1);
    expect_read_fails(apply(k, tnw_ones(ctx, TNW_F32, TNW_SHAPE(7))), TNW_ERROR_VALUE, "smaller");
}

static void limits_are_checked(void) {
    tnw_options options = test_options();
    options.max_workgroups = 4;
    options.max_workgroup_bytes = 4096;
    options.max_binding_bytes = 1 << 16;
    tnw_context *ctx = test_open(options);
    tnw_kernel *k = body(ctx, "y[i] += x[i];");
    tnw_tensor *x = tnw_ones(ctx, TNW_F32, TNW_SHAPE(3001));
    EXPECT_VALUES(tnw_sum(apply(k, x), TNW_ALL_AXES, false), 3001);
    EXPECT_ERROR(apply(k, tnw_ones(ctx, TNW_F32, TNW_SHAPE(1 << 15))), TNW_ERROR_UNSUPPORTED,
                 "one binding");
    expect_read_fails(apply_from(shader(ctx, BINDINGS MAIN "{}", NULL, 0), x, x, 5),
                      TNW_ERROR_UNSUPPORTED, "5 x 1 x 1");
#define TILE                                                                                       \
    "const N = 8u * 2; struct S { a: vec4f, b: vec4<u32> } /* var<workgroup> no: f32; */"          \
    "var<workgroup> t: array<array<S, N>, (N - 8)>;" MAIN "{}"
    CHECK_INT(tnw_kernel_status(shader(ctx, TILE, NULL, 0)), TNW_OK);
    CHECK_CONTAINS(tnw_kernel_error(shader(ctx, TILE "var<workgroup> u: atomic<u32>;", NULL, 0)),
                   "4100 bytes of workgroup memory");
}

static void workgroups_and_scalars_past_a_limit_are_refused(void) {
    tnw_context *ctx = test_open(test_default_limits());
    CHECK_CONTAINS(
        tnw_kernel_error(shader(ctx, "@compute @workgroup_size(32, 1 << 4) fn main() {}", NULL, 0)),
        "512 invocations");
    CHECK_CONTAINS(tnw_kernel_error(shader(ctx,
                                           "override N = max(1u << 20, 3) % 1000000;"
                                           "var<workgroup> t: array<f32, (N >> 1)>;" MAIN "{}",
                                           NULL, 0)),
                   "97152 bytes");
    tnw_kernel *k = kept(tnw_kernel_from_body(ctx, "y: f32", NULL, "a: f32", "y[i] = a;", 0));
    tnw_tensor *start = three(ctx), *y;
    tnw_kernel_run(k, &start, 1, NULL, 0, (double[]){1e39}, 1, TNW_SHAPE(1), &y);
    EXPECT_ERROR(y, TNW_ERROR_VALUE, "cannot hold");
}

/* Each workgroup writes what it finds to `y`, and then leaves its memory dirty for the next. */
static void expect_clean(const char *source, const char *entry, double each) {
    enum { GROUPS = 200 };
    tnw_context *ctx = test_context();
    tnw_kernel *k = shader(ctx, source, entry, 0);
    check_note("%s", source);
    tnw_tensor *y = apply(k, tnw_ones(ctx, TNW_F32, TNW_SHAPE(GROUPS)));
    EXPECT_VALUES(tnw_min(y, TNW_ALL_AXES, false), each);
    EXPECT_VALUES(tnw_max(y, TNW_ALL_AXES, false), each);
}

static void workgroup_memory_starts_as_zeros(void) {
    expect_clean(BINDINGS "var<workgroup> n: atomic<u32>;"
                          "@compute @workgroup_size(64) fn main(@builtin(workgroup_id) g: vec3u) {"
                          "  atomicAdd(&n, 1); workgroupBarrier(); y[g.x] = f32(atomicLoad(&n)); }",
                 NULL, 64);
    expect_clean(
        BINDINGS
        "override N = 5u; const W = 2; alias Count = atomic<i32>;\n"
        "struct Cell { @size(8) n: Count, v: array<vec3<f32>, 1 << 2,>, m: mat2x2f, b: bool }\n"
        "alias Row = array<Cell, 3>; var<workgroup> cells: array<Row, 7 /* > */>;\n"
        "var<workgroup> sized: array<f32, N * 9 // , >\n>;\n"
        "struct In { @builtin(workgroup_id) g: vec3u, @builtin(local_invocation_index) i: u32 }\n"
        "fn visit(i: u32) -> f32 { let c = &cells[i / 3][i % 3];\n"
        "  let was = f32(atomicAdd(&(*c).n, 1)) + (*c).v[i % 4].z + (*c).m[1].y + f32((*c).b);\n"
        "  (*c).v[i % 4].z = 1; (*c).m[1].y = 1; (*c).b = true; return was; }\n"
        "@compute @workgroup_size(8) fn other() { sized[0] = 1; }\n"
        "@workgroup_size(W, 2, ) @compute fn last(in: In) { if in.i == 3 { y[in.g.x] = 7;\n"
        "  for (var i = 0u; i < 21; i++) { y[in.g.x] += visit(i); }\n"
        "  for (var i = 0u; i < 45; i++) { y[in.g.x] += sized[i]; sized[i] = 1; } } }",
        "last", 7);
    expect_clean(BINDINGS
                 "var<workgroup> t: f32; fn bump() -> f32 { t += 1; return t; }"
                 "@compute @workgroup_size(4) fn main(@builtin(local_invocation_index) t: u32,"
                 "  @builtin(workgroup_id) g: vec3u) { if t == 3 { y[g.x] = bump(); } }",
                 NULL, 1);
}

static void zeroing_moves_no_error(void) {
    tnw_context *ctx = test_context();
    CHECK_CONTAINS(
        tnw_kernel_error(shader(ctx, "var<workgroup> t: f32;\n" MAIN "{ t = nope; }", NULL, 0)),
        "line 2, column 45");
    CHECK_CONTAINS(
        tnw_kernel_error(
            shader(ctx, "struct S { a: S, b: S } var<workgroup> t: array<S, 1>;" MAIN "{ _ = t; }",
                   NULL, 0)),
        "kernel: ");
}

static void updates_a_variable_in_place(void) {
    tnw_context *ctx = test_open(test_options());
    tnw_kernel *k = body(ctx, "y[i] += x[0];");
    tnw_tensor *x = three(ctx);
    tnw_scope scope = tnw_scope_begin(ctx);
    tnw_variable *v = tnw_variable_new(upload_vector(ctx, TNW_F32, VALUES(1, 2)));
    tnw_assign(v, apply_from(k, tnw_value(v), x, 2));
    tnw_scope_end(scope);
    tnw_reset_stats(ctx);
    EXPECT_VALUES(tnw_value(v), 4, 5);
    CHECK_INT(tnw_context_stats(ctx)->dispatches, 1);

    tnw_program *step = tnw_record_begin(ctx);
    tnw_assign(v, apply_from(k, tnw_value(v), tnw_record_input(step, TNW_F32, TNW_SHAPE(1)), 2));
    CHECK_INT(tnw_record_end(step, NULL, 0), TNW_OK);
    for (int i = 0; i < 3; i++)
        CHECK_INT(tnw_run(step, &x, 1, NULL, 0), TNW_OK);
    EXPECT_VALUES(tnw_value(v), 13, 14);
    tnw_program_release(step);
    tnw_variable_release(v);
}

static void tuning_leaves_tensors_alone(void) {
    tnw_context *ctx = test_open(test_options());
    tnw_kernel *k = shader(ctx,
                           BINDINGS "@compute @workgroup_size(WORKGROUP_SIZE)\n"
                                    "fn main(@builtin(global_invocation_id) id: vec3u) {\n"
                                    "    if id.x < arrayLength(&y) { y[id.x] += x[id.x]; } }",
                           NULL, TNW_KERNEL_TUNE_WORKGROUP);
    double *values = random_ints(300, -9, 9);
    tnw_tensor *x = upload_vector(ctx, TNW_F32, values, 300);
    tnw_tensor *y = apply_from(k, upload_vector(ctx, TNW_F32, values, 300), x, 300);
    CHECK_INT(tnw_tuned_clear(ctx), TNW_OK);
    CHECK_INT(tnw_tune(&y, 1, NULL, NULL), TNW_OK);
    CHECK(tnw_context_stats(ctx)->tuning_trials > 1);
    CHECK_CONTAINS(tnw_wgsl(&y, 1), "const WORKGROUP_SIZE");
    EXPECT_CLOSE(tnw_sub(y, x), values, 300, 0, 0);
    EXPECT_CLOSE(x, values, 300, 0, 0);
    CHECK_INT(tnw_tuned_clear(ctx), TNW_OK);
}

/* Only the untuned size is right, and it is by far the slowest. On zeros, all sizes agree. */
static void expect_wrong_sizes_lose(bool on_first_use) {
    tnw_context *ctx = test_open(test_options());
    tnw_kernel *k =
        kept(tnw_kernel_from_wgsl(ctx, "a: f32, y: f32", "x: f32", NULL,
                                  "@group(0) @binding(0) var<storage, read_write> a: array<f32>;\n"
                                  "@group(0) @binding(1) var<storage, read_write> y: array<f32>;\n"
                                  "@group(0) @binding(2) var<storage, read> x: array<f32>;\n"
                                  "@compute @workgroup_size(WORKGROUP_SIZE) fn main(\n"
                                  "    @builtin(global_invocation_id) id: vec3u) {\n"
                                  "    if id.x > 0 { return; }\n"
                                  "    a[0] += 1;\n"
                                  "    if WORKGROUP_SIZE != 128 || x[0] != -3 { return; }\n"
                                  "    for (var n = 0; n < 20000; n++) { y[0] += x[0]; } }",
                                  NULL, TNW_KERNEL_TUNE_WORKGROUP));
    tnw_scope scope = tnw_scope_begin(ctx);
    tnw_tensor *x = tnw_neg(three(ctx)), *results[2];
    tnw_kernel_run(k, (tnw_tensor *[]){three(ctx), three(ctx)}, 2, &x, 1, NULL, 0, TNW_SHAPE(1),
                   results);
    /* Nothing else holds the starting tensors now, so an evaluation updates them in place. */
    tnw_tensor *both = tnw_scope_return(scope, tnw_concat(results, 2, 0));
    CHECK_INT(tnw_tuned_clear(ctx), TNW_OK);
    tnw_set_tune_on_first_use(ctx, on_first_use);
    if (!on_first_use)
        CHECK_INT(tnw_tune(&both, 1, NULL, NULL), TNW_OK);
    EXPECT_VALUES(both, 4, 3 - 60000);
    CHECK_CONTAINS(tnw_tuned_export(ctx), "shader=");
    CHECK_INT(tnw_tuned_clear(ctx), TNW_OK);
}

static void tuning_rejects_a_size_that_is_wrong_on_the_real_inputs(void) {
    expect_wrong_sizes_lose(false);
    expect_wrong_sizes_lose(true);
}

static void the_cpu_says_that_it_cannot(void) {
    tnw_options options = TNW_OPTIONS_INIT;
    options.device = "cpu";
    tnw_context *ctx = test_open(options);
    expect_read_fails(apply(body(ctx, "y[i] = x[i];"), three(ctx)), TNW_ERROR_UNSUPPORTED, "CPU");
}

CHECK_MAIN(CASE(mixes_with_ops_and_has_many_arguments), CASE(one_tensor_can_be_every_argument),
           CASE(a_whole_shader_takes_scalars_and_exact_lengths),
           CASE(the_cache_key_is_the_source_and_entry_point),
           CASE(eviction_and_release_break_nothing), CASE(bad_wgsl_has_a_line_and_column),
           CASE(bad_arguments_are_refused), CASE(a_tensor_smaller_than_its_type_is_refused),
           CASE(limits_are_checked), CASE(workgroups_and_scalars_past_a_limit_are_refused),
           CASE(workgroup_memory_starts_as_zeros), CASE(zeroing_moves_no_error),
           CASE(updates_a_variable_in_place), CASE(tuning_leaves_tensors_alone),
           CASE(tuning_rejects_a_size_that_is_wrong_on_the_real_inputs),
           CASE(the_cpu_says_that_it_cannot))
