/* What attention's GPU files share. A variant's tile_m and tile_n are a workgroup's rows and keys,
 * and warp_n is the threads across them. A slab is tile_k deep, or has that many values. */
#ifndef TWI_KERNELS_ATTENTION_GPU_GPU_H
#define TWI_KERNELS_ATTENTION_GPU_GPU_H

#include "kernels/attention/attention.h"
#include "wgsl/family.h"

enum { TWI_ATTENTION_TILES, TWI_ATTENTION_STREAM };

/* As in decoding. */
static inline bool twi_has_few_rows(const twi_space *space) {
    return twi_attention_rows(space) <= 16;
}

twi_variant twi_attention_default_variant(const twi_kernel *kernel, const tnw_device_info *device);
void twi_attention_offer_variants(twi_candidates *list);
int64_t twi_attention_workgroup_bytes(const twi_variant *v, const twi_kernel *kernel);

#endif
