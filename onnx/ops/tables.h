/* The tables of ops. Each ends in a row with no name. */
#ifndef ONNX_OPS_TABLES_H
#define ONNX_OPS_TABLES_H

#include "onnx/op.h"

/* clang-format off */
#define ONNX_TABLES(X)                                                                             \
    /* math/ */                                                                                    \
    X(arithmetic) X(unary) X(casts) X(reductions) X(ordering) X(products) X(random)               \
    /* tensor/ */                                                                                  \
    X(shapes) X(joining) X(creation) X(indexing) X(sized)                                          \
    /* control/ */                                                                                 \
    X(branches) X(scans) X(sequences)                                                              \
    /* nn/ */                                                                                      \
    X(conv) X(pools) X(padding) X(norms) X(losses) X(recurrent)                                    \
    /* vision/ */                                                                                  \
    X(resize) X(sampling) X(regions) X(blocks) X(suppression)                                      \
    /* signal/ */                                                                                  \
    X(fourier) X(filters)                                                                          \
    /* quantized/ */                                                                               \
    X(quantizers) X(integer_products) X(integer_convolutions) X(qlinear) X(nbits)                  \
    /* transformer/ */                                                                             \
    X(attention) X(rotary) X(grouped) X(multi_head) X(stateful) X(fused_norms) X(feed_forward)     \
    /* The ops that rewrites make. */                                                              \
    X(rewritten)
/* clang-format on */

#define ONNX_DECLARE_TABLE(name) extern const onnx_op onnx_##name##_ops[];
ONNX_TABLES(ONNX_DECLARE_TABLE)

enum { ONNX_OLDEST_OPSET = 7, ONNX_NEWEST_OPSET = 29 };

/* Ends in NULL. */
extern const onnx_op *const onnx_tables[];

/* The row that serves this opset, or NULL. `*known` says whether any has that name. */
const onnx_op *onnx_find_op(const char *name, int64_t opset, bool *known);

#endif
