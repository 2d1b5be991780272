/* The descriptors of attention's families, and their planning. */
#include "kernels/attention/attention.h"

#include "plan/oversize/oversize.h"

#include <math.h>

static int64_t size_from_end(const tnw_tensor *x, int back) {
    return back <= x->shape.rank ? x->shape.size[x->shape.rank - back] : 1;
}

twi_space twi_attention_space(tnw_tensor *const *inputs) {
    const tnw_tensor *query = inputs[0], *key = inputs[1];
    int64_t heads = size_from_end(query, 3), queries = size_from_end(query, 2);
    int64_t key_heads = size_from_end(key, 3), depth = size_from_end(key, 1);
    return (twi_space){TWI_ATTENTION_DIMS,
                       {query->numel / (heads * queries * depth), key_heads, heads / key_heads,
                        queries, size_from_end(inputs[2], 1), size_from_end(key, 2), depth},
                       {[TWI_DIM_KEY] = TWI_ROLE_INNER, [TWI_DIM_DEPTH] = TWI_ROLE_INNER}};
}

static twi_space space_of(const tnw_tensor *node) { return twi_attention_space(node->inputs); }

static twi_access access_of(const tnw_tensor *node, int buffer) {
    /* The dimensions that each runs along, from the fastest. The first are by buffer. */
    enum { MASK = TWI_NOTES + 1, DQ, DKV };
    static const uint8_t layouts[][4] = {
        {TWI_DIM_VALUE_DEPTH, TWI_DIM_SHARER, TWI_DIM_KEY_HEAD, TWI_DIM_QUERY},
        {TWI_DIM_DEPTH, TWI_DIM_QUERY, TWI_DIM_SHARER, TWI_DIM_KEY_HEAD},
        {TWI_DIM_DEPTH, TWI_DIM_KEY, TWI_DIM_KEY_HEAD},
        {TWI_DIM_VALUE_DEPTH, TWI_DIM_KEY, TWI_DIM_KEY_HEAD},
        {TWI_DIM_VALUE_DEPTH, TWI_DIM_SHARER, TWI_DIM_KEY_HEAD, TWI_DIM_QUERY},
        {TWI_DIM_SHARER, TWI_DIM_KEY_HEAD, TWI_DIM_QUERY},
        {TWI_DIM_KEY, TWI_DIM_QUERY, TWI_DIM_SHARER, TWI_DIM_KEY_HEAD},
        {TWI_DIM_DEPTH, TWI_DIM_SHARER, TWI_DIM_KEY_HEAD, TWI_DIM_QUERY},
        {TWI_DIM_DEPTH, TWI_DIM_SHARER, TWI_DIM_KEY_HEAD, TWI_DIM_KEY}};
    const tnw_tensor *x = buffer ? node->inputs[buffer - 1] : node;
    if (x->dtype == TNW_U32)
        return (twi_access){.stride[TWI_DIM_DEPTH] = 1, .index = TWI_NO_INDEX};
    twi_family_id family = node->kernel.family;
    int kind = buffer >= twi_mask_buffer(family) ? MASK : buffer;
    if (!buffer && family != TWI_FAMILY_ATTENTION)
        kind = family == TWI_FAMILY_ATTENTION_DQ ? DQ : DKV;
    const uint8_t *layout = layouts[kind];
    twi_space space = space_of(node);
    twi_access access = {.index = TWI_NO_INDEX};
    int64_t stride = kind == TWI_NOTES ? 4 : 1;
    for (int at = 0; at < 4 && layout[at] != TWI_DIM_BATCH; at++) {
        if (kind == MASK && size_from_end(x, at < 2 ? at + 1 : 3) == 1)
            continue;
        if (kind == DKV && layout[at] == TWI_DIM_KEY)
            stride = size_from_end(x, 1);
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
    int64_t depths = n[TWI_DIM_DEPTH] * (kernel->family == TWI_FAMILY_ATTENTION ? 1 : 2) +
                     n[TWI_DIM_VALUE_DEPTH] * (twi_owns_keys(kernel) ? 2 : 1);
    twi_work work = {2 * scores * (double)depths *
                         (double)(n[TWI_DIM_BATCH] * n[TWI_DIM_KEY_HEAD] * n[TWI_DIM_SHARER]),
                     0};
    for (int b = 0; b < kernel->buffer_count; b++)
        work.bytes += (double)twi_volume(&kernel->space,
                                         twi_stride_mask(&kernel->space, &kernel->accesses[b])) *
                      twi_dtype(kernel->buffers[b].dtype)->block_bytes;
    return work;
}

/* A step's equal share. */
static twi_work gradient_work(const twi_kernel *kernel) {
    twi_work work = work_of(kernel);
    double steps = fmax(kernel->attributes.real[TWI_GRADIENT_STEPS], 1);
    return (twi_work){work.flops / steps, work.bytes / steps};
}

/* A kernel in pieces, and the join of those. */
typedef struct split {
    twi_kernel pieces, join;
    twi_binding buffers[TWI_MASK + TWI_OPTIONAL_BUFFERS], join_buffers[2];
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
                  .split_stride = stride,
                  .attributes = kernel->attributes},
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

/* On a GPU, each step takes a piece of the other lines, and adds to what the one before stored. */
static tnw_status add_gradient_steps(twi_plan *plan, twi_kernel *kernel, twi_error *error) {
    int64_t steps =
        twi_ceil_div(kernel->space.extent[twi_other_dim(kernel)], TWI_GRADIENT_PIECE_LINES);
    if (plan->backend->info.kind == TNW_DEVICE_CPU)
        steps = 1;
    for (int64_t i = 0; i < steps; i++) {
        twi_kernel *step = twi_arena_alloc(&plan->arena, sizeof *step);
        if (!step)
            return twi_out_of_memory(error);
        *step = *kernel;
        step->attributes.integer[TWI_FIRST_LINE] = i * TWI_GRADIENT_PIECE_LINES;
        step->attributes.real[TWI_GRADIENT_STEPS] = (double)steps;
        TWI_TRY(twi_plan_add_step(plan, step, error));
    }
    return TNW_OK;
}

const twi_family twi_attention_family = {.name = "attention",
                                         .noun = "attention",
                                         .unfused = twi_unfused_attention,
                                         .gradient = twi_attention_gradient,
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

#define GRADIENT_FAMILY(family_name)                                                               \
    {.name = (family_name),                                                                        \
     .noun = "attention",                                                                          \
     .unfused = twi_unfused_attention_gradient,                                                    \
     .space = space_of,                                                                            \
     .access = access_of,                                                                          \
     .can_read = can_read,                                                                         \
     .add_steps = add_gradient_steps,                                                              \
     .work = gradient_work,                                                                        \
     .gpu = &twi_attention_gradient_gpu,                                                           \
     .cpu = &twi_attention_gradient_cpu}

const twi_family twi_attention_dq_family = GRADIENT_FAMILY("attention_dq");
const twi_family twi_attention_dkv_family = GRADIENT_FAMILY("attention_dkv");
