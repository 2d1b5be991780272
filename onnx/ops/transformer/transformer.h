/* What the attention ops share. */
#ifndef ONNX_OPS_TRANSFORMER_H
#define ONNX_OPS_TRANSFORMER_H

#include "onnx/op.h"

/* ---- heads.c ---- */

/* [batch, positions, heads * depth] as [batch, heads, positions, depth], and back. */
tnw_tensor *onnx_split_heads(onnx_call *c, tnw_tensor *x, int64_t heads);
tnw_tensor *onnx_join_heads(tnw_tensor *x);

/* `past`, which may be NULL, and then `x`, along the positions. */
tnw_tensor *onnx_after(tnw_tensor *past, tnw_tensor *x);

/* An input that holds one integer for each of a batch, as i32 [batch, 1, 1, 1]. */
tnw_tensor *onnx_per_sample(onnx_call *c, int input, const char *name, int64_t batch);

/* The steps from the scores to the weights, numbered as in qk_matmul_output_mode. */
enum { ONNX_STAGE_SCALED, ONNX_STAGE_CAPPED, ONNX_STAGE_MASKED, ONNX_STAGE_WEIGHTS, ONNX_STAGES };

/* Start from ONNX_ATTENTION_INIT. Any tensor but the first three may be NULL. */
typedef struct onnx_attention {
    tnw_tensor *query, *key, *value; /* in heads */
    tnw_tensor *bias, *seen;         /* a float and a bool mask */
    tnw_tensor *lengths;             /* of each sample's keys, as onnx_per_sample gives them */
    tnw_tensor *offset;              /* the position of the first query: the same, or one for all */
    tnw_tensor *sink;                /* for each head, one more score, which has no value */
    bool causal;
    int64_t left, right; /* how far a query sees from its position; negative for no bound */
    bool has_scale;
    double scale, softcap;
    tnw_tensor **stages; /* NULL, or room for ONNX_STAGES results */
} onnx_attention;
#define ONNX_ATTENTION_INIT {.left = -1, .right = -1}

/* In heads, and in f32 or the query's dtype. */
tnw_tensor *onnx_attend(onnx_call *c, const onnx_attention *a);

/* ---- rotary.c ---- */

/* Turns the leading pairs of `x`, which is in heads, by the rows of the tables in inputs `cosines`
 * and `cosines + 1`. `positions` is [batch or 1, positions]. */
tnw_tensor *onnx_rotate(onnx_call *c, tnw_tensor *x, int cosines, tnw_tensor *positions,
                        bool interleaved);

#endif
