/* A variant: one way to lay a kernel's work out on a GPU. All give the same result, but for
 * rounding. */
#ifndef TWI_WGSL_VARIANT_H
#define TWI_WGSL_VARIANT_H

#include "plan/kernel.h"

#include <tenweft/context.h>

/* A family uses the fields that it needs, and leaves the rest 0. */
typedef struct twi_variant {
    uint16_t scheme; /* which of the family's shaders */
    uint16_t threads;
    uint16_t unroll;   /* vectors for each thread in one step; for tiles, inner steps in the text */
    uint16_t lanes;    /* threads that share one result */
    uint16_t resident; /* rows: one step covers the row, which then stays in registers */
    uint16_t tile_m, tile_n, tile_k;
    uint16_t thread_m, thread_n; /* the results of one thread */
    uint16_t warp_n;             /* of 32 neighbouring threads, those that lie along n */
    uint16_t buffers;            /* 2 fills one tile while the other is read */
    uint16_t transposes;         /* operands that run along k load as 4x4 blocks */
    uint16_t splits;
    uint16_t scalars;   /* no vector loads or stores */
    uint16_t subgroups; /* that multiply on matrix units; 0 if those are not used */
    uint16_t teams;     /* 2 lets two halves of the workgroup take turns to load */
} twi_variant;

/* Named steps on the way from a naive kernel to the best. */
typedef enum twi_strategy {
    TWI_STRATEGY_BEST,
    TWI_STRATEGY_NAIVE,
    TWI_STRATEGY_COALESCED,
    TWI_STRATEGY_TILED,
    TWI_STRATEGY_WORKGROUP,
    TWI_STRATEGY_UNROLLED
} twi_strategy;

/* A good choice without measuring. */
twi_variant twi_default_variant(const twi_kernel *kernel, const tnw_device_info *device);

enum { TWI_MAX_VARIANTS = 256 };

/* Writes the variants that a strategy allows, all of which fit the device, and gives their number.
 * That is 0 if the strategy does not apply. The first is the one to use untuned. */
int twi_list_variants(twi_strategy strategy, const twi_kernel *kernel,
                      const tnw_device_info *device, twi_variant out[TWI_MAX_VARIANTS]);

/* ---- For the families ---- */

enum {
    /* Few runtimes tell a device's size. This suits large GPUs, and costs small ones little. */
    TWI_ASSUMED_CORES = 128,
    /* Some drivers end all loops after 65,535 iterations in all; no thread may come near that. */
    TWI_MOST_STEPS = 8192
};

static inline int64_t twi_cores(const tnw_device_info *device) {
    return device->cores ? device->cores : TWI_ASSUMED_CORES;
}

typedef struct twi_candidates {
    const twi_kernel *kernel;
    const tnw_device_info *device;
    twi_variant *items;
    int count;
} twi_candidates;

/* Adds the variant, unless it is there already or does not fit the device. */
void twi_offer(twi_candidates *list, twi_variant variant);

bool twi_variant_fits(const twi_variant *variant, const twi_kernel *kernel,
                      const tnw_device_info *device);

/* The largest power of two, up to `wanted`, for which each thread can have `bytes` to share. */
uint16_t twi_most_threads(const tnw_device_info *device, int wanted, int bytes);

/* How many of the variant's workgroups one core has memory for. */
int64_t twi_room_on_core(const twi_variant *variant, const twi_kernel *kernel,
                         const tnw_device_info *device);

/* The points of a role, counted in vectors of 4 along its fastest dimension, whose lanes are `gap`
 * apart. */
int64_t twi_role_quads(const twi_space *space, twi_role role, int gap);

#endif
