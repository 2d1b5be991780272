/* The matmul family. A kernel has three parts, which change independently on either back end:
 *
 *     the loader         works out each operand, a short elementwise program over masked loads
 *     the inner product  multiplies tiles of those
 *     the epilogue       runs the rest of the program on the sums, and stores the result */
#ifndef TWI_KERNELS_MATMUL_MATMUL_H
#define TWI_KERNELS_MATMUL_MATMUL_H

#include "plan/family.h"

/* The load that decides how an operand is read. Every operand has one. */
static inline const twi_instr *twi_operand_load(const twi_kernel *kernel, int side) {
    return twi_main_load(kernel, twi_kernel_operand(kernel, side));
}

/* Rows for side 0, columns for side 1. */
static inline twi_role twi_line_role(int side) { return side ? TWI_ROLE_COL : TWI_ROLE_ROW; }

/* Whether an operand's memory runs along the inner range, rather than along its lines. */
bool twi_runs_along_k(const twi_kernel *kernel, int side);

/* Whether it is a product with whole blocks of quantised weights along its one inner dimension.
 * Only on a GPU can its other operand be a program. */
bool twi_multiplies_blocks(const twi_kernel *kernel);

/* With at most this many rows, such a product runs as matrix times vector. */
enum { TWI_GEMV_ROWS = 8 };
bool twi_is_block_gemv(const twi_kernel *kernel);

/* The first of the column dimensions that the epilogue can take as one. It takes no more once their
 * length is a multiple of `unit`. */
int twi_first_merged_column(const twi_kernel *kernel, int64_t unit);

void twi_normalize_matmul(twi_draft *draft);

extern const struct twi_gpu_family twi_matmul_gpu;
extern const struct twi_cpu_family twi_matmul_cpu;

#endif
