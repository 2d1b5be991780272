/* One use of a kernel that has several outputs, or updates its inputs, as a custom kernel may. This
 * is what the graph and the planner see; its maker extends it. */
#ifndef TWI_GRAPH_CALL_H
#define TWI_GRAPH_CALL_H

#include "graph/family.h"

#include <tenweft/core.h>

enum { TWI_MAX_CALL_TENSORS = 32 }; /* outputs and read inputs together */

typedef struct twi_call_output {
    tnw_dtype dtype;
    int64_t numel;
    int seed; /* the node's input that the output holds when the kernel starts, or -1 */
} twi_call_output;

/* A TWI_NODE_CALL holds a reference. Its first `read_count` inputs are bound for reading; any
 * others are seeds, which are updated in place when nothing else needs them. The node has no value
 * of its own: a TWI_NODE_OUTPUT on it stands for each output. */
typedef struct twi_call {
    size_t refs;
    void (*destroy)(struct twi_call *call);
    twi_family_id family;
    int output_count, read_count;
    twi_call_output outputs[TWI_MAX_CALL_TENSORS];
} twi_call;

static inline void twi_call_release(twi_call *call) {
    if (call && --call->refs == 0)
        call->destroy(call);
}

#endif
