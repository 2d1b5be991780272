/* What the reduce family's GPU files share. */
#ifndef TWI_KERNELS_REDUCE_GPU_H
#define TWI_KERNELS_REDUCE_GPU_H

#include "wgsl/family.h"

enum {
    TWI_REDUCE_ROWS,    /* a thread's vectors lie along the inner range */
    TWI_REDUCE_COLUMNS, /* or across it */
    TWI_REDUCE_WINDOWS  /* across it, and each thread folds a short range alone */
};

static inline twi_role twi_reduce_lane_role(int scheme) {
    return scheme == TWI_REDUCE_ROWS ? TWI_ROLE_INNER : TWI_ROLE_OUTER;
}

static inline int twi_reduce_lane_gap(const twi_kernel *kernel, int scheme) {
    int dim = twi_last_dim(&kernel->space, twi_reduce_lane_role(scheme));
    return scheme == TWI_REDUCE_COLUMNS ? 1 : twi_lane_gap(kernel, dim);
}

/* In vectors along the role that they lie along, and in elements along the other. */
static inline int64_t twi_reduce_size(const twi_kernel *kernel, int scheme, twi_role role) {
    return role == twi_reduce_lane_role(scheme)
               ? twi_role_quads(&kernel->space, role, twi_reduce_lane_gap(kernel, scheme))
               : twi_role_size(&kernel->space, role);
}

twi_variant twi_reduce_default_variant(const twi_kernel *kernel, const tnw_device_info *device);
void twi_reduce_offer_variants(twi_candidates *list);
void twi_reduce_name_variant(const twi_variant *v, twi_label *name);
void twi_reduce_name_class(const twi_kernel *kernel, twi_label *name);

#endif
