/* Reads a model's file into lists that mirror its messages. Tensors go to the device as they pass.
 */
#ifndef ONNX_READER_READER_H
#define ONNX_READER_READER_H

#include "base/map.h"
#include "onnx/reader/wire.h"
#include "onnx/value/value.h"

enum {
    ONNX_MOST_DEPTH = 64,       /* of graphs and function calls */
    ONNX_MOST_NODES = 500000,   /* once functions are inlined */
    ONNX_MOST_ATTRIBUTES = 256, /* of a node; also opsets of a model */
    ONNX_MOST_RECORDS = 8000000 /* a long one counts once for each 64 bytes */
};

/* A list in the order of the file, of structs that start with `next`. */
#define ONNX_LIST(type)                                                                            \
    struct {                                                                                       \
        type *first, *last;                                                                        \
        int count;                                                                                 \
    }
#define ONNX_APPEND(list, item)                                                                    \
    ((list).count++, *((list).last ? &(list).last->next : &(list).first) = (item),                 \
     (list).last = (item))
#define ONNX_EACH(type, item, list) for (type *item = (list).first; item; item = item->next)

typedef struct onnx_names {
    int count;
    const char **items;
} onnx_names;

typedef struct onnx_constant {
    struct onnx_constant *next;
    const char *name;
    int64_t type;
    onnx_value *value; /* NULL if it is not supported */
    uint64_t bytes;
    const char *location; /* of external data, or NULL */
    uint64_t offset;
} onnx_constant;

typedef struct onnx_attribute {
    struct onnx_attribute *next;
    const char *name;
    const char *reference; /* to an attribute of the function's caller, or NULL */
    char kind;             /* as in a row of ops, or '?' for one that no op takes */
    int count;
    int64_t *ints;
    double *reals;
    const char **strings;
    onnx_constant *tensor;
    struct onnx_graph_proto *source;
    struct onnx_graph *graph; /* what loading makes of `source` */
} onnx_attribute;

typedef ONNX_LIST(onnx_attribute) onnx_attributes;

typedef struct onnx_node_proto {
    struct onnx_node_proto *next;
    const char *name, *op, *domain, *overload;
    onnx_names inputs, outputs;
    onnx_attributes attributes;
} onnx_node_proto;

typedef struct onnx_port_proto {
    struct onnx_port_proto *next;
    tnw_onnx_port port;
    int64_t type;
    const char *container; /* "sequence" and the like, if it is no tensor */
} onnx_port_proto;

typedef struct onnx_graph_proto {
    ONNX_LIST(onnx_node_proto) nodes;
    ONNX_LIST(onnx_constant) initializers;
    ONNX_LIST(onnx_port_proto) inputs, outputs;
} onnx_graph_proto;

typedef struct onnx_opset {
    struct onnx_opset *next;
    const char *domain; /* "" for the default one */
    int64_t version;
} onnx_opset;

typedef ONNX_LIST(onnx_opset) onnx_opsets;

typedef struct onnx_function_proto {
    struct onnx_function_proto *next;
    const char *name, *domain, *overload;
    onnx_names inputs, outputs, attribute_names;
    onnx_attributes defaults;
    onnx_opsets opsets;
    onnx_graph_proto body; /* its nodes alone */
} onnx_function_proto;

/* Gathers one field, or one external tensor, from the pieces that it comes in. */
typedef struct onnx_gatherer {
    TWI_VECTOR(uint8_t) buffer;
    uint64_t missing;
} onnx_gatherer;

typedef struct onnx_reader {
    tnw_context *ctx; /* NULL if the tensors' data is not wanted */
    bool halves;
    twi_error error; /* the first failure sticks */
    twi_arena arena;
    int depth;
    int64_t records;
    TWI_VECTOR(onnx_constant *) constants;
    TWI_VECTOR(const char *) unsupported;
    twi_map noted; /* the same, as a set */

    int64_t ir_version;
    const char *producer;
    bool has_graph;
    onnx_graph_proto graph;
    onnx_opsets opsets;
    ONNX_LIST(onnx_function_proto) functions;
    TWI_VECTOR(tnw_onnx_property) metadata;

    uint64_t position; /* in the file that is being read */
    onnx_gatherer gatherer;

    /* stream.c */
    uint8_t start[64], head[ONNX_HEAD_BYTES];
    size_t start_bytes, head_bytes;
    bool sniffed;
    onnx_field field;
    uint64_t graph_end; /* the position there, while inside the graph */

    /* external.c: the constants with external data are sorted to the front. */
    size_t external_count, next_external;
    const char *location;
} onnx_reader;

#define ONNX_EACH_FIELD(reader, field, message)                                                    \
    for (onnx_field field; onnx_next_field(&(message), &field, &(reader)->error);)

/* ---- reader.c ---- */

/* Zeroed, and kept until the reader is freed. NULL on failure. */
void *onnx_reader_new(onnx_reader *r, size_t count, size_t size);

/* "" on failure. */
const char *onnx_read_text(onnx_reader *r, const onnx_field *field);

/* Notes something that is not supported, once. */
void onnx_note_unsupported(onnx_reader *r, const char *format, ...) TWI_PRINTF(2, 3);

/* Takes what the gatherer misses from `piece`. True once that is all, with the whole in `*whole`.
 */
bool onnx_gather(onnx_reader *r, onnx_bytes *piece, onnx_bytes *whole);

void onnx_reader_free(onnx_reader *r);

/* ---- messages.c ---- */

void onnx_read_model_field(onnx_reader *r, const onnx_field *field);
void onnx_read_graph_field(onnx_reader *r, onnx_graph_proto *graph, const onnx_field *field);
tnw_onnx_property onnx_read_property(onnx_reader *r, onnx_bytes message);

/* ---- ports.c and tensors.c. Both give NULL on failure. ---- */

onnx_port_proto *onnx_read_port(onnx_reader *r, onnx_bytes message);
onnx_constant *onnx_read_tensor(onnx_reader *r, onnx_bytes message);

void onnx_fill_constant(onnx_reader *r, onnx_constant *constant, const void *data);

/* ---- stream.c: the model's own file ---- */

void onnx_stream_write(onnx_reader *r, onnx_bytes piece);
void onnx_stream_end(onnx_reader *r);

/* ---- external.c ---- */

/* Refuses locations that leave the model's folder, and tensors that overlap. */
void onnx_external_begin(onnx_reader *r);

/* Ends the current file, if any, and sets `location` to the next, or NULL. */
void onnx_external_next(onnx_reader *r);
void onnx_external_write(onnx_reader *r, onnx_bytes piece);

#endif
