/* A group: one kernel, growing from its output towards its inputs.
 *
 * Each value starts as a request for some node at some access. When that node's turn comes, the
 * value either becomes a load, or inlines the node and requests the node's inputs. */
#ifndef TWI_PLAN_FUSION_GROUP_H
#define TWI_PLAN_FUSION_GROUP_H

#include "graph/graph.h"
#include "plan/kernel.h"

/* What a value may inline. */
typedef enum twi_need {
    TWI_NEED_VALUE,   /* anything */
    TWI_NEED_OPERAND, /* a part of a matmul's operand: views, padding and cheap elementwise ops */
    TWI_NEED_LOAD,    /* views: an operand of a product with block-quantised weights */
    TWI_NEED_VECTOR,  /* views and elementwise ops: one vector that meets such weights on a GPU */
    TWI_NEED_MASKED,  /* reshapes: the input of padding, whose access may be out of range */
    TWI_NEED_INPUT    /* the views that an opaque kernel's family can read through */
} twi_need;

typedef struct twi_value {
    struct twi_group *group;
    tnw_tensor *node;
    twi_access access; /* `index`, like the arguments below, is a value's number in the group */
    twi_instr instr;
    uint8_t number;
    uint8_t operand; /* 1 or 2 if it is a part of a matmul's first or second operand */
    bool pending;
    twi_need need;
    struct twi_value *same_as;  /* set when a view turns out to lead to an existing value */
    struct twi_value *next;     /* in the group, by falling number */
    struct twi_value *next_use; /* among the requests for the same node */
} twi_value;

typedef struct twi_group {
    twi_family_id family;
    twi_space space;
    const tnw_tensor *opaque; /* the node, if the family is opaque; its inputs are the values */
    twi_value *values;
    int value_count;
    int input_count; /* values that are loads or may become so */
    int stages, bounds;
    size_t products_after; /* in the plan; see is_used_much_later */
    int64_t reuse[2];      /* of a matmul: the results that each element of an operand goes into */
    int vector;            /* of a matmul: 1 or 2 if that operand has TWI_NEED_VECTOR */
    twi_access store;
    twi_binding output;
    uint32_t *output_slots; /* of a call */
    bool adds, keeps_largest, distinct, owns_output, seeds;
    struct twi_group *next; /* in running order */
} twi_group;

/* What all the groups of a plan share. Planning ends when `failed` is set. */
typedef struct twi_fusion {
    twi_arena arena;
    twi_value **(*uses_of)(tnw_tensor *node); /* the list of the pending requests for a node */
    int max_inputs;
    int64_t binding_bytes;
    bool may_cut;          /* a tensor is past a binding, so kernels leave room to be rewritten */
    bool saves_dispatches; /* they cost more than a little repeated work */
    bool failed;
} twi_fusion;

static inline bool twi_is_constant(const tnw_tensor *node) {
    return node->kind == TWI_NODE_CONST && !node->storage;
}

static inline bool twi_is_always_stored(const tnw_tensor *node) {
    return node->kind == TWI_NODE_SCATTER || node->kind >= TWI_NODE_KERNEL;
}

/* ---- group.c ---- */

/* Whether the node's values are its input's: a view, or a cast that changes no value. */
bool twi_is_transparent(const tnw_tensor *node);

/* The value of `node` at `access` in the group; an equal request is shared. */
twi_value *twi_request(twi_fusion *fusion, twi_group *group, tnw_tensor *node,
                       const twi_access *access, twi_need need);

/* Whether the value could inline its node, if `siblings` more values of its group do so too.
 * May cut the group's dimensions finer, which changes no result. */
bool twi_can_inline(const twi_fusion *fusion, twi_value *value, int siblings);
void twi_inline(twi_fusion *fusion, twi_value *value);

void twi_load(twi_value *value, uint32_t slot);

/* ---- lower.c ---- */

/* The kernel of a group that has no pending value. NULL when out of memory. */
twi_kernel *twi_group_kernel(const twi_group *group, twi_arena *arena);

#endif
