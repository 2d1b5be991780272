/* Finds the epilogues that the inner loops can run in registers: chains of simple f32 ops, each on
 * the value so far and a constant or a load. Biases, residuals, scales and clamps are such. */
#include "kernels/matmul/cpu/cpu.h"

/* Each link's op, and its other operand or NULL. The last link comes first. */
typedef struct chain {
    int count;
    const twi_instr *ops[TWI_MAX_FINISH_OPS], *operands[TWI_MAX_FINISH_OPS];
} chain;

/* Whether its rows are evenly spaced, and its columns `least_step` or 1 apart. */
static bool is_by_rows(const twi_space *space, const twi_access *access, int64_t least_step) {
    int64_t step = access->stride[twi_last_dim(space, TWI_ROLE_COL)];
    return access->index == TWI_NO_INDEX && step >= least_step && step <= 1 &&
           twi_even_run(space, access, TWI_ROLE_ROW) == twi_role_size(space, TWI_ROLE_ROW);
}

static bool is_operand(const twi_kernel *kernel, const twi_instr *instr) {
    return instr->dtype == TNW_F32 &&
           (instr->kind == TWI_INSTR_CONST ||
            (twi_is_plain_load(instr) &&
             is_by_rows(&kernel->space, &kernel->accesses[instr->access], 0)));
}

static bool find_chain(const twi_kernel *kernel, chain *c) {
    const twi_instr *instrs = kernel->instrs, *at = &instrs[kernel->instr_count - 1];
    for (c->count = 0; at->kind != TWI_INSTR_MATMUL; c->count++) {
        bool commutes = at->op == TWI_OP_ADD || at->op == TWI_OP_MUL;
        bool clamps = at->op == TWI_OP_RELU || at->op == TWI_OP_MINIMUM || at->op == TWI_OP_MAXIMUM;
        if (at->kind != TWI_INSTR_OP || at->dtype != TNW_F32 || !(commutes || clamps) ||
            c->count == TWI_MAX_FINISH_OPS)
            return false;
        int side = commutes && is_operand(kernel, &instrs[at->args[0]]);
        const twi_instr *operand = at->arg_count == 2 ? &instrs[at->args[1 - side]] : NULL;
        if (operand && !is_operand(kernel, operand))
            return false;
        c->ops[c->count] = at;
        c->operands[c->count] = operand;
        at = &instrs[at->args[side]];
    }
    return !c->count || twi_is_float(at->dtype);
}

int64_t twi_direct_run(const twi_kernel *kernel) {
    const twi_space *space = &kernel->space;
    const twi_instr *last = &kernel->instrs[kernel->instr_count - 1];
    chain c;
    bool can = kernel->buffers[0].dtype == last->dtype && twi_is_word(last->dtype) &&
               !kernel->adds && is_by_rows(space, &kernel->accesses[0], 1) &&
               find_chain(kernel, &c);
    for (const twi_instr *at = kernel->instrs; at < last; at++)
        can &= at->kind != TWI_INSTR_LOAD || at->buffer;
    unsigned from_first = ~0u << twi_first_merged_column(kernel, INT64_MAX);
    return can ? twi_volume(space, twi_role_mask(space, TWI_ROLE_COL) & from_first) : 0;
}

twi_finish twi_finish_at(const twi_job *job, int64_t batch, int64_t row, int64_t col) {
    const twi_space *space = &job->kernel->space;
    chain c;
    find_chain(job->kernel, &c);
    twi_finish finish = {c.count};
    for (int i = 0; i < c.count; i++) {
        twi_finish_op *to = &finish.ops[c.count - 1 - i];
        const twi_instr *operand = c.operands[i];
        to->op = c.ops[i]->op;
        if (operand && operand->kind == TWI_INSTR_CONST) {
            to->values = (const float *)&operand->bits;
        } else if (operand) {
            const twi_access *access = &job->kernel->accesses[operand->access];
            to->values = (const float *)job->data[operand->buffer] +
                         twi_element_at(space, access, batch, row, col);
            to->pitch = access->stride[twi_last_dim(space, TWI_ROLE_ROW)];
            to->is_run = access->stride[twi_last_dim(space, TWI_ROLE_COL)];
        }
    }
    return finish;
}
