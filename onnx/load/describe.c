/* The report of what a model holds. */
#include "base/strings/quote.h"
#include "onnx/load/load.h"

#include <stdlib.h>
#include <string.h>

/* The map points at a number in the arena, as the vector moves when it grows. */
void onnx_count_op(tnw_onnx *model, const char *name) {
    size_t *place = twi_map_get(&model->op_places, name, strlen(name));
    if (place) {
        model->ops.items[*place].count++;
        return;
    }
    if (!(place = onnx_reader_new(&model->reader, 1, sizeof *place)))
        return;
    *place = model->ops.count;
    if (!TWI_PUSH(model->ops, ((tnw_onnx_op){name, 1})) ||
        !twi_map_put(&model->op_places, name, strlen(name), place))
        twi_out_of_memory(&model->reader.error);
}

static int by_frequency(const void *left, const void *right) {
    const tnw_onnx_op *a = left, *b = right;
    return a->count != b->count ? (a->count < b->count) - (a->count > b->count)
                                : strcmp(a->name, b->name);
}

/* An output's type need not be stated, as a run finds it. */
static void check_port(onnx_reader *r, const onnx_port_proto *p, const char *role) {
    bool is_unstated = !p->container && !p->type && *role == 'o';
    if (!p->port.dtype && !is_unstated)
        onnx_note_unsupported(r, "the type %s (the %s %s)", p->port.type, role,
                              twi_quote(p->port.name).text);
}

static void describe_inputs(tnw_onnx *model) {
    onnx_reader *r = &model->reader;
    onnx_slots slots = model->graph.inputs;
    tnw_onnx_port *ports = onnx_reader_new(r, (size_t)slots.count, sizeof *ports);
    for (int i = 0; ports && i < slots.count; i++) {
        onnx_slot *slot = slots.items[i];
        if (!slot->constant) {
            check_port(r, slot->port, "input");
            ports[model->info.input_count++] = slot->port->port;
        }
        if ((!slot->constant || slot->replaceable) &&
            !twi_map_put(&model->by_name, slot->name, strlen(slot->name), slot))
            twi_out_of_memory(&r->error);
    }
    model->info.inputs = ports;
}

static void describe_outputs(tnw_onnx *model) {
    onnx_reader *r = &model->reader;
    tnw_onnx_port *ports = onnx_reader_new(r, (size_t)r->graph.outputs.count, sizeof *ports);
    for (const onnx_port_proto *p = r->graph.outputs.first; ports && p; p = p->next) {
        check_port(r, p, "output");
        ports[model->info.output_count++] = p->port;
    }
    model->info.outputs = ports;
}

void onnx_describe(tnw_onnx *model) {
    onnx_reader *r = &model->reader;
    tnw_onnx_info *info = &model->info;
    describe_inputs(model);
    describe_outputs(model);
    if (model->ops.count)
        qsort(model->ops.items, model->ops.count, sizeof *model->ops.items, by_frequency);
    info->producer = r->producer ? r->producer : "";
    info->ops = model->ops.items;
    info->op_count = (int)model->ops.count;
    info->unsupported = r->unsupported.items;
    info->unsupported_count = (int)r->unsupported.count;
    info->metadata = r->metadata.items;
    info->metadata_count = (int)r->metadata.count;
    info->constant_count = (int64_t)r->constants.count;
    for (size_t i = 0; i < r->constants.count; i++)
        info->constant_bytes += r->constants.items[i]->bytes;
    model->described = !r->error.code;
}

void onnx_list_files(tnw_onnx *model) {
    onnx_reader *r = &model->reader;
    const char **files = (const char **)onnx_reader_new(r, r->external_count, sizeof *files);
    int count = 0;
    for (size_t i = 0; files && i < r->external_count; i++)
        if (!count || strcmp(files[count - 1], r->constants.items[i]->location))
            files[count++] = r->constants.items[i]->location;
    model->info.files = files;
    model->info.file_count = count;
}
