#include "plan/group.h"

#include "plan/access.h"
#include "plan/attention.h"

#include <string.h>

enum {
    /* Longer programs compile slowly and run short of registers. A value may add a cast to itself.
     */
    MAX_VALUES = TWI_MAX_INSTRS / 2 - 4,
    /* Leaves room for the dimensions that the normal form adds. */
    MAX_GROUP_DIMS = TWI_MAX_DIMS - 3,
    MAX_STAGES = 6,
    /* Of those values, left for the instructions that narrow an index to a window. */
    WINDOW_VALUES = 8
};

bool twi_is_transparent(const tnw_tensor *node) {
    return node->kind == TWI_NODE_VIEW ||
           (node->kind == TWI_NODE_CAST &&
            (node->rule.passes || node->dtype == twi_computed(node->inputs[0]->dtype)));
}

static bool counts_as_input(const twi_value *value) {
    return value->need != TWI_NEED_VALUE || !twi_is_constant(value->node);
}

static twi_value *find_wish(const twi_group *group, const tnw_tensor *node,
                            const twi_access *access, twi_need need) {
    /* Opaque kernels take their inputs by position, so those are never shared. */
    for (twi_value *v = group->opaque ? NULL : group->values; v; v = v->next)
        if (v->pending && v->node == node && v->need == need &&
            twi_access_equal(&v->access, access))
            return v;
    return NULL;
}

static void note_wish(twi_wishes *wishes, twi_value *value, tnw_tensor *node) {
    twi_value **uses = wishes->uses_of(node);
    value->node = node;
    value->pending = true;
    value->next_use = *uses;
    *uses = value;
    value->group->input_count += counts_as_input(value);
}

twi_value *twi_wish(twi_wishes *wishes, twi_group *group, tnw_tensor *node,
                    const twi_access *access, twi_need need) {
    static const twi_access only_element = {.index = TWI_NO_INDEX};
    if (node->numel == 1)
        access = &only_element;
    twi_value *value = find_wish(group, node, access, need);
    if (value)
        return value;
    value = twi_arena_alloc(&wishes->arena, sizeof *value);
    if (!value) {
        wishes->failed = true;
        return NULL;
    }
    *value = (twi_value){group, .access = *access, .need = need, .next = group->values};
    value->number = (uint8_t)group->value_count++;
    group->values = value;
    note_wish(wishes, value, node);
    return value;
}

void twi_wish_attention(twi_wishes *wishes, twi_group *group) {
    const tnw_tensor *node = group->opaque;
    group->space = twi_attention_space(node);
    group->store = twi_attention_access(node, -1);
    for (int i = 0; i < node->input_count; i++) {
        twi_access access = twi_attention_access(node, i);
        twi_wish(wishes, group, node->inputs[i], &access, TWI_NEED_ROWS);
    }
}

void twi_load(twi_value *value, uint32_t slot) {
    value->pending = false;
    value->instr = (twi_instr){TWI_INSTR_LOAD, .dtype = (uint8_t)value->node->dtype, .bits = slot};
}

/* ---- Whether a node fits ---- */

static void cut_access(twi_access *access, twi_cut cut, int added) {
    access->stride[added] = access->stride[cut.dim];
    access->stride[cut.dim] *= cut.inner;
}

static void cut_dim(twi_group *group, twi_cut cut) {
    twi_space *space = &group->space;
    int added = space->count++;
    space->extent[added] = cut.inner;
    space->extent[cut.dim] /= cut.inner;
    space->role[added] = space->role[cut.dim];
    cut_access(&group->store, cut, added);
    for (twi_value *v = group->values; v; v = v->next)
        cut_access(&v->access, cut, added);
}

static bool can_compose(twi_value *value, const twi_shape *shape, const twi_view *view) {
    twi_group *group = value->group;
    for (;;) {
        twi_access access = value->access;
        twi_cut cut;
        if (twi_compose(&group->space, &access, shape, view, &cut))
            return true;
        if (cut.dim < 0 || group->space.count >= MAX_GROUP_DIMS)
            return false;
        cut_dim(group, cut);
    }
}

/* The dimensions, longer than 1, along which the value stays the same. */
static unsigned repeated_dims(const twi_value *value) {
    const twi_space *space = &value->group->space;
    return ((1u << space->count) - 1) & ~twi_stride_mask(space, &value->access);
}

/* Whether the value's other dimensions come to as many points as its node has elements. Stores
 * that may collide are kept to maps, where a back end can put them in order. */
static bool covers_node(const twi_value *value) {
    return value->access.index == TWI_NO_INDEX && !value->group->adds &&
           value->group->store.index == TWI_NO_INDEX &&
           twi_volume(&value->group->space, ~repeated_dims(value)) == value->node->numel;
}

/* A kernel that reduces a row and then uses the result along it gives each row to one workgroup or
 * thread. That needs short rows, or enough of them to fill a device. */
static bool suits_one_pass(int64_t rows, int64_t length) {
    return length <= 8192 || (length <= 65536 && (rows >= 32 || rows * length <= 65536));
}

static bool can_reduce(const twi_value *value) {
    const twi_group *group = value->group;
    int64_t length = value->node->inputs[0]->numel / value->node->numel;
    unsigned repeated = repeated_dims(value);
    if (!covers_node(value))
        return false;
    if (group->family == TWI_FAMILY_MAP && !repeated)
        return group->space.count < MAX_GROUP_DIMS;
    if (group->family != TWI_FAMILY_MAP &&
        (group->family != TWI_FAMILY_REDUCE || group->stages >= MAX_STAGES ||
         repeated != twi_role_mask(&group->space, TWI_ROLE_INNER)))
        return false;
    return twi_volume(&group->space, repeated) == length &&
           suits_one_pass(value->node->numel, length);
}

/* A matmul's result as [batch, m, n], and the view from there to an operand's first inner element.
 */
static twi_shape product_shape(const tnw_tensor *node) {
    int64_t m = node->matmul.m;
    int64_t n = node->matmul.n;
    return (twi_shape){3, {node->numel / (m * n), m, n}};
}

static twi_view operand_view(const tnw_tensor *node, int side) {
    int64_t k = node->matmul.k;
    if (side == 0)
        return (twi_view){.stride = {node->matmul.m * k, k, 0}};
    return (twi_view){.stride = {k * node->matmul.n, 0, 1}};
}

static bool can_multiply(twi_value *value) {
    const twi_group *group = value->group;
    if (group->family != TWI_FAMILY_MAP || repeated_dims(value) || !covers_node(value))
        return false;
    twi_shape shape = product_shape(value->node);
    for (int side = 0; side < 2; side++) {
        twi_view view = operand_view(value->node, side);
        if (!can_compose(value, &shape, &view))
            return false;
    }
    return group->space.count < MAX_GROUP_DIMS;
}

static bool has_room(const twi_wishes *wishes, const twi_value *value, int copies) {
    const tnw_tensor *node = value->node;
    /* Any node fits a kernel of its own: of a random word's four inputs, two share a buffer. */
    if (value->group->value_count == 1)
        return true;
    int most_values = MAX_VALUES - (wishes->may_cut ? WINDOW_VALUES : 0);
    int more_inputs = wishes->may_cut && node->kind == TWI_NODE_REDUCE ? 0 : -1;
    for (int i = 0; i < node->input_count; i++)
        more_inputs += node->kind != TWI_NODE_OP || !twi_is_constant(node->inputs[i]);
    return value->group->value_count + node->input_count * copies <= most_values &&
           value->group->input_count + more_inputs * copies <= wishes->max_inputs;
}

/* Attention's dimensions are fixed, and it binds whole slots of plain dtypes. */
static bool can_read_rows(const twi_wishes *wishes, const twi_value *value) {
    const tnw_tensor *node = value->node;
    twi_access access = value->access;
    twi_cut cut;
    if (!twi_is_transparent(node))
        return false;
    const tnw_tensor *input = node->inputs[0];
    return twi_is_plain(input->dtype) && input->numel <= INT32_MAX &&
           twi_device_bytes(input->dtype, input->numel) <= wishes->binding_bytes &&
           (node->kind == TWI_NODE_CAST ||
            (twi_compose(&value->group->space, &access, &node->shape, &node->view, &cut) &&
             twi_attention_can_read(&value->access, &access)));
}

bool twi_can_take_in(const twi_wishes *wishes, twi_value *value, int rivals) {
    const tnw_tensor *node = value->node;
    if (value->need == TWI_NEED_WHOLE)
        return false;
    if (value->need == TWI_NEED_ROWS)
        return can_read_rows(wishes, value);
    if (twi_is_transparent(node))
        return node->kind == TWI_NODE_CAST || can_compose(value, &node->shape, &node->view);
    if (value->need != TWI_NEED_VALUE || !has_room(wishes, value, rivals + 1))
        return false;
    switch (node->kind) {
    case TWI_NODE_GATHER:
        return value->access.index == TWI_NO_INDEX && can_compose(value, &node->shape, &node->view);
    case TWI_NODE_REDUCE:
        return !rivals && can_reduce(value);
    case TWI_NODE_MATMUL:
        return !rivals && can_multiply(value);
    default:
        return !twi_is_always_stored(node);
    }
}

/* ---- Taking a node in ---- */

static twi_access composed(const twi_value *value, const twi_shape *shape, const twi_view *view) {
    twi_access access = value->access;
    twi_cut cut;
    twi_compose(&value->group->space, &access, shape, view, &cut);
    return access;
}

static void add_argument(twi_wishes *wishes, twi_value *value, const twi_access *access) {
    twi_instr *instr = &value->instr;
    twi_value *argument =
        twi_wish(wishes, value->group, value->node->inputs[instr->arg_count], access,
                 instr->kind == TWI_INSTR_MATMUL ? TWI_NEED_LOAD : TWI_NEED_VALUE);
    instr->args[instr->arg_count++] = argument ? argument->number : 0;
}

/* Points the value at its node's first input, so that a chain of views adds no values. */
static void pass_through(twi_wishes *wishes, twi_value *value, const twi_access *access) {
    tnw_tensor *input = value->node->inputs[0];
    value->same_as = find_wish(value->group, input, access, value->need);
    value->access = *access;
    if (!value->same_as)
        note_wish(wishes, value, input);
}

static void take_in_gather(twi_wishes *wishes, twi_value *value) {
    const tnw_tensor *node = value->node;
    twi_value *index =
        twi_wish(wishes, value->group, node->inputs[1], &value->access, TWI_NEED_VALUE);
    twi_access access = composed(value, &node->shape, &node->view);
    access.index = index ? index->number : TWI_NO_INDEX;
    access.index_stride = node->view.index_stride;
    access.index_size = node->view.index_size;
    pass_through(wishes, value, &access);
}

static int add_inner_dim(twi_group *group, int64_t extent) {
    group->space.extent[group->space.count] = extent;
    group->space.role[group->space.count] = TWI_ROLE_INNER;
    return group->space.count++;
}

static void take_in_reduction(twi_wishes *wishes, twi_value *value) {
    twi_group *group = value->group;
    twi_space *space = &group->space;
    int64_t length = value->node->inputs[0]->numel / value->node->numel;
    if (!repeated_dims(value))
        add_inner_dim(group, length);
    unsigned inner = repeated_dims(value);
    twi_access access = value->access;
    access.offset *= length;
    int64_t run_stride = 1;
    for (int d = space->count - 1; d >= 0; d--) {
        access.stride[d] *= length;
        if (inner >> d & 1) {
            space->role[d] = TWI_ROLE_INNER;
            access.stride[d] = run_stride;
            run_stride *= space->extent[d];
        }
    }
    group->family = TWI_FAMILY_REDUCE;
    group->stages++;
    /* If the work is split, or cut along its rows, the results come back as an input. */
    group->input_count += wishes->may_cut || twi_is_constant(value->node->inputs[0]);
    value->instr.kind = TWI_INSTR_REDUCE;
    add_argument(wishes, value, &access);
}

static void take_in_matmul(twi_wishes *wishes, twi_value *value) {
    const tnw_tensor *node = value->node;
    twi_shape shape = product_shape(node);
    int inner = add_inner_dim(value->group, node->matmul.k);
    value->group->family = TWI_FAMILY_MATMUL;
    value->instr.kind = TWI_INSTR_MATMUL;
    for (int side = 0; side < 2; side++) {
        twi_view view = operand_view(node, side);
        twi_access access = composed(value, &shape, &view);
        access.stride[inner] = side ? node->matmul.n : 1;
        add_argument(wishes, value, &access);
    }
}

static uint32_t constant_bits(const tnw_tensor *node) {
    if (!twi_is_float(node->dtype))
        return (uint32_t)twi_min(
            twi_max(node->range.known ? node->range.low : node->value != 0, INT32_MIN), UINT32_MAX);
    float value = (float)node->value;
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

void twi_take_in(twi_wishes *wishes, twi_value *value) {
    const tnw_tensor *node = value->node;
    value->pending = false;
    value->group->input_count -= counts_as_input(value);
    value->instr = (twi_instr){.op = (uint8_t)node->op, .dtype = (uint8_t)node->dtype};
    if (twi_is_transparent(node)) {
        twi_access access = node->kind == TWI_NODE_VIEW ? composed(value, &node->shape, &node->view)
                                                        : value->access;
        pass_through(wishes, value, &access);
        return;
    }
    switch (node->kind) {
    case TWI_NODE_GATHER:
        take_in_gather(wishes, value);
        break;
    case TWI_NODE_REDUCE:
        take_in_reduction(wishes, value);
        break;
    case TWI_NODE_MATMUL:
        take_in_matmul(wishes, value);
        break;
    case TWI_NODE_CONST:
        value->instr.kind = TWI_INSTR_CONST;
        value->instr.bits = constant_bits(node);
        break;
    case TWI_NODE_IOTA:
        value->instr.kind = TWI_INSTR_IOTA;
        value->group->input_count++; /* it needs no buffer, but it does need an access */
        break;
    default:
        value->instr.kind = node->kind == TWI_NODE_CAST     ? TWI_INSTR_CAST
                            : node->kind == TWI_NODE_BITS   ? TWI_INSTR_BITS
                            : node->kind == TWI_NODE_RANDOM ? TWI_INSTR_RANDOM
                                                            : TWI_INSTR_OP;
        for (int i = 0; i < node->input_count; i++)
            add_argument(wishes, value, &value->access);
    }
}

/* ---- The finished group ---- */

/* Whether the op gives one of its operands, or a whole number that their dtype holds too. */
static bool is_exact(twi_op op) {
    switch (op) {
    case TWI_OP_NEG:
    case TWI_OP_ABS:
    case TWI_OP_SIGN:
    case TWI_OP_COPYSIGN:
    case TWI_OP_MINIMUM:
    case TWI_OP_MAXIMUM:
    case TWI_OP_RELU:
    case TWI_OP_WHERE:
    case TWI_OP_FLOOR:
    case TWI_OP_CEIL:
    case TWI_OP_TRUNC:
    case TWI_OP_ROUND:
        return true;
    default:
        return false;
    }
}

/* Whether the value goes nowhere but to a store in its dtype, which rounds it. */
static bool is_stored_next(const twi_value *value) {
    const twi_group *group = value->group;
    return value->number == 0 && group->output.dtype == value->node->dtype &&
           group->store.index == TWI_NO_INDEX;
}

/* Arithmetic runs in 32 bits. A narrower result is cast to its dtype at once, so that it is the
 * same whether or not it is stored; unless the store comes next, or it cannot have left that dtype.
 */
static bool needs_narrowing(const twi_value *value) {
    const tnw_tensor *node = value->node;
    if (value->instr.kind == TWI_INSTR_CONST || !twi_is_half(node->dtype))
        return value->instr.kind != TWI_INSTR_CONST && node->dtype == TNW_U8;
    if (is_stored_next(value))
        return false;
    bool narrows = node->kind == TWI_NODE_MATMUL || !is_exact(node->op);
    for (int i = 0; i < node->input_count; i++)
        narrows |= node->inputs[i]->dtype != node->dtype && node->inputs[i]->dtype != TNW_BOOL;
    return narrows;
}

static void draft_value(const twi_value *value, twi_draft *draft, const uint8_t *renamed) {
    twi_instr instr = value->instr;
    for (int a = 0; a < instr.arg_count; a++)
        instr.args[a] = renamed[instr.args[a]];
    if (instr.kind == TWI_INSTR_LOAD || instr.kind == TWI_INSTR_IOTA) {
        instr.access = (uint8_t)draft->kernel.access_count++;
        draft->accesses[instr.access] = value->access;
        if (value->access.index != TWI_NO_INDEX)
            draft->accesses[instr.access].index = renamed[value->access.index];
    } else if (instr.kind == TWI_INSTR_CAST) {
        if (twi_is_half(instr.dtype) && is_stored_next(value))
            instr.dtype = TNW_F32;
    } else {
        instr.dtype = (uint8_t)twi_computed(instr.dtype);
        if (needs_narrowing(value))
            instr = (twi_instr){TWI_INSTR_CAST, .dtype = value->instr.dtype, .arg_count = 1,
                                .args = {(uint8_t)twi_draft_add(draft, instr, NULL)}};
    }
    draft->instrs[value->number] = instr;
}

static void draft_group(const twi_group *group, twi_draft *draft) {
    uint8_t renamed[TWI_MAX_INSTRS] = {0};
    for (const twi_value *v = group->values; v; v = v->next) {
        const twi_value *origin = v;
        while (origin->same_as)
            origin = origin->same_as;
        renamed[v->number] = origin->number;
    }
    twi_draft_init(draft);
    twi_kernel *kernel = &draft->kernel;
    kernel->family = group->family;
    kernel->space = group->space;
    kernel->adds = group->adds;
    kernel->keeps_largest = group->keeps_largest;
    kernel->owns_output = group->owns_output;
    kernel->instr_count = group->value_count;
    draft->output = group->output;
    draft->result = renamed[0]; /* the first wish */
    draft->accesses[0] = group->store;
    if (group->store.index != TWI_NO_INDEX)
        draft->accesses[0].index = renamed[group->store.index];
    for (const twi_value *v = group->values; v; v = v->next)
        if (!v->same_as)
            draft_value(v, draft, renamed);
}

static twi_kernel *attention_kernel(const twi_group *group, twi_kernel *kernel, twi_arena *arena) {
    kernel->family = TWI_FAMILY_ATTENTION;
    kernel->space = group->space;
    kernel->scale = (float)group->opaque->attention.scale;
    kernel->causal = group->opaque->attention.causal;
    kernel->access_count = kernel->buffer_count;
    kernel->accesses = twi_arena_alloc(arena, (size_t)kernel->access_count * sizeof(twi_access));
    if (!kernel->accesses)
        return NULL;
    kernel->accesses[0] = group->store;
    for (const twi_value *v = group->values; v; v = v->next)
        kernel->accesses[1 + v->number] = v->access;
    return kernel;
}

static twi_kernel *opaque_kernel(const twi_group *group, twi_arena *arena) {
    const tnw_tensor *node = group->opaque;
    twi_call *call = node->kind == TWI_NODE_CALL ? node->call : NULL;
    int outputs = call ? call->output_count : 1;
    int count = outputs + group->value_count;
    twi_kernel *kernel = twi_arena_alloc(arena, sizeof *kernel);
    twi_binding *buffers = twi_arena_alloc(arena, (size_t)count * sizeof *buffers);
    if (!kernel || !buffers)
        return NULL;
    for (int i = 0; i < outputs; i++)
        buffers[i] = call ? (twi_binding){group->output_slots[i], call->outputs[i].dtype, 0, 0}
                          : group->output;
    for (const twi_value *v = group->values; v; v = v->next)
        buffers[outputs + v->number] = (twi_binding){v->instr.bits, v->instr.dtype, 0, 0};
    *kernel = (twi_kernel){call ? TWI_FAMILY_CUSTOM : TWI_FAMILY_MERGE, .buffer_count = count,
                           .buffers = buffers, .splits = 1, .call = call};
    if (node->kind == TWI_NODE_ATTENTION)
        return attention_kernel(group, kernel, arena);
    if (!call) {
        kernel->space = (twi_space){2, {node->shape.size[0], node->shape.size[1]}};
        kernel->run_length = node->run_length;
    }
    return kernel;
}

twi_kernel *twi_group_kernel(const twi_group *group, twi_arena *arena) {
    if (group->opaque)
        return opaque_kernel(group, arena);
    twi_draft draft;
    draft_group(group, &draft);
    return twi_kernel_from(&draft, arena);
}
