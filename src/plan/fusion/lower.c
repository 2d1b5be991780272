/* Turns a finished group into a kernel description. */
#include "plan/fusion/group.h"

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
    if (twi_has_access(&instr)) {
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
    draft->result = renamed[0]; /* the first request */
    draft->accesses[0] = group->store;
    if (group->store.index != TWI_NO_INDEX)
        draft->accesses[0].index = renamed[group->store.index];
    for (const twi_value *v = group->values; v; v = v->next)
        if (!v->same_as)
            draft_value(v, draft, renamed);
}

/* Each value is a load, of the buffer behind the outputs that has its number. */
static twi_kernel *opaque_kernel(const twi_group *group, twi_arena *arena) {
    const tnw_tensor *node = group->opaque;
    twi_call *call = node->kind == TWI_NODE_CALL ? node->call : NULL;
    int outputs = call ? call->output_count : 1;
    int count = outputs + group->value_count;
    twi_kernel *kernel = twi_arena_alloc(arena, sizeof *kernel);
    twi_binding *buffers = twi_arena_alloc(arena, (size_t)count * sizeof *buffers);
    twi_access *accesses = twi_arena_alloc(arena, (size_t)count * sizeof *accesses);
    if (!kernel || !buffers || !accesses)
        return NULL;
    for (int i = 0; i < outputs; i++) {
        buffers[i] = call ? (twi_binding){group->output_slots[i], call->outputs[i].dtype, 0, 0}
                          : group->output;
        accesses[i] = group->store;
    }
    for (const twi_value *v = group->values; v; v = v->next) {
        buffers[outputs + v->number] = (twi_binding){v->instr.bits, v->instr.dtype, 0, 0};
        accesses[outputs + v->number] = v->access;
    }
    *kernel = (twi_kernel){group->family,         group->space,         .access_count = count,
                           .buffer_count = count, .accesses = accesses, .buffers = buffers,
                           .splits = 1,           .call = call};
    if (!call)
        kernel->attributes = node->kernel.attributes;
    return kernel;
}

twi_kernel *twi_group_kernel(const twi_group *group, twi_arena *arena) {
    if (group->opaque)
        return opaque_kernel(group, arena);
    twi_draft draft;
    draft_group(group, &draft);
    return twi_kernel_from(&draft, arena);
}
