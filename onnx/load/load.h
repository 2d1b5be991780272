/* The steps of loading, in their order. Each leaves a failure in the reader's error. */
#ifndef ONNX_LOAD_LOAD_H
#define ONNX_LOAD_LOAD_H

#include "onnx/model.h"

/* ---- load.c ---- */

void onnx_load_fail(tnw_onnx *model, const twi_error *error);

/* Messages then start with the path. */
void onnx_load_name(tnw_onnx *model, const char *path);

/* ---- resolve.c: names become slots, and functions are inlined ---- */

void onnx_resolve(tnw_onnx *model);

/* Gives NULL items on failure. */
onnx_slots onnx_new_slots(tnw_onnx *model, int count);

/* ---- check.c ---- */

/* Gives the node the row of its op, if that takes its inputs, outputs and attributes. */
void onnx_check_node(tnw_onnx *model, onnx_node *node, const char *op);

/* ---- repack.c ---- */

/* Has a checked node read its weights in a block format, if it can; and later makes those. */
void onnx_plan_repack(tnw_onnx *model, onnx_node *node);
void onnx_repack_weights(tnw_onnx *model);

/* ---- order.c ---- */

/* Puts a graph's nodes after those that they read. */
void onnx_sort(tnw_onnx *model, onnx_graph *graph);

/* Drops the nodes that no output needs, and notes where each slot is last read. */
void onnx_schedule(tnw_onnx *model);

/* ---- describe.c ---- */

void onnx_count_op(tnw_onnx *model, const char *name);
void onnx_describe(tnw_onnx *model);

/* Once the external data has been checked. */
void onnx_list_files(tnw_onnx *model);

/* ---- weights.c ---- */

/* Sets each slot's `on_host`. */
void onnx_find_host_needs(tnw_onnx *model);

/* Lists the weights; and once they have their data, moves them to the device. */
void onnx_find_weights(tnw_onnx *model);
void onnx_upload_weights(tnw_onnx *model);

/* Gives the report their tensors, once those are final. */
void onnx_publish_weights(tnw_onnx *model);

/* ---- projections.c: before folding, and after it ---- */

void onnx_join_projections(tnw_onnx *model);
void onnx_share_projections(tnw_onnx *model);

/* ---- fold.c, merge.c and rewrite.c ---- */

void onnx_fold(tnw_onnx *model);
void onnx_merge(tnw_onnx *model);
void onnx_rewrite(tnw_onnx *model);

#endif
