#include "workloads.h"

#include "check.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* ---- Outcomes ---- */

bool succeeded(outcome *o, tnw_status status, const char *message) {
    if (status == TNW_OK)
        return true;
    if (o->first == TNW_OK) {
        o->first = status;
        snprintf(o->message, sizeof o->message, "%s", message ? message : tnw_last_error(o->ctx));
    }
    if (o->on_failure)
        o->on_failure();
    return false;
}

bool needed(outcome *o, tnw_status status, const char *message) {
    o->gave_up |= status != TNW_OK;
    return succeeded(o, status, message);
}

void note_value(outcome *o, double value) {
    if (CHECK(o->count < MOST_VALUES))
        o->values[o->count++] = (float)value;
}

void note_tensor(outcome *o, tnw_tensor *t) {
    if (CHECK(o->count + tnw_numel(t) <= MOST_VALUES) &&
        TRY_TWICE(o, tnw_read(t, o->values + o->count, tnw_nbytes(t))))
        o->count += (int)tnw_numel(t);
}

void run_workload(const workload *w, outcome *o) {
    tnw_scope scope = tnw_scope_begin(o->ctx);
    w->run(o);
    tnw_scope_end(scope);
}

int first_difference(const outcome *got, const outcome *want) {
    for (int i = 0; i < got->count || i < want->count; i++)
        if (i >= got->count || i >= want->count ||
            !check_is_close(got->values[i], want->values[i], 1e-5, 1e-6))
            return i;
    return -1;
}

/* ---- Data ---- */

enum { MOST_ELEMENTS = 1024 };

static tnw_tensor *data(outcome *o, int seed, const int64_t *shape, int rank) {
    float values[MOST_ELEMENTS];
    for (int i = 0; i < MOST_ELEMENTS; i++)
        values[i] = (float)((i * 37 + seed * 11) % 29 - 14) / 16;
    return tnw_from_host(o->ctx, TNW_F32, shape, rank, values);
}

/* Indices whose range the host does not know, so that what they select has a guard. */
static tnw_tensor *computed_indices(outcome *o) {
    return tnw_cast(tnw_from_host(o->ctx, TNW_F32, TNW_SHAPE(3), (float[]){2, 0, 3}), TNW_I32);
}

/* ---- Ops ---- */

static void upload_and_fuse(outcome *o) {
    tnw_upload *upload = tnw_upload_begin(o->ctx, TNW_F64, TNW_SHAPE(4));
    tnw_upload_write(upload, (double[]){1, -2}, 2 * sizeof(double));
    tnw_upload_write(upload, (double[]){3, -4}, 2 * sizeof(double));
    tnw_tensor *row = tnw_upload_end(upload);
    tnw_tensor *x =
        tnw_relu(tnw_add(tnw_mul(data(o, 1, TNW_SHAPE(3, 4)), row), tnw_scalar(o->ctx, 0.5)));
    note_tensor(o, x);
    note_tensor(o, tnw_softmax(x, -1));
    note_tensor(o, tnw_var(x, TNW_ALL_AXES, false, 1));
}

static void multiply(outcome *o) {
    tnw_tensor *x = data(o, 1, TNW_SHAPE(17, 32)), *w = data(o, 2, TNW_SHAPE(18, 32));
    tnw_tensor *product = tnw_linear(x, w, data(o, 3, TNW_SHAPE(18)));
    note_tensor(o, product);
    tnw_tensor *blocks = tnw_quantize(w, TNW_Q4_0);
    note_tensor(o, tnw_linear(data(o, 4, TNW_SHAPE(1, 32)), blocks, NULL));
}

static void gather_and_join(outcome *o) {
    tnw_tensor *x = data(o, 1, TNW_SHAPE(4, 2));
    tnw_tensor *rows = tnw_take(x, computed_indices(o), 0);
    tnw_tensor *joined =
        tnw_concat((tnw_tensor *[]){rows, tnw_take(x, computed_indices(o), 0)}, 2, 0);
    note_tensor(o, tnw_pad(joined, TNW_SHAPE(0, 1, 1, 0), 7));
}

static void sort_and_draw(outcome *o) {
    tnw_variable *generator = tnw_generator_new(o->ctx, 5);
    tnw_tensor *drawn = tnw_random_uniform(generator, TNW_SHAPE(4));
    note_tensor(o, tnw_cumsum(tnw_sort(drawn, 0, false), 0));
    tnw_variable_release(generator);
}

static void attend(outcome *o) {
    tnw_attention_options options = TNW_ATTENTION_OPTIONS_INIT;
    options.causal = true;
    tnw_tensor *positions = tnw_arange(o->ctx, TNW_I32, 0, 3, 1);
    tnw_tensor *query = tnw_rotary_embedding(data(o, 1, TNW_SHAPE(2, 3, 8)), positions,
                                             data(o, 2, TNW_SHAPE(4)), false);
    tnw_tensor *keys = data(o, 3, TNW_SHAPE(1, 3, 8));
    note_tensor(o, tnw_scaled_dot_product_attention(query, keys, keys, NULL, &options));
}

/* Its context has small limits, so that the tensor spans buffers and kernels are cut. */
static void pass_the_limits(outcome *o) {
    tnw_tensor *x = tnw_add(tnw_arange(o->ctx, TNW_F32, 0, 20000, 1), data(o, 1, TNW_SHAPE(1)));
    float all[20000];
    if (TRY_TWICE(o, tnw_read(x, all, sizeof all)))
        note_value(o, all[0] + all[17000]);
    note_tensor(o, tnw_max(x, TNW_ALL_AXES, false));
}

/* On the CPU, this has enough work for threads to share. */
static void stream_a_product(outcome *o) {
    enum { SIDE = 128 };
    float a[SIDE * SIDE], product[SIDE * SIDE];
    for (int i = 0; i < SIDE * SIDE; i++)
        a[i] = (float)(i % 7 - 3);
    int side = tnw_context_device(o->ctx)->kind == TNW_DEVICE_CPU ? SIDE : 8;
    if (TRY_TWICE(o, tnw_matmul_streamed(o->ctx, side, side, side, a, a, product)))
        for (int i = 0; i < side; i++)
            note_value(o, product[i * side + i]);
}

/* ---- Training ---- */

static void differentiate(outcome *o) {
    tnw_tensor *inputs[] = {data(o, 1, TNW_SHAPE(1, 1, 3, 3)), data(o, 2, TNW_SHAPE(1, 1, 2, 2))};
    tnw_tensor *logits = tnw_reshape(tnw_conv2d(inputs[0], inputs[1], NULL, NULL), TNW_SHAPE(1, 4));
    tnw_tensor *label = tnw_from_host(o->ctx, TNW_I32, TNW_SHAPE(1), (int32_t[]){2});
    tnw_tensor *loss = tnw_cross_entropy(logits, label, NULL), *grads[2];
    if (TRY_TWICE(o, tnw_grad(loss, inputs, 2, grads)) && TRY_TWICE(o, tnw_eval(grads, 2))) {
        note_tensor(o, grads[0]);
        note_tensor(o, grads[1]);
    }
}

/* A step and its evaluation, which are one call to Python. */
static tnw_status take_step(outcome *o, tnw_optimizer *optimizer, tnw_variable *weights,
                            tnw_tensor *indices) {
    tnw_scope scope = tnw_scope_begin(o->ctx);
    tnw_tensor *w = tnw_value(weights), *grad;
    tnw_tensor *loss = tnw_sum(tnw_square(tnw_take(w, indices, 0)), TNW_ALL_AXES, false);
    tnw_status status = tnw_grad(loss, &w, 1, &grad);
    if (status == TNW_OK)
        status = tnw_optimizer_step(optimizer, &grad, 1);
    tnw_scope_end(scope);
    return status == TNW_OK ? tnw_optimizer_eval(optimizer) : status;
}

/* Half weights need a cast, which can fail when the state has its new values. */
static void optimize(outcome *o) {
    tnw_variable *weights = tnw_variable_new(tnw_cast(data(o, 1, TNW_SHAPE(6)), TNW_F16));
    tnw_optimizer *optimizer = tnw_adamw_new(o->ctx, &weights, 1, 0.1, NULL);
    tnw_tensor *indices =
        needed(o, tnw_optimizer_status(optimizer), NULL) ? computed_indices(o) : NULL;
    if (indices && TRY_TWICE(o, take_step(o, optimizer, weights, indices))) {
        note_tensor(o, tnw_cast(tnw_value(weights), TNW_F32));
        note_tensor(o, tnw_value(tnw_optimizer_state(optimizer, 2)));
    }
    tnw_optimizer_release(optimizer);
    tnw_variable_release(weights);
}

static tnw_program *record_step(outcome *o, tnw_variable *weights, bool declared) {
    tnw_scope scope = tnw_scope_begin(o->ctx);
    tnw_program *program = tnw_record_begin(o->ctx);
    tnw_tensor *indices = declared ? tnw_record_index(program, TNW_SHAPE(3), -6, 6)
                                   : tnw_record_input(program, TNW_I32, TNW_SHAPE(3));
    tnw_tensor *sum = tnw_sum(tnw_take(tnw_value(weights), indices, 0), TNW_ALL_AXES, false);
    if (needed(o, tnw_assign(weights, tnw_add(tnw_value(weights), sum)), NULL))
        needed(o, tnw_record_end(program, &sum, 1), NULL);
    tnw_scope_end(scope);
    return program;
}

static void run_recorded(outcome *o, bool declared) {
    tnw_variable *weights = tnw_variable_new(data(o, 1, TNW_SHAPE(6)));
    tnw_program *program = record_step(o, weights, declared);
    tnw_tensor *indices = computed_indices(o), *sum;
    for (int i = 0; i < 2 && !o->gave_up; i++)
        if (TRY_TWICE(o, tnw_run(program, &indices, 1, &sum, 1)))
            note_tensor(o, sum);
    if (!o->gave_up)
        note_tensor(o, tnw_value(weights));
    tnw_program_release(program);
    tnw_variable_release(weights);
}

static void replay(outcome *o) { run_recorded(o, false); }

/* Its first run finds that the indices need a check, and plans again. */
static void replay_and_gate(outcome *o) { run_recorded(o, true); }

/* ---- Kernels, tuning and profiles ---- */

static tnw_kernel *scaling_kernel(outcome *o) {
    tnw_kernel *kernel =
        tnw_kernel_from_body(o->ctx, "y: f32", "x: f32", "a: f32", "y[i] += a * x[i];", 0);
    needed(o, tnw_kernel_status(kernel), tnw_kernel_error(kernel));
    return kernel;
}

static tnw_tensor *scaled(outcome *o, tnw_kernel *kernel) {
    tnw_tensor *x = data(o, 1, TNW_SHAPE(6)), *start = tnw_ones(o->ctx, TNW_F32, TNW_SHAPE(6)), *y;
    (void)TRY_TWICE(o,
                    tnw_kernel_run(kernel, &start, 1, &x, 1, (double[]){2}, 1, TNW_SHAPE(6), &y));
    return y;
}

static void run_custom_kernel(outcome *o) {
    tnw_kernel *kernel = scaling_kernel(o);
    tnw_tensor *y = scaled(o, kernel);
    const char *wgsl = tnw_wgsl(&y, 1);
    if (needed(o, wgsl ? TNW_OK : TNW_ERROR_MEMORY, NULL) && wgsl)
        note_value(o, (double)strlen(wgsl));
    note_tensor(o, y);
    tnw_kernel_release(kernel);
}

static void run_whole_shader(outcome *o) {
    const char *source = "@group(0) @binding(0) var<storage, read_write> y: array<f32>;\n"
                         "@compute @workgroup_size(1) fn main() { y[1] = 7; }";
    tnw_kernel *kernel = tnw_kernel_from_wgsl(o->ctx, "y: f32", NULL, NULL, source, NULL, 0);
    tnw_tensor *start = data(o, 1, TNW_SHAPE(2)), *y;
    if (needed(o, tnw_kernel_status(kernel), tnw_kernel_error(kernel)) &&
        TRY_TWICE(o, tnw_kernel_run(kernel, &start, 1, NULL, 0, NULL, 0, TNW_SHAPE(1), &y)))
        note_tensor(o, y);
    tnw_kernel_release(kernel);
}

static void tune_custom_kernel(outcome *o) {
    tnw_kernel *kernel = scaling_kernel(o);
    tnw_tensor *y = scaled(o, kernel);
    if (TRY_TWICE(o, tnw_tune(&y, 1, NULL, NULL)))
        note_tensor(o, y);
    tnw_kernel_release(kernel);
    needed(o, tnw_tuned_clear(o->ctx), NULL);
}

static void tune(outcome *o) {
    tnw_tensor *y = tnw_neg(data(o, 1, TNW_SHAPE(6)));
    if (TRY_TWICE(o, tnw_tune(&y, 1, NULL, NULL)))
        note_tensor(o, y);
    needed(o, tnw_tuned_clear(o->ctx), NULL);
}

static void profile(outcome *o) {
    /* The budget leaves no room to measure the peak, which would take long. */
    tnw_set_memory_budget(o->ctx, 1 << 16);
    if (!TRY_TWICE(o, tnw_profile_start(o->ctx)))
        return;
    note_tensor(o, tnw_neg(data(o, 1, TNW_SHAPE(6))));
    /* It may have stopped, with its wait failed. */
    if (!needed(o, tnw_profile_stop(o->ctx), NULL)) {
        tnw_profile_stop(o->ctx);
        return;
    }
    const char *report = tnw_profile_report(o->ctx), *trace = tnw_profile_trace(o->ctx);
    if (needed(o, report && trace ? TNW_OK : TNW_ERROR_MEMORY, NULL) && report && trace)
        note_value(o, strstr(report, "neg") && strstr(trace, "calls_left_out"));
    tnw_set_memory_budget(o->ctx, 0);
}

/* ---- Files and futures ---- */

static void save_and_load(outcome *o) {
    tnw_tensor *tensors[] = {data(o, 1, TNW_SHAPE(2, 3)), data(o, 2, TNW_SHAPE(4))};
    if (TRY_TWICE(o, tnw_save_npy(tensors[0], o->path)))
        note_tensor(o, tnw_load(o->ctx, o->path, NULL));
    tnw_save_options options = {.metadata_count = 1,
                                .metadata_keys = (const char *[]){"k"},
                                .metadata_values = (const char *[]){"v"}};
    const char *names[] = {"a", "b"};
    if (TRY_TWICE(o, tnw_save_safetensors(o->ctx, o->path, names, tensors, 2, &options)))
        note_tensor(o, tnw_load(o->ctx, o->path, "b"));
}

static void checkpoint(outcome *o) {
    const char *names[] = {"a", "b"};
    tnw_variable *variables[] = {tnw_variable_new(data(o, 1, TNW_SHAPE(3))),
                                 tnw_variable_new(data(o, 2, TNW_SHAPE(3)))};
    if (TRY_TWICE(o, tnw_checkpoint_save(o->ctx, o->path, names, variables, 2, NULL)) &&
        TRY_TWICE(o, tnw_assign(variables[1], tnw_scalar(o->ctx, 0))) &&
        TRY_TWICE(o, tnw_checkpoint_load(o->ctx, o->path, names, variables, 2, NULL)))
        note_tensor(o, tnw_value(variables[1]));
    tnw_variable_release(variables[0]);
    tnw_variable_release(variables[1]);
}

static void count_call(tnw_future *future, void *calls) {
    (void)future;
    ++*(int *)calls;
}

static void read_without_waiting(outcome *o) {
    float values[2][6];
    int calls = 0;
    tnw_tensor *x = data(o, 1, TNW_SHAPE(6));
    tnw_future *futures[] = {tnw_read_async(tnw_neg(x), values[0], sizeof values[0]),
                             tnw_read_async(x, values[1], sizeof values[1]),
                             tnw_synchronize_async(o->ctx)};
    for (int i = 0; i < 3; i++)
        tnw_future_then(futures[i], count_call, &calls);
    for (int i = 0; i < 3; i++) {
        tnw_future_wait(futures[i]);
        if (needed(o, tnw_future_status(futures[i]), tnw_future_error(futures[i])) && i < 2)
            note_value(o, values[i][5]);
        tnw_future_release(futures[i]);
    }
    CHECK_INT(calls, 3);
}

static void count_on_the_device(outcome *o) {
    tnw_tensor *x = data(o, 1, TNW_SHAPE(2, 3)), *values;
    tnw_tensor *mask = tnw_greater(x, tnw_scalar(o->ctx, 0));
    note_tensor(o, tnw_index(x, TNW_KEY(TNW_BY(mask))));
    if (TRY_TWICE(o, tnw_unique_all(x, &values, NULL, NULL, NULL)))
        note_tensor(o, values);
}

#define PART(function) #function, function

const workload workloads[] = {{PART(upload_and_fuse)},
                              {PART(multiply)},
                              {PART(gather_and_join)},
                              {PART(sort_and_draw)},
                              {PART(attend)},
                              {PART(pass_the_limits), true, 1 << 16, 1 << 16},
                              {PART(stream_a_product)},
                              {PART(differentiate)},
                              {PART(optimize)},
                              {PART(replay)},
                              {PART(replay_and_gate)},
                              {PART(run_custom_kernel), true},
                              {PART(run_whole_shader), true},
                              {PART(tune), true, .stride = 3},
                              {PART(tune_custom_kernel), true, .stride = 23},
                              {PART(profile)},
                              {PART(save_and_load)},
                              {PART(checkpoint)},
                              {PART(read_without_waiting)},
                              {PART(count_on_the_device), .stride = 5},
                              {PART(load_model)},
                              {PART(generate_text), .stride = 19},
                              {PART(load_onnx)},
                              {PART(run_onnx)},
                              {PART(pause_onnx), .stride = 3}};
const size_t workload_count = COUNT(workloads);
