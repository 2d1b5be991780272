/* The attention family's descriptor, and its planning. */
#include "kernels/attention/attention.h"

#include "plan/oversize/oversize.h"

#include <math.h>

static int64_t size_from_end(const tnw_tensor *x, int back) {
    return back <= x->shape.rank ? x->shape.size[x->shape.rank - back] : 1;
}

static twi_space space_of(const tnw_tensor *node) {
    const tnw_tensor *key = node->inputs[1];
    const int64_t *size = node->shape.size;
    int64_t key_heads = size_from_end(key, 3);
    return (twi_space){TWI_ATTENTION_DIMS,
                       {size[0], key_heads, size[2] / key_heads, size[1], size[3],
                        size_from_end(key, 2), size_from_end(key, 1)},
                       {[TWI_DIM_KEY] = TWI_ROLE_INNER, [TWI_DIM_DEPTH] = TWI_ROLE_INNER}};
}

static twi_access access_of(const tnw_tensor *node, int buffer) {
    /* The dimensions that each runs along, from the fastest. */
    static const uint8_t layouts[][4] = {
        {TWI_DIM_VALUE_DEPTH, TWI_DIM_SHARER, TWI_DIM_KEY_HEAD, TWI_DIM_QUERY},
        {TWI_DIM_DEPTH, TWI_DIM_QUERY, TWI_DIM_SHARER, TWI_DIM_KEY_HEAD},
        {TWI_DIM_DEPTH, TWI_DIM_KEY, TWI_DIM_KEY_HEAD},
        {TWI_DIM_VALUE_DEPTH, TWI_DIM_KEY, TWI_DIM_KEY_HEAD},
        {TWI_DIM_KEY, TWI_DIM_QUERY, TWI_DIM_SHARER, TWI_DIM_KEY_HEAD}};
    const tnw_tensor *x = buffer ? node->inputs[buffer - 1] : node;
    const uint8_t *layout = layouts[twi_min(buffer, TWI_MASK)];
    twi_space space = space_of(node);
    twi_access access = {.index = TWI_NO_INDEX};
    int64_t stride = 1;
    for (int at = 0; at < 4 && layout[at] != TWI_DIM_BATCH; at++) {
        if (buffer >= TWI_MASK && size_from_end(x, at < 2 ? at + 1 : 3) == 1)
            continue;
        access.stride[layout[at]] = stride;
        stride *= space.extent[layout[at]];
    }
    access.stride[TWI_DIM_BATCH] = stride < x->numel ? stride : 0;
    return access;
}

/* The depth, if the input has one, must come in aligned vectors. */
static bool can_read(const twi_access *dense, const twi_access *access) {
    int depth = dense->stride[TWI_DIM_DEPTH] ? TWI_DIM_DEPTH : TWI_DIM_VALUE_DEPTH;
    bool aligned = access->stride[depth] == 1 && access->offset % 4 == 0;
    for (int d = 0; d < TWI_ATTENTION_DIMS; d++)
        aligned &= d == depth || access->stride[d] % 4 == 0;
    return aligned || !dense->stride[depth];
}

/* An offset is not known before the run, so it counts as the one at which all keys are seen. */
static twi_work work_of(const twi_kernel *kernel) {
    const int64_t *n = kernel->space.extent;
    bool causal = twi_is_causal(&kernel->attributes);
    double seen = (double)n[TWI_DIM_KEY];
    if (causal && !twi_has_offset(kernel))
        seen = (double)twi_min(n[TWI_DIM_KEY], n[TWI_DIM_QUERY]);
    double diagonal = causal ? (double)twi_min(n[TWI_DIM_KEY], n[TWI_DIM_QUERY]) : 0;
    double scores = seen * (double)n[TWI_DIM_QUERY] - diagonal * (diagonal - 1) / 2;
    int64_t window = twi_attention_window(&kernel->attributes);
    if (window)
        scores = fmin(scores, (double)(window * n[TWI_DIM_QUERY]));
    twi_work work = {2 * scores * (double)(n[TWI_DIM_DEPTH] + n[TWI_DIM_VALUE_DEPTH]) *
                         (double)(n[TWI_DIM_BATCH] * n[TWI_DIM_KEY_HEAD] * n[TWI_DIM_SHARER]),
                     0};
    for (int b = 0; b < kernel->buffer_count; b++)
        work.bytes += (double)twi_volume(&kernel->space,
                                         twi_stride_mask(&kernel->space, &kernel->accesses[b])) *
                      twi_dtype(kernel->buffers[b].dtype)->block_bytes;
    return work;
}

/* A kernel in pieces, and the join of those. */
typedef struct split {
    twi_kernel pieces, join;
    twi_binding buffers[TWI_MASK + 2], join_buffers[2];
    twi_access join_store;
} split;

static tnw_status add_steps(twi_plan *plan, twi_kernel *kernel, twi_error *error) {
    int64_t depth = kernel->space.extent[TWI_DIM_VALUE_DEPTH];
    int64_t rows = twi_role_size(&kernel->space, TWI_ROLE_OUTER) / depth;
    int64_t stride = rows * (depth + 4);
    int64_t pieces = twi_min(plan->backend->ops->splits(plan->backend, kernel),
                             twi_min(twi_binding_limit(plan) / 4, INT32_MAX) / stride);
    if (pieces <= 1)
        return twi_plan_add_step(plan, kernel, error);
    twi_binding partials = {.dtype = TNW_F32, .bytes = 4 * stride * pieces};
    TWI_TRY(twi_plan_add_slot(plan, partials.bytes, &partials.slot, error));
    split *s = twi_arena_alloc(&plan->arena, sizeof *s);
    if (!s)
        return twi_out_of_memory(error);
    *s = (split){*kernel,
                 {TWI_FAMILY_ATTENTION_JOIN,
                  {3, {rows, depth, pieces}, {[TWI_JOIN_PIECE] = TWI_ROLE_INNER}},
                  .access_count = 1,
                  .buffer_count = 2,
                  .accesses = &s->join_store,
                  .buffers = s->join_buffers,
                  .splits = 1,
                  .split_stride = stride},
                 {partials},
                 {kernel->buffers[0], partials},
                 {.stride = {depth, 1}, .index = TWI_NO_INDEX}};
    for (int b = 1; b < kernel->buffer_count; b++)
        s->buffers[b] = kernel->buffers[b];
    s->pieces.buffers = s->buffers;
    s->pieces.splits = pieces;
    s->pieces.split_stride = stride;
    TWI_TRY(twi_plan_add_step(plan, &s->pieces, error));
    return twi_plan_add_step(plan, &s->join, error);
}

const twi_family twi_attention_family = {.name = "attention",
                                         .noun = "attention",
                                         .unfused = twi_unfused_attention,
                                         .space = space_of,
                                         .access = access_of,
                                         .can_read = can_read,
                                         .add_steps = add_steps,
                                         .work = work_of,
                                         .gpu = &twi_attention_gpu,
                                         .cpu = &twi_attention_cpu};

const twi_family twi_attention_join_family = {.name = "attention_join",
                                              .noun = "attention",
                                              .add_steps = twi_plan_add_step,
                                              .gpu = &twi_attention_join_gpu,
                                              .cpu = &twi_attention_join_cpu};
