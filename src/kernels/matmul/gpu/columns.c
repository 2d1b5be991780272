/* How a product's columns fall into quads. Only merged dimensions together are padded to whole
 * quads, which for a narrow image saves much. */
#include "kernels/matmul/gpu/gpu.h"

twi_kernel twi_with_merged_columns(const twi_kernel *kernel, int gap, int *first_merged) {
    twi_kernel merged = *kernel;
    int first = *first_merged = twi_first_merged_column(kernel, (int64_t)4 * gap);
    int last = twi_last_dim(&kernel->space, TWI_ROLE_COL);
    for (int d = first; d < last; d++) {
        merged.space.extent[last] *= merged.space.extent[d];
        merged.space.extent[d] = 1;
    }
    return merged;
}

int64_t twi_padded_columns(const twi_kernel *kernel, int gap) {
    int first;
    twi_kernel merged = twi_with_merged_columns(kernel, gap, &first);
    return 4 * twi_role_quads(&merged.space, TWI_ROLE_COL, gap);
}

int twi_column_gap(const twi_kernel *kernel) {
    const twi_instr *load = twi_operand_load(kernel, 1);
    int last = twi_last_dim(&kernel->space, TWI_ROLE_COL);
    bool loads_each = twi_is_plain_load(load) && !twi_runs_along_k(kernel, 1) &&
                      !twi_is_quantized(load->dtype) &&
                      twi_reach_along(kernel, load, last) == TWI_REACH_EACH;
    if (!loads_each)
        return 1;
    /* Tiles pad the columns to 128 anyway, but only once. */
    int64_t plain = twi_round_up(twi_padded_columns(kernel, 1), 128);
    return plain > 128 && twi_padded_columns(kernel, 32) * 100 <= plain * 103 ? 32 : 1;
}
