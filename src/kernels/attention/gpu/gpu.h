/* What attention's GPU files share. A variant's tile_m and tile_n are a workgroup's rows and keys,
 * and warp_n is the threads across them. A slab is tile_k deep, or has that many values.
 *
 * On matrix units, thread_m subgroups lie across the keys of the scores, and thread_n across the
 * depth of the totals. Depths are padded to tile_k. With 2 buffers, loads run a step ahead. */
#ifndef TWI_KERNELS_ATTENTION_GPU_GPU_H
#define TWI_KERNELS_ATTENTION_GPU_GPU_H

#include "kernels/attention/attention.h"
#include "wgsl/family.h"

enum { TWI_ATTENTION_TILES, TWI_ATTENTION_STREAM, TWI_ATTENTION_UNITS };

/* As in decoding. */
static inline bool twi_has_few_rows(const twi_space *space) {
    return twi_attention_rows(space) <= 16;
}

twi_variant twi_attention_default_variant(const twi_kernel *kernel, const tnw_device_info *device);
void twi_attention_offer_variants(twi_candidates *list);
int64_t twi_attention_workgroup_bytes(const twi_variant *v, const twi_kernel *kernel);

/* ---- units.c ---- */

enum { TWI_MOST_UNIT_VARIANTS = 12 };

/* Whether it would run on matrix units, given a device that has them. */
bool twi_attention_suits_units(const twi_kernel *kernel);

/* Writes those that fit, the best first and without their splits, and gives their number. */
int twi_attention_unit_variants(const twi_kernel *kernel, const tnw_device_info *device,
                                twi_variant out[TWI_MOST_UNIT_VARIANTS]);
int64_t twi_attention_unit_bytes(const twi_variant *v, const twi_kernel *kernel);

#endif
