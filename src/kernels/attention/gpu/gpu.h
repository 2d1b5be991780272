/* What attention's GPU files share. A variant's tile_m and tile_n are a workgroup's rows and keys,
 * and warp_n is the threads across them. A slab is tile_k deep, or has that many values.
 * With 2 lanes, neighbouring threads differ in their rows and not in their keys.
 *
 * On matrix units, thread_m subgroups lie across the keys of the scores, and thread_n across the
 * depth of the totals. Depths are padded to tile_k. With 2 buffers, loads run a step ahead. */
#ifndef TWI_KERNELS_ATTENTION_GPU_GPU_H
#define TWI_KERNELS_ATTENTION_GPU_GPU_H

#include "kernels/attention/attention.h"
#include "wgsl/family.h"

enum {
    TWI_ATTENTION_TILES,
    TWI_ATTENTION_STREAM, /* only forward */
    TWI_ATTENTION_UNITS,
    TWI_ATTENTION_RESIDENT
};

enum { TWI_GROUPS_WANTED = 256 }; /* to fill a large GPU */

/* As in decoding. */
static inline bool twi_has_few_rows(const twi_space *space) {
    return twi_attention_rows(space) <= 16;
}

twi_variant twi_attention_default_variant(const twi_kernel *kernel, const tnw_device_info *device);
void twi_attention_offer_variants(twi_candidates *list);
int64_t twi_attention_workgroup_bytes(const twi_variant *v, const twi_kernel *kernel);
/* Of slabs.wgsl, for values of that depth. */
int64_t twi_attention_slab_bytes(const twi_variant *v, int64_t depth);

/* The variant of blocks.wgsl, in one piece; false if the kernel's depths have none. */
bool twi_resident_variant(const twi_kernel *kernel, const tnw_device_info *device, twi_variant *v);
int64_t twi_resident_bytes(const twi_variant *v, const twi_kernel *kernel, int own_sides);

/* ---- gpu.c: members of twi_gpu_family that the gradient's kernels use too ---- */

void twi_attention_name_variant(const twi_variant *v, twi_label *name);
void twi_attention_name_class(const twi_kernel *kernel, twi_label *name);
uint32_t twi_attention_trial_word(const twi_kernel *kernel, int buffer, int64_t index,
                                  uint32_t random);
float twi_attention_trial_slack(const twi_variant *v);
void twi_attention_specify(twi_spec *spec, const twi_kernel *kernel);
void twi_attention_write(twi_writer *w);
twi_grid twi_attention_grid(const twi_kernel *kernel, const twi_variant *v, const twi_spec *spec);
twi_cost twi_attention_cost(const twi_kernel *kernel, const twi_variant *v, const twi_grid *g);

/* ---- units.c ---- */

enum { TWI_MOST_UNIT_VARIANTS = 16 };

/* Whether it would run on matrix units, given a device that has them. */
bool twi_attention_suits_units(const twi_kernel *kernel);

/* Writes those that fit, the best first and without their splits, and gives their number. */
int twi_attention_unit_variants(const twi_kernel *kernel, const tnw_device_info *device,
                                twi_variant out[TWI_MOST_UNIT_VARIANTS]);
int64_t twi_attention_unit_bytes(const twi_variant *v, const twi_kernel *kernel);

#endif
