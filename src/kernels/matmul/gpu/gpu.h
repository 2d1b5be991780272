/* What the matmul family's GPU files share. The shaders are in wgsl/. */
#ifndef TWI_KERNELS_MATMUL_GPU_GPU_H
#define TWI_KERNELS_MATMUL_GPU_GPU_H

#include "kernels/matmul/matmul.h"
#include "wgsl/family.h"

enum {
    TWI_MATMUL_TILES,  /* through workgroup memory */
    TWI_MATMUL_BLOCKS, /* vectors times block-quantised weights */
    TWI_MATMUL_DIRECT, /* without tiles, only ever by a forced strategy */
    TWI_MATMUL_UNITS,  /* tiles, multiplied on matrix units */
    TWI_MATMUL_STREAM  /* a few rows times a large matrix of floats */
};

static inline bool twi_is_tiled(const twi_variant *v) {
    return v->scheme == TWI_MATMUL_TILES || v->scheme == TWI_MATMUL_UNITS;
}

/* Whether it takes k in steps of tile_k, and fetches ahead of their use. */
static inline bool twi_takes_steps(const twi_variant *v) {
    return twi_is_tiled(v) || v->scheme == TWI_MATMUL_STREAM;
}

/* Of twi_spec.own. The first two have an entry for each side. */
enum {
    TWI_ALONG_K = 0,     /* the operand's memory runs along k */
    TWI_K_VECTORS = 2,   /* and it is read in vectors along k, rather than across its lines */
    TWI_WHOLE_STEPS = 4, /* no step reaches past the end of k */
    TWI_WHOLE_QUADS,     /* each quad is 4 neighbours in the fastest column dimension */
    TWI_INT8_ACTIVATIONS,
    TWI_WHOLE_LINES /* for each side, a TWI_LINES */
};

/* How an operand that is one load lies along k. */
enum { TWI_LINES_STRIDED, TWI_LINES_DENSE, TWI_LINES_IN_RUNS };

/* The vectors in one operand's tile in workgroup memory, with its padding. */
static inline int twi_tile_vectors(int size, int tile_k) { return tile_k * (size / 4 + 1); }

/* The same for a product of blocks: the staged runs, whose memory then holds the threads' sums. */
static inline int twi_staged_vectors(const twi_variant *v, bool int8) {
    return (int)twi_max((int64_t)v->tile_k * (int8 ? 3 : 8),
                        v->threads * v->thread_n / 4 + v->threads);
}

/* ---- columns.c. A quad's columns lie `gap` apart, which for tiles is the variant's `lanes`. ----
 */

static inline int twi_variant_gap(const twi_variant *v) {
    return v->scheme == TWI_MATMUL_TILES && v->lanes ? v->lanes : 1;
}

/* 32 if the second operand loads its columns one by one with no mask, and has room for that; see
 * twi_lane_gap.
 */
int twi_column_gap(const twi_kernel *kernel);

/* The kernel as its epilogue sees it, with the column dimensions from `first_merged` on as one. */
twi_kernel twi_with_merged_columns(const twi_kernel *kernel, int gap, int *first_merged);
int64_t twi_padded_columns(const twi_kernel *kernel, int gap);

/* ---- variants.c ---- */

twi_variant twi_matmul_default_variant(const twi_kernel *kernel, const tnw_device_info *device);
void twi_matmul_offer_variants(twi_candidates *list);
void twi_matmul_offer_strategy(twi_candidates *list, twi_strategy strategy);
int64_t twi_matmul_workgroup_bytes(const twi_variant *v, const twi_kernel *kernel);

/* The fewest pieces that keep a loop in steps of `step` short enough for every driver. */
int64_t twi_fewest_splits(const twi_kernel *kernel, int64_t step);

/* 1, 2, 3, 4, 6, 8, 12, ...: fine enough to come close to filling a device's last round. */
static inline int64_t twi_more_splits(int64_t splits) {
    return splits + twi_max(twi_next_power_of_two(splits + 1) / 4, 1);
}

/* Such a tile cannot win, and is the slowest to compile. */
bool twi_is_mostly_empty(int tile_m, int tile_n, const twi_space *space);

/* ---- tiles.c ---- */

twi_variant twi_default_tile_variant(const twi_kernel *kernel, const tnw_device_info *device);
void twi_offer_tile_variants(twi_candidates *list);

/* For the strategies: small shares, and no transposing loads. */
twi_variant twi_plain_tiles(const twi_kernel *kernel, int tile_m, int tile_n, int unroll);

/* ---- stream.c ---- */

/* Whether it has so few rows that tiles would be mostly empty, and a matrix worth streaming. */
bool twi_is_skinny(const twi_kernel *kernel);
twi_variant twi_default_stream_variant(const twi_kernel *kernel, const tnw_device_info *device);
void twi_offer_stream_variants(twi_candidates *list);

/* ---- units.c ---- */

/* Whether its operands are f16, or may be rounded to that. */
bool twi_may_use_units(const twi_kernel *kernel);

/* False if no variant fits the device. */
bool twi_smallest_unit_variant(const twi_kernel *kernel, const tnw_device_info *device,
                               twi_variant *v);
twi_variant twi_cheapest_unit_variant(const twi_kernel *kernel, const tnw_device_info *device);
void twi_offer_unit_variants(twi_candidates *list);
int64_t twi_unit_workgroup_bytes(const twi_variant *v, const twi_kernel *kernel);

/* In vectors of 4 halves: from one row of a slab to the next, and a whole slab. Its rows are its
 * lines, or else its places along k. */
static inline int twi_unit_slab_pitch(const twi_variant *v, int side, bool by_lines) {
    return (by_lines ? v->tile_k : side ? v->tile_n : v->tile_m) / 4 + 2;
}

static inline int twi_unit_slab_vectors(const twi_variant *v, int side, bool by_lines) {
    return twi_unit_slab_pitch(v, side, by_lines) * (!by_lines ? v->tile_k
                                                     : side    ? v->tile_n
                                                               : v->tile_m);
}

/* ---- operands.c ---- */

/* The operand's load, if it is nothing more, or that as f32; else NULL. */
const twi_instr *twi_lone_load(const twi_instr *instrs, int operand);

/* Whether the strides of the operand's main load allow vectors. */
bool twi_is_aligned(const twi_kernel *kernel, int side);

/* On matrix units: whether the operand is read in vectors; whether along k; and whether in whole
 * runs. */
bool twi_is_in_vectors(const twi_kernel *kernel, int side);
bool twi_unit_slab_is_by_lines(const twi_kernel *kernel, int side);
bool twi_is_in_runs(const twi_kernel *kernel, int side);

/* Whether an operand is f16 that can move 8 halves at a time, in a buffer that nothing else reads.
 */
bool twi_is_in_octets(const twi_kernel *kernel, int side, int64_t tile_k);

/* The instruction that sums along a block GEMV's vector, or -1. */
int twi_vector_sum(const twi_spec *spec);

/* Decides how each load of an operand is read. */
void twi_specify_operand(twi_spec *spec, const twi_kernel *kernel, int side);

/* Whether a load's vector of halves stays in its two words until it is used. Unpacking it at once
 * would wait for the load, and take twice the registers. */
bool twi_stays_packed(const twi_spec *spec, int load);

/* Declares a load's value from what was fetched for it. */
void twi_declare_fetched(twi_writer *w, int load, const char *raw);

/* Gives the writer the holes of operands.wgsl. */
void twi_define_operand_holes(twi_writer *w);

/* ---- epilogue.c ---- */

void twi_define_epilogue_holes(twi_writer *w);

#endif
