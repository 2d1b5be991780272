/* A variant: one way to lay a kernel's work out on a GPU. All variants give the same result. */
#ifndef TWI_WGSL_VARIANT_H
#define TWI_WGSL_VARIANT_H

#include "plan/kernel.h"

#include <tenweft/context.h>

typedef enum twi_scheme {
    TWI_SCHEME_MAP,
    TWI_SCHEME_ROWS,    /* a reduction whose vectors lie along the reduced range */
    TWI_SCHEME_COLUMNS, /* one whose vectors lie across it */
    TWI_SCHEME_TILES,   /* a matmul through workgroup memory */
    TWI_SCHEME_BLOCKS,  /* vectors times block-quantised weights */
    TWI_SCHEME_MERGE,
    TWI_SCHEME_ATTENTION, /* and its join */
    TWI_SCHEME_DIRECT     /* a matmul without tiles, only ever by a forced strategy */
} twi_scheme;

typedef struct twi_variant {
    uint16_t scheme;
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
    uint16_t scalars; /* no vector loads or stores */
} twi_variant;

twi_scheme twi_scheme_of(const twi_kernel *kernel);

/* A good choice without measuring. */
twi_variant twi_default_variant(const twi_kernel *kernel, const tnw_device_info *device);

/* Writes the variants worth trying on this kernel, all of which fit the device. */
enum { TWI_MAX_VARIANTS = 256 };
int twi_list_variants(const twi_kernel *kernel, const tnw_device_info *device, twi_variant *out);

bool twi_variant_fits(const twi_variant *variant, const twi_kernel *kernel,
                      const tnw_device_info *device);

/* The fewest pieces that keep a loop in steps of `step` short enough for every driver. */
int64_t twi_fewest_splits(const twi_kernel *kernel, int64_t step);

/* attention.c: the one variant of an attention kernel, or of a join. */
twi_variant twi_attention_variant(const twi_kernel *kernel, const tnw_device_info *device);

/* ---- strategy.c ---- */

typedef enum twi_strategy {
    TWI_STRATEGY_BEST,
    TWI_STRATEGY_NAIVE,
    TWI_STRATEGY_COALESCED,
    TWI_STRATEGY_TILED,
    TWI_STRATEGY_WORKGROUP,
    TWI_STRATEGY_UNROLLED
} twi_strategy;

/* The variants, at most 8, that a strategy allows; none for the best, or if it does not apply. */
int twi_strategy_variants(twi_strategy strategy, const twi_kernel *kernel,
                          const tnw_device_info *device, twi_variant *out);

/* The first of those; false if there is none. */
bool twi_strategy_variant(twi_strategy strategy, const twi_kernel *kernel,
                          const tnw_device_info *device, twi_variant *out);

/* ---- variant_name.c ---- */

void twi_variant_name(const twi_variant *v, char *out, size_t size);

/* ---- Sizes that the rules and the generators share ---- */

/* The vectors in one operand's tile in workgroup memory, with its padding. */
static inline int twi_tile_vectors(int size, int tile_k) { return tile_k * (size / 4 + 1); }

/* The same for a product of blocks: the staged runs, whose memory then holds the threads' sums. */
static inline int twi_staged_vectors(const twi_variant *v, bool int8) {
    return (int)twi_max((int64_t)v->tile_k * (int8 ? 3 : 8), v->threads * v->thread_n / 4);
}

/* The points of a role, counted in vectors of 4 along its fastest dimension. */
int64_t twi_role_quads(const twi_space *space, twi_role role);

#endif
