#include "plan/fusion/group.h"

#include "plan/access.h"
#include "plan/family.h"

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

/* A pending value that is the same as `wanted`. Opaque kernels take their inputs by position, and a
 * masked load has its own bounds, so neither is shared. */
static twi_value *find_request(const twi_value *wanted) {
    const twi_group *group = wanted->group;
    bool shares = !group->opaque && wanted->need != TWI_NEED_MASKED;
    for (twi_value *v = shares ? group->values : NULL; v; v = v->next)
        if (v->pending && v->node == wanted->node && v->need == wanted->need &&
            v->operand == wanted->operand && twi_access_equal(&v->access, &wanted->access))
            return v;
    return NULL;
}

static void note_request(twi_fusion *fusion, twi_value *value) {
    twi_value **uses = fusion->uses_of(value->node);
    value->pending = true;
    value->next_use = *uses;
    *uses = value;
    value->group->input_count += counts_as_input(value);
}

/* NULL when out of memory. */
static twi_value *add_value(twi_fusion *fusion, const twi_value *model) {
    twi_group *group = model->group;
    twi_value *value = twi_arena_alloc(&fusion->arena, sizeof *value);
    if (!value) {
        fusion->failed = true;
        return NULL;
    }
    *value = *model;
    value->number = (uint8_t)group->value_count++;
    value->next = group->values;
    return group->values = value;
}

static twi_value *request(twi_fusion *fusion, twi_value *wanted) {
    if (wanted->node->numel == 1)
        wanted->access = (twi_access){.index = TWI_NO_INDEX};
    twi_value *value = find_request(wanted);
    if (!value && (value = add_value(fusion, wanted)) != NULL)
        note_request(fusion, value);
    return value;
}

twi_value *twi_request(twi_fusion *fusion, twi_group *group, tnw_tensor *node,
                       const twi_access *access, twi_need need) {
    return request(fusion, &(twi_value){group, node, *access, .need = need});
}

/* A masked load keeps the arguments that inline_pad gave it. */
void twi_load(twi_value *value, uint32_t slot) {
    value->pending = false;
    value->instr.kind = TWI_INSTR_LOAD;
    value->instr.op = 0;
    value->instr.dtype = (uint8_t)value->node->dtype;
    value->instr.bits = slot;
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
 * that may collide are kept to maps, where a back end can put them in order. One that
 * cannot may follow a reduction that is spread along its row, as that is never split. */
static bool covers_node(const twi_value *value) {
    const twi_group *group = value->group;
    return value->access.index == TWI_NO_INDEX && !group->adds &&
           (group->store.index == TWI_NO_INDEX || (group->distinct && repeated_dims(value))) &&
           twi_volume(&group->space, ~repeated_dims(value)) == value->node->numel;
}

/* A kernel that reduces a row and then uses the result along it gives each row to one workgroup or
 * thread. That needs short rows, or enough of them to fill a device. */
static bool suits_one_pass(int64_t rows, int64_t length) {
    return length <= 8192 || (length <= 65536 && (rows >= 32 || rows * length <= 65536));
}

/* A product that works out its vector passes all of it anyway, so its epilogue can have a sum. */
static bool can_sum_along_vector(const twi_fusion *fusion, const twi_value *value) {
    const twi_group *group = value->group;
    const tnw_tensor *node = value->node;
    int64_t length = node->inputs[0]->numel;
    return !fusion->may_cut && !value->operand && !group->stages && node->numel == 1 &&
           node->op == TWI_OP_ADD && node->dtype == TNW_F32 && suits_one_pass(1, length) &&
           group->space.extent[twi_last_dim(&group->space, TWI_ROLE_INNER)] == length &&
           twi_role_size(&group->space, TWI_ROLE_INNER) == length;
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

/* From a padded tensor's positions to its input's elements, or for an `axis` from 0 to the input's
 * position along that axis. */
static twi_view unpadding_view(const tnw_tensor *node, int axis) {
    twi_view view = axis < 0 ? twi_dense_view(&node->inputs[0]->shape) : (twi_view){0};
    if (axis >= 0)
        view.stride[axis] = 1;
    for (int a = 0; a < node->shape.rank; a++)
        view.offset -= node->before[a] * view.stride[a];
    return view;
}

static bool can_mask(twi_value *value, int copies) {
    const tnw_tensor *node = value->node;
    bool can = value->access.index == TWI_NO_INDEX &&
               value->group->bounds + copies * TWI_MAX_PADDED_AXES <= TWI_MAX_BOUNDS;
    for (int axis = -1; can && axis < node->shape.rank; axis++) {
        twi_view view = unpadding_view(node, axis);
        can = (axis >= 0 && !twi_pads_axis(node, axis)) || can_compose(value, &node->shape, &view);
    }
    return can;
}

static bool has_room(const twi_fusion *fusion, const twi_value *value, int copies) {
    const tnw_tensor *node = value->node;
    /* Any node fits a kernel of its own: of a random word's four inputs, two share a buffer. */
    if (value->group->value_count == 1)
        return true;
    int most_values = MAX_VALUES - (fusion->may_cut ? WINDOW_VALUES : 0);
    int more_inputs = fusion->may_cut && node->kind == TWI_NODE_REDUCE ? 0 : -1;
    for (int i = 0; i < node->input_count; i++)
        more_inputs += node->kind != TWI_NODE_OP || !twi_is_constant(node->inputs[i]);
    int more_values = node->input_count;
    if (node->kind == TWI_NODE_PAD) {
        more_values = 1 + TWI_MAX_PADDED_AXES;
        more_inputs = 0;
    }
    return value->group->value_count + more_values * copies <= most_values &&
           value->group->input_count + more_inputs * copies <= fusion->max_inputs;
}

/* An opaque kernel's dimensions are fixed, and it binds whole slots of plain dtypes. */
static bool can_read_through(const twi_fusion *fusion, const twi_value *value) {
    const tnw_tensor *node = value->node;
    twi_access access = value->access;
    twi_cut cut;
    const twi_family *family = twi_families[value->group->family];
    if (!family->can_read || !twi_is_transparent(node))
        return false;
    const tnw_tensor *input = node->inputs[0];
    return twi_is_plain(input->dtype) && input->numel <= INT32_MAX &&
           twi_device_bytes(input->dtype, input->numel) <= fusion->binding_bytes &&
           (node->kind == TWI_NODE_CAST ||
            (twi_compose(&value->group->space, &access, &node->shape, &node->view, &cut) &&
             family->can_read(&value->access, &access)));
}

bool twi_can_inline(const twi_fusion *fusion, twi_value *value, int siblings) {
    const tnw_tensor *node = value->node;
    if (value->need == TWI_NEED_INPUT)
        return can_read_through(fusion, value);
    if (value->need == TWI_NEED_MASKED)
        return twi_is_transparent(node) && node->dtype == node->inputs[0]->dtype &&
               (node->kind == TWI_NODE_CAST || twi_is_reshape(node));
    if (twi_is_transparent(node))
        return node->kind == TWI_NODE_CAST || can_compose(value, &node->shape, &node->view);
    if (value->need == TWI_NEED_LOAD || !has_room(fusion, value, siblings + 1))
        return false;
    switch (node->kind) {
    case TWI_NODE_PAD:
        return can_mask(value, siblings + 1);
    case TWI_NODE_GATHER:
        return value->access.index == TWI_NO_INDEX && can_compose(value, &node->shape, &node->view);
    case TWI_NODE_REDUCE:
        return !siblings &&
               (value->group->vector ? can_sum_along_vector(fusion, value) : can_reduce(value));
    case TWI_NODE_MATMUL:
        return !siblings && can_multiply(value);
    default:
        return !twi_is_always_stored(node);
    }
}

/* ---- Inlining a node ---- */

static twi_access composed(const twi_value *value, const twi_shape *shape, const twi_view *view) {
    twi_access access = value->access;
    twi_cut cut;
    twi_compose(&value->group->space, &access, shape, view, &cut);
    return access;
}

static void append_argument(twi_value *value, const twi_value *argument) {
    value->instr.args[value->instr.arg_count++] = argument ? argument->number : 0;
}

/* Requests the node's next input. Constants are the same wherever they are used. */
static void add_argument(twi_fusion *fusion, twi_value *value, const twi_access *access) {
    twi_value wanted = {value->group, value->node->inputs[value->instr.arg_count], *access};
    if (!twi_is_constant(wanted.node)) {
        wanted.operand = value->operand;
        wanted.need = value->need;
    }
    append_argument(value, request(fusion, &wanted));
}

/* Points the value at its node's first input, so that a chain of views adds no values. */
static void pass_through(twi_fusion *fusion, twi_value *value, const twi_access *access) {
    value->node = value->node->inputs[0];
    value->access = *access;
    value->same_as = find_request(value);
    if (!value->same_as)
        note_request(fusion, value);
}

/* The value becomes a masked load of the padding's input, with a bound for each padded axis. */
static void inline_pad(twi_fusion *fusion, twi_value *value) {
    tnw_tensor *node = value->node;
    append_argument(
        value, twi_request(fusion, value->group, node->inputs[1], &value->access, TWI_NEED_VALUE));
    for (int axis = 0; axis < node->shape.rank; axis++) {
        if (!twi_pads_axis(node, axis))
            continue;
        twi_view view = unpadding_view(node, axis);
        twi_value bound = {value->group, node, composed(value, &node->shape, &view),
                           .instr = {TWI_INSTR_BOUND, .dtype = TNW_BOOL}};
        bound.access.index_size = node->inputs[0]->shape.size[axis];
        append_argument(value, add_value(fusion, &bound));
        value->group->bounds++;
    }
    twi_view view = unpadding_view(node, -1);
    twi_access access = composed(value, &node->shape, &view);
    value->need = TWI_NEED_MASKED;
    pass_through(fusion, value, &access);
}

static void inline_gather(twi_fusion *fusion, twi_value *value) {
    const tnw_tensor *node = value->node;
    twi_value *index =
        twi_request(fusion, value->group, node->inputs[1], &value->access, TWI_NEED_VALUE);
    twi_access access = composed(value, &node->shape, &node->view);
    access.index = index ? index->number : TWI_NO_INDEX;
    access.index_stride = node->view.index_stride;
    access.index_size = node->view.index_size;
    pass_through(fusion, value, &access);
}

static int add_inner_dim(twi_group *group, int64_t extent) {
    group->space.extent[group->space.count] = extent;
    group->space.role[group->space.count] = TWI_ROLE_INNER;
    return group->space.count++;
}

/* Of these dimensions, the last along which the store moves least. A cut adds its dimension at the
 * end, so their numbers alone would have a reduction read its rows in another order than the rest
 * of the kernel does. */
static int fastest_stored(const twi_group *group, unsigned dims) {
    int fastest = __builtin_ctz(dims);
    for (int d = fastest; d < group->space.count; d++)
        if (dims >> d & 1 &&
            twi_abs(group->store.stride[d]) <= twi_abs(group->store.stride[fastest]))
            fastest = d;
    return fastest;
}

static void inline_reduction(twi_fusion *fusion, twi_value *value) {
    twi_group *group = value->group;
    twi_space *space = &group->space;
    int64_t length = value->node->inputs[0]->numel / value->node->numel;
    if (!repeated_dims(value))
        add_inner_dim(group, length);
    unsigned inner = repeated_dims(value);
    twi_access access = value->access;
    access.offset *= length;
    for (int d = 0; d < space->count; d++)
        access.stride[d] *= length;
    for (int64_t run_stride = 1; inner;) {
        int d = fastest_stored(group, inner);
        inner ^= 1u << d;
        space->role[d] = TWI_ROLE_INNER;
        access.stride[d] = run_stride;
        run_stride *= space->extent[d];
    }
    group->family = TWI_FAMILY_REDUCE;
    group->stages++;
    /* If the work is split, or cut along its rows, the results come back as an input. */
    group->input_count += fusion->may_cut || twi_is_constant(value->node->inputs[0]);
    value->instr.kind = TWI_INSTR_REDUCE;
    add_argument(fusion, value, &access);
}

static void inline_sum_along_vector(twi_fusion *fusion, twi_value *value) {
    twi_group *group = value->group;
    twi_value wanted = {group,
                        value->node->inputs[0],
                        {.index = TWI_NO_INDEX},
                        .operand = (uint8_t)group->vector,
                        .need = TWI_NEED_VECTOR};
    wanted.access.stride[twi_last_dim(&group->space, TWI_ROLE_INNER)] = 1;
    group->stages++;
    value->instr.kind = TWI_INSTR_REDUCE;
    append_argument(value, request(fusion, &wanted));
}

static bool is_view_of_blocks(const tnw_tensor *node) {
    while (!node->storage && twi_is_transparent(node))
        node = node->inputs[0];
    return twi_is_quantized(node->dtype);
}

/* The fast products of blocks read both operands straight from memory, but for a lone vector. */
static twi_need need_of(const twi_fusion *fusion, const tnw_tensor *product, int side) {
    const tnw_tensor *operand = product->inputs[side];
    if (is_view_of_blocks(operand))
        return TWI_NEED_LOAD;
    if (!is_view_of_blocks(product->inputs[1 - side]))
        return TWI_NEED_OPERAND;
    return fusion->saves_dispatches && operand->numel == product->matmul.k ? TWI_NEED_VECTOR
                                                                           : TWI_NEED_LOAD;
}

static void inline_matmul(twi_fusion *fusion, twi_value *value) {
    const tnw_tensor *node = value->node;
    twi_group *group = value->group;
    twi_shape shape = product_shape(node);
    int inner = add_inner_dim(group, node->matmul.k);
    group->family = TWI_FAMILY_MATMUL;
    group->reuse[0] = node->matmul.n;
    group->reuse[1] = node->matmul.m;
    value->instr.kind = TWI_INSTR_MATMUL;
    for (int side = 0; side < 2; side++) {
        twi_view view = operand_view(node, side);
        twi_value wanted = {group, node->inputs[side], composed(value, &shape, &view),
                            .operand = (uint8_t)(side + 1), .need = need_of(fusion, node, side)};
        wanted.access.stride[inner] = side ? node->matmul.n : 1;
        if (wanted.need == TWI_NEED_VECTOR)
            group->vector = side + 1;
        append_argument(value, request(fusion, &wanted));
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

void twi_inline(twi_fusion *fusion, twi_value *value) {
    const tnw_tensor *node = value->node;
    value->pending = false;
    value->group->input_count -= counts_as_input(value);
    value->instr.op = (uint8_t)node->op;
    value->instr.dtype = (uint8_t)node->dtype;
    if (twi_is_transparent(node)) {
        bool moves = node->kind == TWI_NODE_VIEW && value->need != TWI_NEED_MASKED;
        twi_access access = moves ? composed(value, &node->shape, &node->view) : value->access;
        pass_through(fusion, value, &access);
        return;
    }
    switch (node->kind) {
    case TWI_NODE_PAD:
        inline_pad(fusion, value);
        break;
    case TWI_NODE_GATHER:
        inline_gather(fusion, value);
        break;
    case TWI_NODE_REDUCE:
        (value->group->vector ? inline_sum_along_vector : inline_reduction)(fusion, value);
        break;
    case TWI_NODE_MATMUL:
        inline_matmul(fusion, value);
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
            add_argument(fusion, value, &value->access);
    }
}
