/* Finds attention and rotary embedding as their ops are built, when shapes and scales are known.
 * A result notes its origin, and the last op of the pattern is then built from that. The results in
 * between are lazy, so they cost nothing unless something else uses them. */
#ifndef ONNX_RUN_FUSION_FUSION_H
#define ONNX_RUN_FUSION_FUSION_H

#include "onnx/run/job.h"

/* Comes after each node of that op whose result is on the device. A table ends in no op. */
typedef struct onnx_follower {
    const char *op;
    void (*follow)(onnx_call *c);
} onnx_follower;

extern const onnx_follower onnx_attention_followers[], onnx_rotary_followers[];

static inline onnx_value *onnx_first_result(const onnx_call *c) {
    return onnx_job_value(c->frame->job, c->node->out.items[0]);
}

/* NULL unless it has an origin of that kind. */
static inline const onnx_origin *onnx_origin_of(const onnx_value *value, unsigned kind) {
    return value->origin && value->origin->kind == kind ? value->origin : NULL;
}

/* Gives the node's first result that origin, unless it has one. */
void onnx_note_origin(onnx_call *c, onnx_origin origin);

#endif
