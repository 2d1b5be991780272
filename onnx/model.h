/* A loaded model: graphs of nodes in the order in which they run, over slots that hold values. */
#ifndef ONNX_MODEL_H
#define ONNX_MODEL_H

#include "base/text.h"
#include "onnx/op.h"
#include "onnx/reader/reader.h"

/* What a name stands for. Every graph of a model has slots of its own. */
typedef struct onnx_slot {
    const char *name;
    size_t index;
    struct onnx_graph *graph;
    struct onnx_node *producer;
    onnx_constant *constant;     /* an initializer, or a Constant's tensor */
    onnx_value *folded;          /* worked out at load, from constants */
    const onnx_port_proto *port; /* of an input of the model */
    bool replaceable;            /* a run may be given another value, or one that it follows from */
    bool on_host;                /* some op needs its numbers, or those of what it leads to */
    bool used;
    int repacks; /* that have yet to be made from it */
    struct onnx_repack *repack;
    const void *mark; /* for one walk at a time */
} onnx_slot;

typedef struct onnx_slots {
    int count;
    onnx_slot **items; /* NULL for an input or output that is left out */
} onnx_slots;

typedef struct onnx_node {
    const onnx_op *op; /* NULL if it is not supported */
    const char *name;
    int opset;
    onnx_slots in, out;
    onnx_slots reads; /* `in`, then the outer slots that its graphs use */
    onnx_slots dead;  /* those that no later node of its graph reads */
    onnx_attributes attributes;
    bool folded;        /* it runs only if a constant is replaced */
    bool joins_weights; /* see load/projections.c */
    int visit;
    tnw_variable *generator; /* of a random op, once it has run */
} onnx_node;

typedef struct onnx_graph {
    int node_count;
    onnx_node **nodes;
    onnx_slots inputs, outputs;
    const onnx_port_proto *stated_outputs;
} onnx_graph;

struct tnw_onnx {
    size_t refs; /* the caller's, and its jobs'; 0 in the static one */
    tnw_status status;
    twi_text message;
    tnw_context *ctx;
    enum { ONNX_READING_MODEL, ONNX_READING_DATA, ONNX_LOADED } stage;
    twi_text path;
    onnx_reader reader; /* its arena holds all that is small, and its error is loading's */
    onnx_graph graph;
    TWI_VECTOR(onnx_slot *) slots;
    TWI_VECTOR(onnx_node *) nodes;
    TWI_VECTOR(tnw_onnx_op) ops;
    twi_map op_places; /* in `ops`, by name */
    twi_map by_name;   /* the slots that a run may be given */
    bool described;
    tnw_onnx_info info;
    struct onnx_replays *replays;
};

static inline onnx_value *onnx_slot_constant(const onnx_slot *slot) {
    return slot->constant ? slot->constant->value : slot->folded;
}

const onnx_attribute *onnx_find_attribute(const onnx_attributes *attributes, const char *name);

#endif
