/* Runs the rest of a product's program on its sums. */
#include "cpu/machine.h"
#include "kernels/matmul/cpu/cpu.h"

#include <string.h>

size_t twi_epilogue_bytes(const twi_kernel *kernel) {
    return twi_register_bytes(kernel, twi_tile_capacity(kernel));
}

void twi_run_epilogue(const twi_job *job, void *memory, const twi_sums *sums) {
    const twi_space *space = &job->kernel->space;
    unsigned row_dims = twi_role_mask(space, TWI_ROLE_OUTER) | twi_role_mask(space, TWI_ROLE_ROW);
    unsigned col_dims = twi_role_mask(space, TWI_ROLE_COL);
    int anchor = twi_kernel_anchor(job->kernel);
    int64_t capacity = (int64_t)twi_tile_capacity(job->kernel);
    int64_t across = twi_min(sums->cols, capacity);
    twi_machine m;
    twi_machine_init(&m, job, memory, (size_t)capacity);
    uint32_t *packed = twi_register(&m, anchor);
    for (int64_t row = 0; row < sums->rows; row += capacity / across)
        for (int64_t col = 0; col < sums->cols; col += across) {
            twi_tile tile = {
                {row_dims, sums->first_row + row, twi_min(capacity / across, sums->rows - row)},
                {col_dims, sums->first_col + col, twi_min(across, sums->cols - col)}};
            twi_machine_move(&m, tile, false);
            for (int64_t line = 0; line < tile.slow.count; line++)
                memcpy(packed + line * tile.fast.count,
                       sums->values + (row + line) * sums->pitch + col,
                       (size_t)tile.fast.count * sizeof *packed);
            m.values[anchor] = packed;
            twi_machine_store(&m, sums->piece);
        }
}
