/* The scan family: running sums, or running products of integers, along the middle axis of
 * [outer, length, inner]. That axis is cut into pieces, which are scanned side by side. If there
 * are several, input 1 has the running total at the end of each piece but the last. */
#ifndef TWI_KERNELS_SCAN_SCAN_H
#define TWI_KERNELS_SCAN_SCAN_H

#include "plan/family.h"

enum { TWI_SCAN_OUTER, TWI_SCAN_ALONG, TWI_SCAN_INNER }; /* its dimensions */

static inline twi_attributes twi_scan_attributes(twi_op op, int64_t piece) {
    return (twi_attributes){.integer = {op, piece}};
}

static inline twi_op twi_scan_op(const twi_kernel *kernel) {
    return (twi_op)kernel->attributes.integer[0];
}

static inline int64_t twi_scan_piece(const twi_kernel *kernel) {
    return kernel->attributes.integer[1];
}

static inline int64_t twi_scan_pieces(const twi_kernel *kernel) {
    return twi_ceil_div(kernel->space.extent[TWI_SCAN_ALONG], twi_scan_piece(kernel));
}

/* The length of a piece that suits each back end, for these three sizes. */
int64_t twi_scan_gpu_piece(const int64_t *size);
int64_t twi_scan_cpu_piece(const int64_t *size);

/* The same scan in ordinary ops, which also take float products and tensors of any size. */
tnw_tensor *twi_composite_scan(tnw_tensor *x, twi_op op);

extern const struct twi_gpu_family twi_scan_gpu;
extern const struct twi_cpu_family twi_scan_cpu;

#endif
