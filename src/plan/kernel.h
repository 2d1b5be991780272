/* A kernel description: what one pass over memory computes, in terms that every back end runs.
 *
 * A kernel ranges over a box of dimensions. A straight-line program works out a value at each
 * point, and its last value is stored. Views have become accesses: affine maps from the box to a
 * buffer's elements. */
#ifndef TWI_PLAN_KERNEL_H
#define TWI_PLAN_KERNEL_H

#include "base/memory.h"
#include "graph/call.h"
#include "graph/dtype.h"
#include "graph/op.h"

#include <tenweft/context.h>

enum {
    TWI_MAX_DIMS = 16,
    TWI_MAX_INSTRS = 200,
    TWI_MAX_ACCESSES = 40,
    TWI_MAX_BOUNDS = 16, /* of those accesses */
    TWI_MAX_FUSED_BUFFERS = 16,
    TWI_MAX_BUFFERS = TWI_MAX_CALL_TENSORS,
    TWI_NO_INDEX = -1
};

/* Dimensions are listed by role in this order, and within a role from slowest to fastest. */
typedef enum twi_role {
    TWI_ROLE_OUTER, /* a matmul's batch */
    TWI_ROLE_ROW,   /* of a matmul: only its first operand varies */
    TWI_ROLE_COL,   /* of a matmul: only its second operand varies */
    TWI_ROLE_INNER  /* reduced */
} twi_role;

typedef struct twi_space {
    int count;
    int64_t extent[TWI_MAX_DIMS];
    uint8_t role[TWI_MAX_DIMS];
} twi_space;

/* offset + sum(position[d] * stride[d]) + clamp(value of `index`, 0, index_size - 1) * index_stride
 */
typedef struct twi_access {
    int64_t offset;
    int64_t stride[TWI_MAX_DIMS];
    int64_t index_stride, index_size;
    int index; /* an instruction, or TWI_NO_INDEX */
} twi_access;

typedef enum twi_instr_kind {
    /* From `buffer` at `access`. A masked load has arguments: a CONST, then some BOUNDs. Where one
     * of those is false, the access may be out of range, and the load gives the constant. */
    TWI_INSTR_LOAD,
    TWI_INSTR_BOUND,  /* whether `access` gives a number from 0 to below its `index_size` */
    TWI_INSTR_CONST,  /* `bits` */
    TWI_INSTR_IOTA,   /* the element number that `access` gives */
    TWI_INSTR_OP,     /* `op` on the arguments */
    TWI_INSTR_CAST,   /* to `dtype`, with its rounding or wrapping */
    TWI_INSTR_BITS,   /* the same bits as `dtype` */
    TWI_INSTR_RANDOM, /* word `op` of Threefry-2x32-20, from two words of key and two of counter */
    TWI_INSTR_REDUCE, /* `op` over the inner dimensions */
    TWI_INSTR_MATMUL, /* the sum over the inner dimensions of the product of its two operands */
    /* In a map that join.c made: stores its argument in `buffer`, at the access of the kernel's own
     * store, and like that one after all the loads. */
    TWI_INSTR_STORE
} twi_instr_kind;

typedef struct twi_instr {
    uint8_t kind;
    uint8_t op;
    uint8_t dtype; /* the value is held as twi_computed(dtype) */
    uint8_t arg_count;
    uint8_t args[4]; /* earlier instructions */
    uint8_t access;
    uint8_t buffer;
    uint16_t dims; /* bit d is set if the value varies along dimension d */
    uint32_t bits;
} twi_instr;

static inline bool twi_has_access(const twi_instr *instr) {
    return instr->kind == TWI_INSTR_LOAD || instr->kind == TWI_INSTR_BOUND ||
           instr->kind == TWI_INSTR_IOTA;
}

static inline bool twi_is_plain_load(const twi_instr *instr) {
    return instr->kind == TWI_INSTR_LOAD && !instr->arg_count;
}

/* A window on one of the plan's slots. Accesses count from the window's start. */
typedef struct twi_binding {
    uint32_t slot;
    tnw_dtype dtype;
    int64_t offset, bytes;
} twi_binding;

/* A window starts at a multiple of this, and so does each buffer of a storage that has several. */
enum { TWI_WINDOW_ALIGNMENT = 256 };

static inline int64_t twi_aligned_limit(uint64_t bytes) {
    return (int64_t)(bytes - bytes % TWI_WINDOW_ALIGNMENT);
}

/* No GPU holds more. A size that is a mistake is refused at once, not cut into endless pieces. */
static inline int64_t twi_most_slot_bytes(const tnw_device_info *device) {
    return twi_max((int64_t)1 << 38, twi_aligned_limit(device->max_binding_bytes));
}

typedef struct twi_kernel {
    twi_family_id family;
    twi_space space;
    int instr_count, access_count, buffer_count;
    twi_instr *instrs;
    twi_access *accesses;  /* the first is the store's */
    twi_binding *buffers;  /* the first is the output; loads may name it too */
    bool adds;             /* the store adds to what is there */
    bool keeps_largest;    /* for that, the larger of two u32 stands for their sum */
    bool int8_activations; /* a product with block-quantised weights may round its other operand */
    bool half_precision;   /* a product may round its operands to f16 */
    bool owns_output;      /* no other kernel writes the output, so its padding may be written */
    /* The inner range is cut into this many pieces. The result of each is stored apart, at
     * `split_stride` elements from the one before. */
    int64_t splits, split_stride;
    twi_attributes attributes; /* of an opaque kernel */
    twi_call *call;
} twi_kernel;

/* A map has any program. A reduction has one or more REDUCE instructions in it, and a matmul one
 * MATMUL. On a GPU, a vector's product with blocks may also sum along the vector, as a norm does.
 * The other families have no program. */
static inline bool twi_is_opaque(const twi_kernel *kernel) {
    return kernel->family > TWI_FAMILY_MATMUL;
}

/* A kernel under construction. Instructions may be unused and in any order, a load's `bits` is its
 * slot, and dimensions may be in any order. */
typedef struct twi_draft {
    twi_kernel kernel;
    twi_instr instrs[TWI_MAX_INSTRS + 8];
    twi_access accesses[TWI_MAX_ACCESSES + 2];
    twi_binding output;
    int result;
} twi_draft;

void twi_draft_init(twi_draft *draft);
void twi_draft_from(twi_draft *draft, const twi_kernel *kernel);
int twi_draft_add(twi_draft *draft, twi_instr instr, const twi_access *access /* or NULL */);

/* The draft in its one normal form, so that equal work has equal descriptions. Input windows are
 * left empty. NULL when out of memory. */
twi_kernel *twi_kernel_from(twi_draft *draft, twi_arena *arena);

/* Gives the kernel its own copies of these, as long as its counts say. False when out of memory. */
bool twi_copy_lists(twi_kernel *kernel, const twi_instr *instrs, const twi_access *accesses,
                    const twi_binding *buffers, twi_arena *arena);

/* For a family's `normalize`. The first sorts and merges the dimensions; the second sets each
 * instruction's `dims`. */
void twi_order_dims(twi_kernel *kernel);
void twi_mark_variance(twi_kernel *kernel);

/* Bit d is set for each dimension of that role. */
unsigned twi_role_mask(const twi_space *space, twi_role role);

/* The number of points that the dimensions in `mask` span. */
int64_t twi_volume(const twi_space *space, unsigned mask);

static inline int64_t twi_role_size(const twi_space *space, twi_role role) {
    return twi_volume(space, twi_role_mask(space, role));
}

/* The points beside the inner dimensions. */
int64_t twi_result_count(const twi_space *space);
/* The fastest dimension of that role, or -1. */
int twi_last_dim(const twi_space *space, twi_role role);

/* Bit d is set if the access has a stride along dimension d. */
unsigned twi_stride_mask(const twi_space *space, const twi_access *access);

/* The first of that kind, or -1. */
int twi_find_instr(const twi_instr *instrs, int count, twi_instr_kind kind);

/* Bit b is set for buffer 0, and for each that a STORE names. */
unsigned twi_written_buffers(const twi_instr *instrs, int count);

/* The MATMUL instruction, else the first REDUCE, else -1; and how many there are of both. */
int twi_kernel_anchor(const twi_kernel *kernel);
int twi_kernel_stages(const twi_kernel *kernel);
/* The op by which such an instruction joins its terms. */
static inline twi_op twi_fold_op(const twi_instr *anchor) {
    return anchor->kind == TWI_INSTR_MATMUL ? TWI_OP_ADD : anchor->op;
}
/* The last instruction of a matmul's first operand, for side 0, or of its second. */
int twi_kernel_operand(const twi_kernel *kernel, int side);

/* Sets `used` for instruction `root` and all that it is made from. */
void twi_mark_used(const twi_kernel *kernel, int root, bool used[TWI_MAX_INSTRS]);

/* Of the loads that `root` is made from, the last that touches the most elements; or NULL. */
const twi_instr *twi_main_load(const twi_kernel *kernel, int root);

/* The access of the load that touches the most elements, or the store's if there is none. */
const twi_access *twi_main_access(const twi_kernel *kernel);

/* Whether a reduction's main input runs along its outer dimensions, so that neighbouring results
 * are best worked out together. */
bool twi_reduces_columns(const twi_kernel *kernel);

/* Whether a reduction's output varies along the inner dimensions, as softmax's does. */
bool twi_stores_per_element(const twi_kernel *kernel);
/* Whether a reduction goes over its rows again with their results, and so cannot be split. */
bool twi_revisits_rows(const twi_kernel *kernel);

/* Whether the kernel copies its one input, element for element, over its whole output. */
bool twi_kernel_is_copy(const twi_kernel *kernel);

/* The arithmetic operations, and the bytes of memory traffic that cannot be avoided. */
typedef struct twi_work {
    double flops, bytes;
} twi_work;
twi_work twi_kernel_work(const twi_kernel *kernel);

#endif
