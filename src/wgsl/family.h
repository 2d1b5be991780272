/* How a family of kernels runs on a GPU: its variants, and the shader and grid of each. */
#ifndef TWI_WGSL_FAMILY_H
#define TWI_WGSL_FAMILY_H

#include "plan/family.h"
#include "wgsl/class.h"
#include "wgsl/cost.h"
#include "wgsl/emit/writer.h"

typedef struct twi_gpu_family {
    /* ---- Variants ---- */

    twi_variant (*default_variant)(const twi_kernel *kernel, const tnw_device_info *device);
    /* Offers the variants that the tuner should try. */
    void (*offer_variants)(twi_candidates *list);
    /* Offers those that a forced strategy allows. NULL if strategies do not apply. */
    void (*offer_strategy)(twi_candidates *list, twi_strategy strategy);
    /* NULL if no variant needs workgroup memory. */
    int64_t (*workgroup_bytes)(const twi_variant *variant, const twi_kernel *kernel);
    void (*name_variant)(const twi_variant *variant, twi_label *name);

    /* ---- Tuning ---- */

    /* Kernels of one name share a tuning result. It must not depend on `kernel->splits`. */
    void (*name_class)(const twi_kernel *kernel, twi_label *name);
    /* Word number `index` of a buffer in a trial, given one that is random and fits the dtype. NULL
     * if that will always do. */
    uint32_t (*trial_word)(const twi_kernel *kernel, int buffer, int64_t index, uint32_t random);
    /* How far a trial's other results may lie from this variant's, beyond the order of sums. NULL
     * for 0. */
    float (*trial_slack)(const twi_variant *variant);

    /* ---- Running ---- */

    /* Adds the family's part to a spec, and clears its variant's run-time fields. May be NULL. */
    void (*specify)(twi_spec *spec, const twi_kernel *kernel);
    /* Fills in the family's template. */
    void (*write)(twi_writer *w);
    /* All but the fields that twi_pack_params sets. */
    twi_grid (*grid)(const twi_kernel *kernel, const twi_variant *variant, const twi_spec *spec);
    twi_cost (*cost)(const twi_kernel *kernel, const twi_variant *variant, const twi_grid *grid);
} twi_gpu_family;

static inline const twi_gpu_family *twi_gpu_family_of(const twi_kernel *kernel) {
    return twi_family_of(kernel)->gpu;
}

#endif
