/* The parts that load and run tiny ONNX models. */
#include "workloads.h"

#include "onnx_builder.h"

enum { WIDTH = 4, DEPTH = 300 }; /* so that one weight is too large to stay on the host */

static float values[DEPTH * WIDTH];
static builder layer_file, finder_file;

static builder build_layer(void) {
    builder graph = {0};
    graph_node(&graph, "Shape", "b", "shape");
    graph_node(&graph, "Neg", "b", "folded");
    graph_node(&graph, "MatMul", "x w", "product");
    graph_node(&graph, "Add", "product folded", "sum");
    graph_node(&graph, "Reshape", "sum shape", "y");
    graph_weight(&graph, "w", "300 4", values, COUNT(values));
    graph_external(&graph, "b", "4", "b.bin");
    graph_input(&graph, "x", PROTO_FLOAT, "rows 300");
    graph_output(&graph, "y", PROTO_FLOAT, "4");
    return onnx_file(graph);
}

static builder build_finder(void) {
    builder graph = {0};
    graph_node(&graph, "Relu", "x", "positive");
    graph_node(&graph, "NonZero", "positive", "places");
    graph_node(&graph, "Gather", "x places", "y");
    graph_input(&graph, "x", PROTO_FLOAT, "n");
    graph_output(&graph, "y", PROTO_FLOAT, "1 found");
    return onnx_file(graph);
}

void build_tiny_onnx(void) {
    for (int i = 0; i < DEPTH * WIDTH; i++)
        values[i] = (float)(i * i % 31 - 15) / 16;
    layer_file = build_layer();
    finder_file = build_finder();
}

/* NULL after a failure. */
static tnw_onnx *open_model(outcome *o, builder file, tnw_dtype dtype) {
    tnw_onnx *model = tnw_onnx_begin(o->ctx, &(tnw_onnx_options){dtype});
    size_t half = file.size / 2;
    tnw_onnx_write(model, file.data, half);
    tnw_onnx_write(model, file.data + half, file.size - half);
    while (tnw_onnx_next_file(model))
        tnw_onnx_write(model, values, WIDTH * sizeof *values);
    if (needed(o, tnw_onnx_status(model), tnw_onnx_error(model)))
        return model;
    tnw_onnx_close(model);
    return NULL;
}

static void note_run(outcome *o, tnw_onnx *model, tnw_onnx_input x) {
    tnw_tensor *y;
    if (TRY_TWICE(o, tnw_onnx_run(model, &x, 1, &y, 1)))
        note_tensor(o, y);
}

void load_onnx(outcome *o) {
    tnw_onnx *model = open_model(o, layer_file, TNW_F16);
    const tnw_onnx_info *info = tnw_onnx_describe(model);
    for (int i = 0; info && i < info->weight_count; i++)
        note_value(o, (double)tnw_nbytes(info->weights[i].tensor));
    tnw_onnx_close(model);
}

/* The runs build, record and replay. */
void run_onnx(outcome *o) {
    tnw_onnx *model = open_model(o, layer_file, TNW_NO_DTYPE);
    for (int i = 0; model && i < 3; i++)
        note_run(o, model, (tnw_onnx_input){"x", NULL, TNW_F32, TNW_SHAPE(1, DEPTH), values + i});
    tnw_onnx_close(model);
}

void pause_onnx(outcome *o) {
    tnw_onnx *model = open_model(o, finder_file, TNW_NO_DTYPE);
    if (model)
        note_run(o, model,
                 (tnw_onnx_input){"x", tnw_from_host(o->ctx, TNW_F32, TNW_SHAPE(8), values)});
    tnw_onnx_close(model);
}
