/* What the matmul family's GPU files share. The shaders are in wgsl/. */
#ifndef TWI_KERNELS_MATMUL_GPU_GPU_H
#define TWI_KERNELS_MATMUL_GPU_GPU_H

#include "kernels/matmul/matmul.h"
#include "wgsl/family.h"

enum {
    TWI_MATMUL_TILES,  /* through workgroup memory */
    TWI_MATMUL_BLOCKS, /* vectors times block-quantised weights */
    TWI_MATMUL_DIRECT  /* without tiles, only ever by a forced strategy */
};

/* Of twi_spec.own. The first two have an entry for each side. */
enum {
    TWI_ALONG_K = 0,     /* the operand's memory runs along k */
    TWI_K_VECTORS = 2,   /* and it is read in vectors along k, rather than across its lines */
    TWI_WHOLE_STEPS = 4, /* no step reaches past the end of k */
    TWI_INT8_ACTIVATIONS
};

/* The vectors in one operand's tile in workgroup memory, with its padding. */
static inline int twi_tile_vectors(int size, int tile_k) { return tile_k * (size / 4 + 1); }

/* The same for a product of blocks: the staged runs, whose memory then holds the threads' sums. */
static inline int twi_staged_vectors(const twi_variant *v, bool int8) {
    return (int)twi_max((int64_t)v->tile_k * (int8 ? 3 : 8), v->threads * v->thread_n / 4);
}

/* ---- variants.c ---- */

twi_variant twi_matmul_default_variant(const twi_kernel *kernel, const tnw_device_info *device);
void twi_matmul_offer_variants(twi_candidates *list);
void twi_matmul_offer_strategy(twi_candidates *list, twi_strategy strategy);
int64_t twi_matmul_workgroup_bytes(const twi_variant *v, const twi_kernel *kernel);

/* ---- operands.c ---- */

/* Decides how each load of an operand is read. */
void twi_specify_operand(twi_spec *spec, const twi_kernel *kernel, int side);

/* Gives the writer the holes of operands.wgsl. */
void twi_define_operand_holes(twi_writer *w);

#endif
