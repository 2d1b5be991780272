/* Builds small ONNX files. Lists of names and of sizes are words with spaces between them. */
#ifndef TESTS_ONNX_BUILDER_H
#define TESTS_ONNX_BUILDER_H

#include "file_builder.h"

enum { PROTO_FLOAT = 1, PROTO_INT64 = 7 };

/* Each adds to a graph. A stated size is a number or a symbol. */
void graph_input(builder *graph, const char *name, int type, const char *sizes);
void graph_output(builder *graph, const char *name, int type, const char *sizes);
void graph_node(builder *graph, const char *op, const char *inputs, const char *outputs);
void graph_weight(builder *graph, const char *name, const char *sizes, const float *values,
                  size_t count);

/* A float weight that is the whole of another file. */
void graph_external(builder *graph, const char *name, const char *sizes, const char *location);

/* The file, with the property author=test. */
builder onnx_file(builder graph);

#endif
