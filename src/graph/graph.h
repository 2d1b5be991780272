/* The lazy graph. A tensor is a node; a context starts with the graph that its nodes belong to. */
#ifndef TWI_GRAPH_GRAPH_H
#define TWI_GRAPH_GRAPH_H

#include "base/memory.h"
#include "graph/call.h"
#include "graph/dtype.h"
#include "graph/op.h"
#include "graph/shape.h"
#include "graph/storage.h"

#include <tenweft/context.h>
#include <tenweft/grad.h>
#include <tenweft/tensor.h>

/* All that a constant depends on. The first word names the family that it is for. */
typedef struct twi_constant_key {
    int64_t words[11];
} twi_constant_key;

typedef struct twi_kept_constant {
    twi_constant_key key;
    tnw_tensor *value;
} twi_kept_constant;

enum { TWI_KEPT_CONSTANTS = 32 };

typedef struct twi_graph {
    size_t refs;                              /* the open context, its nodes and its futures */
    void (*destroy)(struct twi_graph *graph); /* NULL in the static out-of-memory context */
    const twi_error *failure;                 /* its code is set once no more work can be done */
    const tnw_device_info *device;            /* valid while there is no failure */
    bool unfused;                             /* every op is to be a kernel of its own */
    uint64_t next_serial;
    TWI_VECTOR(tnw_tensor *) scoped;
    size_t scope_depth;
    size_t watchers;
    bool watching;        /* there are watchers here, or in a graph of its ring */
    uint64_t watch_epoch; /* counts the periods of watching */
    /* The next in a ring of graphs between which watched tensors have moved, or NULL. */
    struct twi_graph *watches_with;
    tnw_tensor *newest; /* of the nodes that have a history and are no part of a recording */
    /* Called as an op begins. It may evaluate what pins too much memory, unless `busy` is not 0. */
    tnw_status (*collect)(struct twi_graph *graph, twi_error *error);
    bool in_layer; /* one that assigns running statistics */
    size_t busy;   /* counts the calls under way that rely on histories staying as they are */
    twi_error last_error;
    tnw_tensor *no_memory; /* an error tensor made in advance, held until the close; may be NULL */
    twi_kept_constant constants[TWI_KEPT_CONSTANTS]; /* the last used first; held until the close */
} twi_graph;

/* The primitives. "Element n" of a tensor counts in row-major order. */
typedef enum twi_node_kind {
    TWI_NODE_ERROR,
    TWI_NODE_DATA,    /* only storage: uploaded, or evaluated with its history dropped */
    TWI_NODE_CONST,   /* `value` everywhere; also every empty tensor */
    TWI_NODE_UNSET,   /* a base that scatters will overwrite whole */
    TWI_NODE_IOTA,    /* element n is n */
    TWI_NODE_OP,      /* `op` on inputs of its shape, or of one element */
    TWI_NODE_CAST,    /* (x) */
    TWI_NODE_BITS,    /* (x): the bits of an f32 as u32, or the other way round */
    TWI_NODE_RANDOM,  /* (key0, key1, counter0, counter1), as for an op: Threefry's word `op` */
    TWI_NODE_VIEW,    /* (x) through `view` */
    TWI_NODE_PAD,     /* (x, fill): x, shifted by `before` along each axis; `fill` where x is not */
    TWI_NODE_GATHER,  /* (x, index) through `view` */
    TWI_NODE_SCATTER, /* (base, values, index?): values land through `view`; see `adds` */
    TWI_NODE_REDUCE,  /* (x): `op` over equal runs of consecutive elements */
    TWI_NODE_MATMUL,  /* (a, b), whose elements run as [batch, m, k] and [batch, k, n] */
    TWI_NODE_KERNEL,  /* a kernel of `kernel.family`, which says what the inputs mean */
    TWI_NODE_CALL,    /* such a kernel with several outputs; see call.h. Its shape has rank 0 */
    TWI_NODE_OUTPUT   /* (call): its output number `output` */
} twi_node_kind;

/* Of one TWI_NODE_PAD: the axes along which its result reaches past its input. */
enum { TWI_MAX_PADDED_AXES = 3 };

/* What a guard can report besides a bad index. Axes are too short to be taken for these. */
#define TWI_FAULT_TOTAL 0xffffffffu  /* an integer total does not fit its dtype */
#define TWI_FAULT_SIGN 0xfffffffeu   /* a u32 that met an i32 does not fit i32 */
#define TWI_FAULT_INPUT 0xfffffffdu  /* a program's input is outside its declared range */
#define TWI_FAULT_CHANCE 0xfffffffcu /* a draw's parameters are no probabilities */
#define TWI_FAULT_WIDE 0xfffffffbu   /* a model's 64-bit integer does not fit 32 bits */

/* For messages: how a user declares the range of a program's input. */
#if TWI_NATIVE
#define TWI_DECLARE(low, high)                                                                     \
    "range(" low ", " high ") in compile's integers=, or in tnw_record_index"
#else
#define TWI_DECLARE(low, high) "[" low ", " high "] in compile's integers"
#endif

/* What is known of an integer tensor's values without reading it. */
typedef struct twi_range {
    int64_t low, high;
    bool known;
    bool reached; /* both ends occur */
} twi_range;

/* The numbers of the first and last update that a tensor rests on, of those that the device may
 * have skipped. They count from 1; zero is none. */
typedef struct twi_updates {
    uint64_t first, last;
} twi_updates;

static inline void twi_join_updates(twi_updates *to, twi_updates more) {
    if (more.last && (!to->last || more.first < to->first))
        to->first = more.first;
    if (more.last > to->last)
        to->last = more.last;
}

/* What a cast means to gradients. Zero for one that converts. */
typedef struct twi_rule_of_gradient {
    bool passes; /* it leaves the value as it is */
    bool custom; /* the gradient goes to the hidden inputs, by `backward` */
    tnw_backward backward;
    void *user;
    void (*release)(void *user);
    size_t *sharers; /* the count of the nodes with this rule, if it has been copied */
} twi_rule_of_gradient;

struct tnw_tensor {
    twi_graph *graph; /* NULL in the static error tensors */
    size_t refs;      /* all references, those below included */
    size_t handles;   /* the caller's */
    size_t scoped;    /* scopes' */
    size_t variables; /* those of the variables whose value it is */
    uint64_t serial;  /* inputs have lower ones */
    twi_node_kind kind;
    twi_op op;
    tnw_dtype dtype;
    bool weak;            /* a number that adopts the dtype that it meets */
    bool adds;            /* a scatter that adds to its base rather than replacing */
    bool distinct;        /* a scatter whose indices name no place twice */
    bool keeps_largest;   /* such a scatter of u32 that takes the maximum for the sum */
    bool imported;        /* a gradient could flow from here to another context */
    bool computed;        /* an earlier evaluation worked this out and did not keep it */
    bool symbolic;        /* depends on a recording's stand-in, and so has no value */
    bool replaced;        /* a stand-in for a variable that the recording assigns */
    bool assigned;        /* a variable's new value, which may overwrite what it was made from */
    bool stays;           /* it is stored at its turn, and not put off into a later kernel */
    bool dropped;         /* it had inputs before it was evaluated */
    bool by_assign;       /* a value that was assigned, and not by an optimiser */
    bool in_forward_pass; /* such a value, on the way to a loss */
    bool superseded;      /* it was the value of a variable, which then got another */
    bool listed;          /* in the list that starts at the graph's `newest` */
    bool pins_input;      /* a gradient by a tensor that the caller holds would need its history */
    bool fills_gap;       /* a scatter to a part of its base that was never set */
    bool first_wins;      /* a minimum or maximum whose gradient is not shared among ties */
    bool begins_region, ends_region; /* it is from tnw_remat_begin, or from tnw_remat */
    uint64_t watch_epoch;            /* in which it was made, or 0 if nothing was being watched */
    bool watched;            /* its gradient flows to a tensor that was watched in that epoch */
    uint64_t quantized_from; /* the serial of the floats that these blocks stand for, plus 1 */
    twi_shape shape;
    int64_t numel;
    twi_range range;
    twi_storage *storage;
    /* A u32 scalar that is not 0 if something went wrong on the way to this tensor: a TWI_FAULT,
     * or else the size of the axis that an index was out of range for. */
    tnw_tensor *guard;
    /* See grad/remat.c: a reference to a mark, and the serial plus 1 of the last that took it in.
     */
    tnw_tensor *region;
    uint64_t last_mark;
    /* A loss and its cotangent, the newer, point at each other without references. A plan with the
     * cotangent takes in the loss too, which left lazy would keep the whole forward pass alive. */
    tnw_tensor *partner;
    twi_updates updates;
    tnw_tensor *older, *newer; /* if it is listed */
    int64_t pinned_bytes;      /* by its history, as of the latest collection */
    union {
        double value;
        twi_view view;
        struct {
            int64_t m, n, k;
        } matmul;
        struct {
            twi_family_id family;
            twi_attributes attributes;
        } kernel;
        int64_t before[TNW_MAX_RANK]; /* a negative one crops */
        twi_call *call;
        twi_rule_of_gradient rule;
        int output;
        const twi_error *error;
    };
    void *scratch; /* for one walk at a time; NULL between walks */
    int input_count;
    int hidden_count; /* further inputs, which no kernel reads */
    tnw_tensor **inputs;
};

static inline twi_graph *twi_graph_of(tnw_context *ctx) { return (twi_graph *)ctx; }
static inline tnw_context *twi_context_of(const tnw_tensor *t) {
    return t ? (tnw_context *)t->graph : NULL;
}
void twi_graph_release(twi_graph *graph);

/* Sets `no_memory`, so that even a lack of memory gives an error tensor that knows its context. */
void twi_graph_reserve_error(twi_graph *graph);

/* For when there is no such context. Nothing writes to it. */
extern tnw_tensor twi_no_memory_tensor;

static inline bool twi_failed(const tnw_tensor *t) { return t->kind == TWI_NODE_ERROR; }

static inline bool twi_is_watched(const tnw_tensor *t) {
    return t->watched && t->graph->watching && t->watch_epoch == t->graph->watch_epoch;
}

static inline bool twi_carries_gradient(const tnw_tensor *t) {
    return t->kind == TWI_NODE_CALL || t->dtype == TNW_F32 || twi_is_half(t->dtype);
}

static inline bool twi_stops_gradient(const tnw_tensor *t) {
    return t->kind == TWI_NODE_CAST && t->rule.custom && !t->hidden_count;
}

static inline bool twi_is_reshape(const tnw_tensor *t) {
    return t->kind == TWI_NODE_VIEW && t->numel == t->inputs[0]->numel &&
           twi_view_is_dense(&t->shape, &t->view);
}

/* Whether a TWI_NODE_PAD has elements of its fill along this axis. */
static inline bool twi_pads_axis(const tnw_tensor *t, int axis) {
    return t->before[axis] > 0 ||
           t->before[axis] + t->inputs[0]->shape.size[axis] < t->shape.size[axis];
}

/* Whether it is from twi_remembering. `rule.user` is then the variable that has it, or NULL. */
static inline bool twi_remembers(const tnw_tensor *t) {
    return t->kind == TWI_NODE_CAST && t->hidden_count && !t->rule.custom;
}

/* ---- watch.c ---- */

void twi_watch_begin(twi_graph *graph);
void twi_watch_end(twi_graph *graph);

/* Has `other` keep history for as long as `graph`, which is watching, does. */
void twi_watch_together(twi_graph *graph, twi_graph *other);
void twi_watch_leave(twi_graph *graph);

/* ---- constants.c ---- */

/* The constant as a result, or NULL if it is not kept. */
tnw_tensor *twi_find_constant(twi_graph *graph, const twi_constant_key *key);
void twi_keep_constant(const twi_constant_key *key, tnw_tensor *value);
void twi_forget_constants(twi_graph *graph);

/* ---- graph.c ---- */

/* For qsort over pointers to nodes: the older first. */
int twi_by_serial(const void *a, const void *b);

/* A new result, owned like any other, or an error tensor. An empty one is a constant, whatever
 * `kind` says. The caller fills in what the kind needs, unless the result is empty or an error. */
tnw_tensor *twi_node(tnw_context *ctx, twi_node_kind kind, tnw_dtype dtype, const twi_shape *shape,
                     tnw_tensor *const *inputs, int input_count);

/* A new result that computes the same as `node` from equal inputs, its hidden ones included. */
tnw_tensor *twi_copy_node(tnw_tensor *node, tnw_tensor *const *inputs);

/* Whether it is empty or an error. */
static inline bool twi_has_no_values(const tnw_tensor *t) { return t->numel == 0; }

/* Gives `t` as a result once more. */
tnw_tensor *twi_result(tnw_tensor *t);

/* tnw_scope_return for many, into `out`, which may be `results`; with `error`, each is that
 * instead. */
void twi_scope_return_all(tnw_scope scope, tnw_tensor *const *results, tnw_tensor **out, int count,
                          const twi_error *error);

/* References that are neither the caller's nor a scope's. */
tnw_tensor *twi_ref(tnw_tensor *t);
void twi_unref(tnw_tensor *t);

/* Makes the guard of `t`, a new node, fire when `guard` does. False when out of memory. */
bool twi_add_guard(tnw_tensor *t, tnw_tensor *guard);

/* What a guard's value, which is not 0, stands for. */
tnw_status twi_guard_error(uint32_t value, twi_error *error);

/* Whether a read has shown the guard to be 0. */
static inline bool twi_guard_is_clear(const tnw_tensor *guard) {
    return guard->range.known && guard->range.high == 0;
}

/* Whether a read has shown that it fired. `range.high` is then its value. */
static inline bool twi_guard_has_fired(const tnw_tensor *guard) {
    return guard->range.known && guard->range.low > 0;
}

/* Lets go of what a cast holds for the sake of gradients alone. */
void twi_drop_rule(tnw_tensor *t);

/* Keeps the node's storage, which it must have, and lets its inputs go unless it is watched. */
void twi_drop_history(tnw_tensor *t);

/* ---- Errors. Each of these sets the context's last error, if there is a context. ---- */

tnw_status twi_report_no_memory(tnw_context *ctx);
tnw_status twi_report(tnw_context *ctx, const twi_error *error);
tnw_tensor *twi_error_tensor(tnw_context *ctx, const twi_error *error);
tnw_tensor *twi_refuse(tnw_context *ctx, tnw_status code, const char *format, ...) TWI_PRINTF(3, 4);

/* Checks that the tensors are not NULL, not errors, and of one context, which `*ctx` is set to. */
tnw_status twi_check_tensors(const char *name, tnw_tensor *const *tensors, int count,
                             tnw_context **ctx, twi_error *error);

/* The same for an op: NULL if all is well, else the error tensor that the op should return. */
tnw_tensor *twi_bad_inputs(const char *name, tnw_tensor *const *tensors, int count);

#define TWI_REQUIRE(name, ...)                                                                     \
    do {                                                                                           \
        tnw_tensor *required[] = {__VA_ARGS__};                                                    \
        tnw_tensor *bad = twi_bad_inputs(name, required, (int)TWI_COUNT(required));                \
        if (bad)                                                                                   \
            return bad;                                                                            \
    } while (0)

#endif
