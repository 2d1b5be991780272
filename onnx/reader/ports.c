/* A graph's inputs and outputs: ValueInfoProto. */
#include "onnx/reader/reader.h"

static void read_size(onnx_reader *r, onnx_bytes message, int64_t *size, const char **symbol) {
    *size = -1;
    ONNX_EACH_FIELD (r, field, message) {
        if (field.number == 1)
            *size = twi_max(onnx_field_integer(&field, &r->error), -1);
        else if (field.number == 2 && field.value)
            *symbol = onnx_read_text(r, &field);
    }
}

static void read_shape(onnx_reader *r, tnw_onnx_port *port, onnx_bytes message) {
    int64_t *sizes = onnx_reader_new(r, TNW_MAX_RANK, sizeof *sizes);
    const char **symbols = (const char **)onnx_reader_new(r, TNW_MAX_RANK, sizeof *symbols);
    port->rank = 0;
    port->shape = sizes;
    port->symbols = symbols;
    ONNX_EACH_FIELD (r, field, message) {
        if (field.number != 1)
            continue;
        if (port->rank == TNW_MAX_RANK) {
            onnx_note_unsupported(r, "tensors of over %d axes", TNW_MAX_RANK);
            port->rank = -1;
            return;
        }
        read_size(r, onnx_field_bytes(&field, &r->error), &sizes[port->rank], &symbols[port->rank]);
        port->rank++;
    }
}

static void read_tensor_type(onnx_reader *r, onnx_port_proto *p, onnx_bytes message) {
    ONNX_EACH_FIELD (r, field, message) {
        if (field.number == 1)
            p->type = onnx_field_integer(&field, &r->error);
        else if (field.number == 2)
            read_shape(r, &p->port, onnx_field_bytes(&field, &r->error));
    }
}

static void read_type(onnx_reader *r, onnx_port_proto *p, onnx_bytes message) {
    static const char *const containers[] = {
        [4] = "sequence", [5] = "map", [7] = "opaque", [8] = "sparse tensor", [9] = "optional"};
    ONNX_EACH_FIELD (r, field, message) {
        if (field.number == 1)
            read_tensor_type(r, p, onnx_field_bytes(&field, &r->error));
        else if (field.number < TWI_COUNT(containers) && containers[field.number])
            p->container = containers[field.number];
    }
}

onnx_port_proto *onnx_read_port(onnx_reader *r, onnx_bytes message) {
    onnx_port_proto *p = onnx_reader_new(r, 1, sizeof *p);
    if (!p)
        return NULL;
    p->port = (tnw_onnx_port){.name = "", .rank = -1};
    ONNX_EACH_FIELD (r, field, message) {
        if (field.number == 1)
            p->port.name = onnx_read_text(r, &field);
        else if (field.number == 2)
            read_type(r, p, onnx_field_bytes(&field, &r->error));
    }
    p->port.type = p->container ? p->container : onnx_type_of(p->type)->name;
    p->port.dtype = p->container ? TNW_NO_DTYPE : onnx_type_of(p->type)->dtype;
    return p;
}
