/* ONNX files: described, loaded in pieces, and run on small inputs. */
#include "fuzz.h"

enum { MOST_INPUTS = 16, MOST_OUTPUTS = 16, MOST_ELEMENTS = 4096, RUNS = 3 };
enum { BUDGET_BYTES = 16 << 20, MOST_POLLS = 3 };

/* Any external data is these bytes. */
static const uint8_t external[64] = {0, 0, 0x80, 0x3F, 1, 2, 3, 4};

/* A few bytes can rightly ask for days of work. */
static bool is_too_long(void *polls) { return ++*(int *)polls >= MOST_POLLS; }

static tnw_onnx *load_in_pieces(tnw_context *ctx, const uint8_t *data, size_t size) {
    tnw_onnx_options options = {size % 2 ? TNW_F16 : TNW_NO_DTYPE};
    tnw_onnx *model = tnw_onnx_begin(ctx, &options);
    for (size_t at = 0, bytes; at < size; at += bytes) {
        bytes = 1 + (data[at] + at) % 61;
        bytes = bytes < size - at ? bytes : size - at;
        char *piece = malloc(bytes); /* of the exact size, and gone after the call */
        ENSURE(piece);
        tnw_onnx_write(model, memcpy(piece, data + at, bytes), bytes);
        free(piece);
    }
    for (const char *location; (location = tnw_onnx_next_file(model));) {
        ENSURE(*location && *location != '/' && strncmp(location, "../", 3) != 0);
        tnw_onnx_write(model, external, sizeof external);
    }
    return model;
}

static size_t look_at_ports(const tnw_onnx_port *ports, int count) {
    size_t total = 0;
    for (const tnw_onnx_port *port = ports; count-- > 0; port++) {
        total += strlen(port->name) + strlen(port->type);
        for (int axis = 0; axis < port->rank; axis++) {
            ENSURE(port->shape[axis] >= -1);
            total += port->symbols[axis] ? strlen(port->symbols[axis]) : 0;
        }
    }
    return total;
}

/* Reads all of a report, and gives a number that depends on it. */
static size_t look_at(const tnw_onnx_info *info) {
    size_t total = look_at_ports(info->inputs, info->input_count) +
                   look_at_ports(info->outputs, info->output_count) + strlen(info->producer);
    for (int i = 0; i < info->op_count; i++)
        total += strlen(info->ops[i].name) * (size_t)info->ops[i].count;
    for (int i = 0; i < info->metadata_count; i++)
        total += strlen(info->metadata[i].key) + strlen(info->metadata[i].value);
    for (int i = 0; i < info->unsupported_count; i++)
        fuzz_check_message(info->unsupported[i]);
    look_at_ports(info->weights, info->weight_count);
    return total;
}

/* Small numbers in the stated shape, as host data or a tensor. False if that is too large. */
static bool make_input(tnw_context *ctx, const tnw_onnx_port *port, bool on_host, int64_t *shape,
                       tnw_onnx_input *input) {
    static int64_t integers[MOST_ELEMENTS];
    int rank = port->rank < 0 ? 2 : port->rank;
    int64_t count = 1;
    for (int axis = 0; axis < rank; axis++) {
        if (axis == TNW_MAX_RANK)
            return false;
        shape[axis] = port->rank < 0 || port->shape[axis] < 0 ? 2 : port->shape[axis];
        if (shape[axis] > MOST_ELEMENTS || (count *= shape[axis]) > MOST_ELEMENTS)
            return false;
    }
    for (int64_t i = 0; i < count; i++)
        integers[i] = (i + 1) % 3;
    *input = (tnw_onnx_input){port->name, NULL, TNW_I64, shape, rank, integers};
    if (!on_host || strcmp(port->type, "int64") != 0)
        input->tensor = tnw_cast(tnw_from_host(ctx, TNW_I64, shape, rank, integers), port->dtype);
    return true;
}

static void run(tnw_context *ctx, tnw_onnx *model, bool on_host) {
    const tnw_onnx_info *info = tnw_onnx_describe(model);
    tnw_onnx_input inputs[MOST_INPUTS];
    int64_t shapes[MOST_INPUTS][TNW_MAX_RANK];
    tnw_tensor *outputs[MOST_OUTPUTS];
    if (info->input_count > MOST_INPUTS || info->output_count > MOST_OUTPUTS)
        return;
    for (int i = 0; i < info->input_count; i++)
        if (!make_input(ctx, &info->inputs[i], on_host, shapes[i], &inputs[i]))
            return;
    for (int round = 0; round < RUNS; round++) { /* it builds, records and replays */
        if (tnw_onnx_run(model, inputs, info->input_count, outputs, info->output_count) != TNW_OK) {
            fuzz_check_message(tnw_last_error(ctx));
            return;
        }
        for (int i = 0; i < info->output_count; i++) {
            ENSURE(tnw_tensor_status(outputs[i]) == TNW_OK);
            fuzz_evaluate(outputs[i]);
        }
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static int polls;
    polls = 0;
    tnw_context *ctx = fuzz_context();
    tnw_set_memory_budget(ctx, BUDGET_BYTES);
    tnw_set_interrupt(ctx, is_too_long, &polls);
    tnw_scope scope = tnw_scope_begin(ctx);
    tnw_onnx *described = tnw_onnx_load_memory(NULL, data, size, NULL);
    tnw_onnx *model = load_in_pieces(ctx, data, size);
    const tnw_onnx_info *whole = tnw_onnx_describe(described), *info = tnw_onnx_describe(model);
    size_t contents = whole ? look_at(whole) : 0;
    if (tnw_onnx_status(model) == TNW_OK) {
        ENSURE(whole && info && look_at(info) == contents);
        run(ctx, model, size % 4 < 2);
    } else {
        fuzz_check_message(tnw_onnx_error(model));
    }
    tnw_onnx_close(described);
    tnw_onnx_close(model);
    tnw_scope_end(scope);
    return 0;
}
