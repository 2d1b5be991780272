#include "cli/print_onnx.h"

#include "cli/escape.h"
#include "cli/print.h"

#include <inttypes.h>
#include <string.h>

enum { MOST_NAME_WIDTH = 60 };

static size_t print_name(const char *name) { return escape_terminal(stdout, name, strlen(name)); }

size_t onnx_name_width(const tnw_onnx_port *ports, int count) {
    size_t widest = 0;
    for (int i = 0; i < count; i++) {
        size_t width = escape_terminal(NULL, ports[i].name, strlen(ports[i].name));
        if (width > widest && width <= MOST_NAME_WIDTH)
            widest = width;
    }
    return widest;
}

void print_onnx_name(const tnw_onnx_port *port, size_t width) {
    size_t used = print_name(port->name);
    printf("%*s  %-8s ", used < width ? (int)(width - used) : 0, "", port->type);
}

static void print_stated_shape(const tnw_onnx_port *port) {
    if (port->rank < 0) {
        fputs("any shape", stdout);
        return;
    }
    putchar('[');
    for (int axis = 0; axis < port->rank; axis++) {
        fputs(axis ? ", " : "", stdout);
        if (port->shape[axis] >= 0)
            printf("%" PRId64, port->shape[axis]);
        else
            print_name(port->symbols[axis] ? port->symbols[axis] : "?");
    }
    putchar(']');
}

static void print_ports(const char *title, const tnw_onnx_port *ports, int count) {
    size_t width = onnx_name_width(ports, count);
    printf("%s: %d\n", title, count);
    for (int i = 0; i < count; i++) {
        fputs("  ", stdout);
        print_onnx_name(&ports[i], width);
        print_stated_shape(&ports[i]);
        putchar('\n');
    }
}

static void print_metadata(const tnw_onnx_info *info) {
    if (info->metadata_count)
        printf("metadata: %d\n", info->metadata_count);
    for (int i = 0; i < info->metadata_count; i++) {
        fputs("  ", stdout);
        print_name(info->metadata[i].key);
        fputs(" = ", stdout);
        print_string(stdout, info->metadata[i].value, strlen(info->metadata[i].value));
        putchar('\n');
    }
}

static void print_ops(const tnw_onnx_info *info) {
    int64_t total = 0;
    for (int i = 0; i < info->op_count; i++)
        total += info->ops[i].count;
    printf("nodes: %" PRId64 "\n", total);
    for (int i = 0; i < info->op_count; i++) {
        printf("  %6" PRId64 "  ", info->ops[i].count);
        print_name(info->ops[i].name);
        putchar('\n');
    }
}

void print_onnx(const tnw_onnx_info *info) {
    printf("format: onnx\nopset: %" PRId64 "\nproducer: ", info->opset);
    print_string(stdout, info->producer, strlen(info->producer));
    putchar('\n');
    print_metadata(info);
    printf("stored tensors: %" PRId64 ", of %" PRIu64 " bytes\n", info->constant_count,
           info->constant_bytes);
    for (int i = 0; i < info->file_count; i++) {
        fputs("external data: ", stdout);
        print_name(info->files[i]);
        putchar('\n');
    }
    print_ports("float weights", info->weights, info->weight_count);
    print_ops(info);
    print_ports("inputs", info->inputs, info->input_count);
    print_ports("outputs", info->outputs, info->output_count);
    printf("not supported: %d\n", info->unsupported_count);
    for (int i = 0; i < info->unsupported_count; i++) {
        fputs("  ", stdout);
        print_name(info->unsupported[i]);
        putchar('\n');
    }
}
