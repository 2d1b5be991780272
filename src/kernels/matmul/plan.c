/* Reads a fused product as matrices: which dimensions are rows and columns, which operand comes
 * first, and whether it is worth tiles at all. */
#include "kernels/matmul/matmul.h"

static const twi_instr *operand(const twi_kernel *kernel, int side) {
    return &kernel->instrs[twi_kernel_operand(kernel, side)];
}

bool twi_runs_along_k(const twi_kernel *kernel, int side) {
    const twi_access *access = &kernel->accesses[twi_operand_load(kernel, side)->access];
    int64_t along_k = twi_abs(access->stride[kernel->space.count - 1]);
    return along_k &&
           along_k < twi_abs(access->stride[twi_last_dim(&kernel->space, twi_line_role(side))]);
}

/* Whether the load runs along dimension `k`, from a multiple of `unit` elements. */
static bool is_aligned_load(const twi_kernel *kernel, const twi_instr *load, int k, int64_t unit) {
    const twi_access *access = &kernel->accesses[load->access];
    bool aligned = twi_is_plain_load(load) && access->offset % unit == 0 && access->stride[k] == 1;
    for (int d = 0; d < kernel->space.count; d++)
        aligned &= d == k || access->stride[d] % unit == 0;
    return aligned;
}

bool twi_multiplies_blocks(const twi_kernel *kernel) {
    const twi_space *space = &kernel->space;
    int k = twi_last_dim(space, TWI_ROLE_INNER);
    return twi_is_quantized(operand(kernel, 1)->dtype) &&
           twi_role_mask(space, TWI_ROLE_INNER) == 1u << k && space->extent[k] % 32 == 0 &&
           is_aligned_load(kernel, operand(kernel, 1), k, 32) &&
           (!twi_is_plain_load(operand(kernel, 0)) ||
            is_aligned_load(kernel, operand(kernel, 0), k, 4));
}

bool twi_is_block_gemv(const twi_kernel *kernel) {
    return twi_multiplies_blocks(kernel) &&
           twi_role_size(&kernel->space, TWI_ROLE_ROW) <= TWI_GEMV_ROWS;
}

int twi_first_merged_column(const twi_kernel *kernel, int64_t unit) {
    const twi_space *space = &kernel->space;
    bool in_operand[TWI_MAX_INSTRS] = {false};
    twi_mark_used(kernel, twi_kernel_anchor(kernel), in_operand);
    int first = twi_last_dim(space, TWI_ROLE_COL);
    for (int64_t span = space->extent[first]; span % unit && space->role[first - 1] == TWI_ROLE_COL;
         span *= space->extent[--first])
        for (int i = -1; i < kernel->instr_count; i++) {
            if (i >= 0 && (in_operand[i] || !twi_has_access(&kernel->instrs[i])))
                continue;
            const int64_t *stride = kernel->accesses[i < 0 ? 0 : kernel->instrs[i].access].stride;
            if (stride[first - 1] != stride[first] * space->extent[first])
                return first;
        }
    return first;
}

/* A dimension along which only one operand varies counts as rows or columns, so that a batch of
 * activations against shared weights is one tall product. */
static void assign_roles(twi_kernel *k) {
    for (int d = 0; d < k->space.count; d++) {
        bool in_a = operand(k, 0)->dims >> d & 1;
        bool in_b = operand(k, 1)->dims >> d & 1;
        if (k->space.role[d] != TWI_ROLE_INNER)
            k->space.role[d] = in_a == in_b ? TWI_ROLE_OUTER : in_a ? TWI_ROLE_ROW : TWI_ROLE_COL;
    }
}

/* How many elements of the output lie side by side along the rows' dimensions. */
static int64_t stored_run_of_rows(const twi_kernel *k) {
    int64_t run = 1;
    for (int d = 0; d < k->space.count; d++)
        if (k->space.role[d] == TWI_ROLE_ROW && k->space.extent[d] > 1 &&
            k->accesses[0].stride[d] == run) {
            run *= k->space.extent[d];
            d = -1;
        }
    return run;
}

/* Columns are to be the weights' rows in a block GEMV, else the output's fastest dimension, unless
 * that is only a part of the rows and shorter than a vector. */
static bool should_swap_operands(const twi_kernel *k) {
    for (int side = 1; side >= 0; side--)
        if (twi_is_quantized(operand(k, side)->dtype) &&
            twi_role_size(&k->space, twi_line_role(1 - side)) <= TWI_GEMV_ROWS)
            return side == 0;
    int64_t run = stored_run_of_rows(k);
    return run >= 4 || (run > 1 && run == twi_role_size(&k->space, TWI_ROLE_ROW));
}

static void choose_sides(twi_kernel *k) {
    assign_roles(k);
    if (!should_swap_operands(k))
        return;
    twi_instr *matmul = &k->instrs[twi_kernel_anchor(k)];
    uint8_t first = matmul->args[0];
    matmul->args[0] = matmul->args[1];
    matmul->args[1] = first;
    assign_roles(k);
}

/* Tiles pay only where operands are reused. Elsewhere a plain reduction is as fast as memory. */
static bool wants_tiles(const twi_kernel *k) {
    int64_t rows = twi_role_size(&k->space, TWI_ROLE_ROW);
    int64_t cols = twi_role_size(&k->space, TWI_ROLE_COL);
    return twi_is_block_gemv(k) || (rows > 1 && cols > 1 && rows * cols > 36);
}

static void make_reduction(twi_draft *draft) {
    twi_kernel *k = &draft->kernel;
    twi_instr *anchor = &k->instrs[twi_kernel_anchor(k)];
    twi_instr product = *anchor;
    product.kind = TWI_INSTR_OP;
    product.op = TWI_OP_MUL;
    *anchor = (twi_instr){TWI_INSTR_REDUCE, TWI_OP_ADD, product.dtype, .arg_count = 1};
    anchor->args[0] = (uint8_t)twi_draft_add(draft, product, NULL);
    k->family = TWI_FAMILY_REDUCE;
    for (int d = 0; d < k->space.count; d++)
        if (k->space.role[d] != TWI_ROLE_INNER)
            k->space.role[d] = TWI_ROLE_OUTER;
}

void twi_normalize_matmul(twi_draft *draft) {
    twi_mark_variance(&draft->kernel);
    choose_sides(&draft->kernel);
    twi_order_dims(&draft->kernel);
    twi_mark_variance(&draft->kernel);
    if (!wants_tiles(&draft->kernel))
        make_reduction(draft);
}
