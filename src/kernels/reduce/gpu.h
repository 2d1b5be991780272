/* What the reduce family's GPU files share. */
#ifndef TWI_KERNELS_REDUCE_GPU_H
#define TWI_KERNELS_REDUCE_GPU_H

#include "wgsl/family.h"

/* A thread's vectors lie along the inner range, or across it. */
enum { TWI_REDUCE_ROWS, TWI_REDUCE_COLUMNS };

/* In vectors along the role that they lie along, and in elements along the other. */
static inline int64_t twi_reduce_size(const twi_kernel *kernel, int scheme, twi_role role) {
    bool in_vectors = (scheme == TWI_REDUCE_ROWS) == (role == TWI_ROLE_INNER);
    return in_vectors ? twi_role_quads(&kernel->space, role) : twi_role_size(&kernel->space, role);
}

twi_variant twi_reduce_default_variant(const twi_kernel *kernel, const tnw_device_info *device);
void twi_reduce_offer_variants(twi_candidates *list);
void twi_reduce_name_variant(const twi_variant *v, twi_label *name);
void twi_reduce_name_class(const twi_kernel *kernel, twi_label *name);

#endif
