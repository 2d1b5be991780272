/* Products on the CPU: reads a kernel as matrices, and picks its driver. */
#include "kernels/matmul/cpu/cpu.h"

enum { MAX_PIECES = 64, MIN_PIECE_DEPTH = 2048, SHARE_ROWS = 192, SHARE_COLS = 64 };

static twi_operand operand_of(const twi_kernel *kernel, int which) {
    const twi_instr *load = twi_operand_load(kernel, which);
    return (twi_operand){&kernel->space, &kernel->accesses[load->access], load->dtype, load->buffer,
                         &kernel->instrs[twi_kernel_operand(kernel, which)]};
}

twi_matmul twi_matmul_of(const twi_kernel *kernel) {
    const twi_space *space = &kernel->space;
    return (twi_matmul){.a = operand_of(kernel, 0),
                        .b = operand_of(kernel, 1),
                        .batches = twi_role_size(space, TWI_ROLE_OUTER),
                        .rows = twi_role_size(space, TWI_ROLE_ROW),
                        .cols = twi_role_size(space, TWI_ROLE_COL),
                        .depth = twi_role_size(space, TWI_ROLE_INNER)};
}

int64_t twi_batch_start(const twi_space *space, const twi_access *access, int64_t batch) {
    if (batch == 0)
        return access->offset;
    return access->offset +
           twi_offset_at(space, access, twi_role_mask(space, TWI_ROLE_OUTER), batch);
}

int64_t twi_element_at(const twi_space *space, const twi_access *access, int64_t batch, int64_t row,
                       int64_t col) {
    return twi_batch_start(space, access, batch) +
           twi_offset_at(space, access, twi_role_mask(space, TWI_ROLE_ROW), row) +
           twi_offset_at(space, access, twi_role_mask(space, TWI_ROLE_COL), col);
}

int64_t twi_even_run(const twi_space *space, const twi_access *access, twi_role role) {
    int last = twi_last_dim(space, role);
    int64_t run = 1;
    for (int d = last; d >= 0 && space->role[d] == role; d--) {
        if (access->stride[d] != run * access->stride[last])
            break;
        run *= space->extent[d];
    }
    return run;
}

void twi_list_offsets(int64_t *offsets, const twi_operand *operand, twi_role role, int64_t first,
                      int64_t count) {
    const int64_t *extent = operand->space->extent, *stride = operand->access->stride;
    const uint8_t *roles = operand->space->role;
    int last = twi_last_dim(operand->space, role), slowest = last;
    int64_t at[TWI_MAX_DIMS], offset = 0;
    while (slowest > 0 && roles[slowest - 1] == role)
        slowest--;
    for (int d = last; d >= slowest; d--) {
        at[d] = d == slowest ? first : first % extent[d];
        first = d == slowest ? 0 : first / extent[d];
        offset += at[d] * stride[d];
    }
    for (int64_t i = 0, step = stride[last]; i < count;) {
        int64_t run = twi_min(count - i, extent[last] - at[last]);
        for (int64_t end = i + run; i < end; i++, offset += step)
            offsets[i] = offset;
        at[last] += run;
        for (int d = last; d > slowest && at[d] == extent[d]; d--) {
            offset += stride[d - 1] - extent[d] * stride[d];
            at[d] = 0;
            at[d - 1]++;
        }
    }
}

int64_t twi_piece_start(const twi_kernel *kernel, int64_t depth, int64_t piece) {
    int64_t spans = twi_ceil_div(depth, TWI_ROUNDED_SPAN);
    return twi_min(depth, spans * piece / kernel->splits * TWI_ROUNDED_SPAN);
}

/* A deep product is cut where its results alone would give few threads a share. */
static int64_t splits(const twi_kernel *kernel) {
    twi_matmul m = twi_matmul_of(kernel);
    int64_t shares =
        m.batches * twi_ceil_div(m.rows, SHARE_ROWS) * twi_ceil_div(m.cols, SHARE_COLS);
    if (shares < 1 || shares > MAX_PIECES / 8)
        return 1;
    return twi_max(1, twi_min(MAX_PIECES / shares, m.depth / MIN_PIECE_DEPTH));
}

static twi_needs needs(const twi_kernel *kernel, const twi_simd *simd) {
    return twi_block_gemv_takes(kernel, simd) ? twi_block_gemv_needs(kernel)
                                              : twi_gemm_needs(kernel, simd);
}

static void run(const twi_job *job) {
    if (twi_block_gemv_takes(job->kernel, job->simd))
        twi_block_gemv_run(job);
    else
        twi_gemm_run(job);
}

const twi_cpu_family twi_matmul_cpu = {splits, needs, run};
