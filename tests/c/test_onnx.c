/* The C interface to ONNX models. The Python tests check the ops. */
#include "onnx_builder.h"
#include "support.h"

#include <stdio.h>

static const float WEIGHT[] = {1, 2, 3, -4, 5, -6}, BIAS[] = {0, 1, 2}, ROWS[] = {1, 0, 1, 1};
#define LAYER_OF_ROWS 1, 3, 5, 0, 8, 0

/* y = relu(x @ w + b), with `w` in the file at `location` unless that is NULL. */
static builder layer(const char *location) {
    builder graph = {0};
    graph_node(&graph, "MatMul", "x w", "product");
    graph_node(&graph, "Add", "product b", "sum");
    graph_node(&graph, "Relu", "sum", "y");
    if (location)
        graph_external(&graph, "w", "2 3", location);
    else
        graph_weight(&graph, "w", "2 3", WEIGHT, COUNT(WEIGHT));
    graph_weight(&graph, "b", "3", BIAS, COUNT(BIAS));
    graph_input(&graph, "x", PROTO_FLOAT, "rows 2");
    graph_output(&graph, "y", PROTO_FLOAT, "rows 3");
    return onnx_file(graph);
}

/* Its output's size depends on its input's values. */
static builder finder(void) {
    builder graph = {0};
    graph_node(&graph, "NonZero", "x", "y");
    graph_input(&graph, "x", PROTO_FLOAT, "n");
    graph_output(&graph, "y", PROTO_INT64, "1 found");
    return onnx_file(graph);
}

static void close_model(void *model) { tnw_onnx_close(model); }

static tnw_onnx *closed_later(tnw_onnx *model) {
    check_defer(close_model, model);
    return model;
}

static tnw_onnx *load(tnw_context *ctx, builder file) {
    return closed_later(tnw_onnx_load_memory(ctx, file.data, file.size, NULL));
}

static tnw_tensor *run(tnw_onnx *model, tnw_onnx_input x) {
    tnw_tensor *y = NULL;
    tnw_status status = tnw_onnx_run(model, &x, 1, &y, 1);
    CHECK_INT(tnw_tensor_status(y), status);
    return y;
}

static tnw_tensor *run_rows(tnw_onnx *model) {
    return run(model, (tnw_onnx_input){"x", NULL, TNW_F32, TNW_SHAPE(2, 2), ROWS});
}

static void write_file(const char *path, const void *data, size_t size) {
    FILE *file = fopen(path, "wb");
    REQUIRE(file);
    CHECK(fwrite(data, 1, size, file) == size);
    CHECK(fclose(file) == 0);
}

static void a_model_is_described_without_a_context(void) {
    tnw_onnx *model = load(NULL, layer("absent.bin"));
    const tnw_onnx_info *info = tnw_onnx_describe(model);
    REQUIRE(info && info->input_count == 1 && info->output_count == 1 && info->inputs->rank == 2);
    CHECK(!tnw_onnx_error(model));
    CHECK_TEXT(info->inputs->name, "x");
    CHECK_TEXT(info->inputs->type, "float32");
    CHECK_TEXT(info->inputs->symbols[0], "rows");
    CHECK(info->inputs->shape[0] == -1 && info->inputs->shape[1] == 2);
    CHECK(info->opset == 17 && info->op_count == 3 && info->weight_count == 2);
    REQUIRE(info->metadata_count == 1 && info->file_count == 1);
    CHECK_TEXT(info->metadata->value, "test");
    CHECK_TEXT(info->files[0], "absent.bin");
    CHECK_INT(tnw_onnx_run(model, NULL, 0, NULL, 0), TNW_ERROR_VALUE);
}

static void runs_take_host_data_and_tensors_of_any_length(void) {
    tnw_context *ctx = test_context();
    tnw_onnx *model = load(ctx, layer(NULL));
    for (int round = 0; round < 4; round++) { /* the later ones replay */
        EXPECT_VALUES(run_rows(model), LAYER_OF_ROWS);
        tnw_tensor *x = tnw_full(ctx, TNW_F32, TNW_SHAPE(1, 2), round);
        EXPECT_VALUES(run(model, (tnw_onnx_input){"x", x}), 0, 7 * round + 1, round ? 0 : 2);
    }
}

static void pieces_may_have_any_size(void) {
    builder file = layer("data/w.bin");
    for (size_t step = 1; step < file.size; step *= 3) {
        tnw_onnx *model = closed_later(tnw_onnx_begin(test_context(), NULL));
        for (size_t at = 0; at < file.size; at += step)
            tnw_onnx_write(model, file.data + at, step < file.size - at ? step : file.size - at);
        CHECK_TEXT(tnw_onnx_next_file(model), "data/w.bin");
        for (size_t at = 0; at < sizeof WEIGHT; at++)
            CHECK_INT(tnw_onnx_write(model, (const char *)WEIGHT + at, 1), TNW_OK);
        CHECK(!tnw_onnx_next_file(model));
        EXPECT_VALUES(run_rows(model), LAYER_OF_ROWS);
    }
}

static void a_path_brings_its_external_data(void) {
    builder file = layer("w.bin");
    write_file("layer.onnx", file.data, file.size);
    write_file("w.bin", WEIGHT, sizeof WEIGHT);
    tnw_onnx *model = closed_later(tnw_onnx_load(test_context(), "layer.onnx", NULL));
    EXPECT_VALUES(run_rows(model), LAYER_OF_ROWS);
    remove("w.bin");
    model = closed_later(tnw_onnx_load(test_context(), "layer.onnx", NULL));
    CHECK_INT(tnw_onnx_status(model), TNW_ERROR_IO);
    CHECK_CONTAINS(tnw_onnx_error(model), "w.bin");
    CHECK_CONTAINS(tnw_onnx_error(model), "layer.onnx");
    remove("layer.onnx");
}

static void a_cut_file_never_loads(void) {
    enum { PROPERTY_BYTES = 16 }; /* the file is whole without its last field */
    builder file = layer(NULL);
    for (file.size -= PROPERTY_BYTES; file.size--;) {
        check_note("%zu bytes", file.size);
        CHECK_INT(tnw_onnx_status(load(test_context(), file)), TNW_ERROR_FORMAT);
    }
}

static void one_error_names_all_that_is_not_supported(void) {
    builder graph = {0};
    graph_node(&graph, "Weave", "x", "woven");
    graph_node(&graph, "Knit", "woven", "y");
    graph_input(&graph, "x", PROTO_FLOAT, "2 2");
    graph_output(&graph, "y", PROTO_FLOAT, "2 2");
    tnw_onnx *model = load(test_context(), onnx_file(graph));
    CHECK_INT(tnw_onnx_status(model), TNW_ERROR_UNSUPPORTED);
    CHECK_CONTAINS(tnw_onnx_error(model), "Weave");
    CHECK_CONTAINS(tnw_onnx_error(model), "Knit");
    CHECK_INT(tnw_onnx_describe(model)->unsupported_count, 2);
    CHECK(tnw_tensor_status(run_rows(model)) != TNW_OK);
}

static void misuse_is_an_error(void) {
    tnw_context *ctx = test_context();
    tnw_onnx *model = load(ctx, layer(NULL));
    tnw_tensor *outputs[2];
    tnw_onnx_input x = {"x", tnw_ones(ctx, TNW_F32, TNW_SHAPE(1, 2))};
    tnw_tensor *foreign = tnw_ones(test_open(test_options()), TNW_F32, TNW_SHAPE(1, 2));
    EXPECT_ERROR(run(model, (tnw_onnx_input){"z", x.tensor}), TNW_ERROR_VALUE, "'z'");
    EXPECT_ERROR(run(model, (tnw_onnx_input){"x", tnw_ones(ctx, TNW_F32, TNW_SHAPE(2))}),
                 TNW_ERROR_VALUE, "'x'");
    EXPECT_ERROR(run(model, (tnw_onnx_input){"x", foreign}), TNW_ERROR_VALUE, "another device");
    EXPECT_ERROR(run(model, (tnw_onnx_input){NULL, x.tensor}), TNW_ERROR_VALUE, "no input");
    EXPECT_ERROR(run(model, (tnw_onnx_input){"x", NULL, TNW_F32, TNW_SHAPE(1, 2), NULL}),
                 TNW_ERROR_VALUE, "neither");
    CHECK_INT(tnw_onnx_run(model, (tnw_onnx_input[]){x, x}, 2, outputs, 1), TNW_ERROR_VALUE);
    CHECK_INT(tnw_onnx_run(model, NULL, 0, outputs, 1), TNW_ERROR_VALUE);
    CHECK_INT(tnw_onnx_run(model, NULL, 1, outputs, 1), TNW_ERROR_VALUE);
    CHECK_INT(tnw_onnx_run(model, &x, 1, outputs, 2), TNW_ERROR_VALUE);
    CHECK_INT(tnw_onnx_run(model, &x, 1, NULL, 1), TNW_ERROR_VALUE);
    CHECK(tnw_onnx_write(model, "x", 1) != TNW_OK);
}

static void null_is_an_error(void) {
    tnw_context *ctx = test_context();
    CHECK_INT(tnw_onnx_status(closed_later(tnw_onnx_load(ctx, NULL, NULL))), TNW_ERROR_VALUE);
    CHECK_INT(tnw_onnx_status(closed_later(tnw_onnx_load_memory(ctx, NULL, 1, NULL))),
              TNW_ERROR_VALUE);
    CHECK(tnw_onnx_status(NULL) != TNW_OK && tnw_onnx_error(NULL) && !tnw_onnx_describe(NULL));
    CHECK(tnw_onnx_write(NULL, "x", 1) != TNW_OK && !tnw_onnx_next_file(NULL));
    CHECK(tnw_tensor_status(run_rows(NULL)) != TNW_OK);
    CHECK(!tnw_onnx_step(NULL) && tnw_onnx_finish(NULL, NULL, 0) != TNW_OK);
    tnw_onnx_close(NULL);
}

static void gradients_reach_a_weight(void) {
    tnw_context *ctx = test_context();
    tnw_tensor *w = tnw_watch(tnw_from_host(ctx, TNW_F32, TNW_SHAPE(2, 3), WEIGHT)), *y, *gradient;
    tnw_onnx_input inputs[] = {{"x", NULL, TNW_F32, TNW_SHAPE(2, 2), ROWS}, {"w", w}};
    CHECK_INT(tnw_onnx_run(load(ctx, layer(NULL)), inputs, 2, &y, 1), TNW_OK);
    CHECK_INT(tnw_grad(tnw_sum(y, TNW_ALL_AXES, false), &w, 1, &gradient), TNW_OK);
    tnw_unwatch(ctx);
    EXPECT_VALUES(gradient, 1, 2, 1, 0, 1, 0);
}

static void a_job_pauses_and_outlives_its_model(void) {
    tnw_context *ctx = test_context();
    builder file = finder();
    tnw_onnx *model = tnw_onnx_load_memory(ctx, file.data, file.size, NULL);
    tnw_onnx_input x = {"x", upload_vector(ctx, TNW_F32, VALUES(0, 3, 0, 4))};
    tnw_onnx_job *job = tnw_onnx_start(model, &x, 1), *abandoned = tnw_onnx_start(model, &x, 1);
    tnw_onnx_close(model);
    tnw_tensor *y;
    bool waits = tnw_context_device(ctx)->kind != TNW_DEVICE_CPU; /* the CPU reads at once */
    CHECK(!waits || tnw_onnx_step(abandoned));
    CHECK(tnw_onnx_finish(abandoned, &y, 1) != TNW_OK && tnw_tensor_status(y) != TNW_OK);
    int pauses = 0;
    for (tnw_future *pause; (pause = tnw_onnx_step(job)); pauses++)
        tnw_future_wait(pause);
    CHECK_INT(pauses, waits);
    CHECK_INT(tnw_onnx_finish(job, &y, 1), TNW_OK);
    EXPECT_SHAPE(y, TNW_SHAPE(1, 2));
    EXPECT_VALUES(y, 1, 3);
}

static void a_model_outlives_its_context(void) {
    tnw_options options = test_options();
    tnw_context *ctx = tnw_open(&options);
    tnw_onnx *model = load(ctx, layer(NULL));
    for (int round = 0; round < 3; round++)
        tnw_release(run_rows(model));
    tnw_close(ctx);
    tnw_tensor *y = run_rows(model);
    CHECK(tnw_tensor_status(y) != TNW_OK);
    tnw_release(y);
}

CHECK_MAIN(CASE(a_model_is_described_without_a_context),
           CASE(runs_take_host_data_and_tensors_of_any_length), CASE(pieces_may_have_any_size),
           CASE(a_path_brings_its_external_data), CASE(a_cut_file_never_loads),
           CASE(one_error_names_all_that_is_not_supported), CASE(misuse_is_an_error),
           CASE(null_is_an_error), CASE(gradients_reach_a_weight),
           CASE(a_job_pauses_and_outlives_its_model), CASE(a_model_outlives_its_context))
