/* A group: one kernel, growing from its output towards its inputs.
 *
 * Each value starts as a wish for some node at some access. When that node's turn comes, the value
 * either becomes a load, or takes the node in and wishes for the node's inputs. */
#ifndef TWI_PLAN_GROUP_H
#define TWI_PLAN_GROUP_H

#include "graph/graph.h"
#include "plan/kernel.h"

typedef enum twi_need {
    TWI_NEED_VALUE, /* worked out in any way */
    TWI_NEED_LOAD,  /* a matmul's operand: a load, through any view */
    TWI_NEED_ROWS,  /* an input of attention: a load, through the views that it can follow */
    TWI_NEED_WHOLE  /* an opaque kernel's input: the node itself, stored */
} twi_need;

typedef struct twi_value {
    struct twi_group *group;
    tnw_tensor *node;
    twi_access access; /* `index`, like the arguments below, is a value's number in the group */
    twi_instr instr;
    uint8_t number;
    bool pending;
    twi_need need;
    struct twi_value *same_as;  /* set when a view turns out to lead to an existing value */
    struct twi_value *next;     /* in the group, by falling number */
    struct twi_value *next_use; /* among the wishes for the same node */
} twi_value;

typedef struct twi_group {
    twi_family family;
    twi_space space;
    const tnw_tensor *opaque; /* the node, if the family is opaque; its inputs are the values */
    twi_value *values;
    int value_count;
    int input_count; /* values that are loads or may become so */
    int stages;
    twi_access store;
    twi_binding output;
    uint32_t *output_slots; /* of a custom kernel */
    bool adds, keeps_largest, owns_output, seeds;
    struct twi_group *next; /* in running order */
} twi_group;

/* Where a new wish is noted. Planning ends when `failed` is set. */
typedef struct twi_wishes {
    twi_arena arena;
    twi_value **(*uses_of)(tnw_tensor *node);
    int max_inputs;
    int64_t binding_bytes;
    bool may_cut; /* a tensor is past a binding, so kernels leave room to be rewritten */
    bool failed;
} twi_wishes;

static inline bool twi_is_constant(const tnw_tensor *node) {
    return node->kind == TWI_NODE_CONST && !node->storage;
}

static inline bool twi_is_always_stored(const tnw_tensor *node) {
    return node->kind == TWI_NODE_SCATTER || node->kind >= TWI_NODE_MERGE;
}

/* Whether the node's values are its input's: a view, or a cast that changes no value. */
bool twi_is_transparent(const tnw_tensor *node);

/* The value of `node` at `access` in the group; an equal wish is shared. */
twi_value *twi_wish(twi_wishes *wishes, twi_group *group, tnw_tensor *node,
                    const twi_access *access, twi_need need);

/* Makes an opaque group the kernel of its attention node. */
void twi_wish_attention(twi_wishes *wishes, twi_group *group);

/* Whether the value could take its node in, if `rivals` more values of its group do so too.
 * May cut the group's dimensions finer, which changes no result. */
bool twi_can_take_in(const twi_wishes *wishes, twi_value *value, int rivals);
void twi_take_in(twi_wishes *wishes, twi_value *value);

void twi_load(twi_value *value, uint32_t slot);

/* NULL when out of memory. */
twi_kernel *twi_group_kernel(const twi_group *group, twi_arena *arena);

#endif
