/* A kernel and its variant, parted into what shapes the text and what is passed at run time.
 *
 * The generator sees only the spec, which holds no stride, no constant, and no size but a
 * small window's. So equal specs give
 * equal text, and a loop over changing sizes compiles nothing new. */
#ifndef TWI_WGSL_SPEC_H
#define TWI_WGSL_SPEC_H

#include "base/text.h"
#include "wgsl/variant.h"

/* A thread works on 4 neighbours along the lane dimension. How an access reaches them: */
typedef enum twi_reach {
    TWI_REACH_SHARED, /* they are one element */
    TWI_REACH_VECTOR, /* as one aligned vector */
    TWI_REACH_EACH    /* one by one */
} twi_reach;

typedef struct twi_access_spec {
    uint16_t dims;      /* those with a stride */
    uint16_t unit_dims; /* those whose stride is 1 */
    int16_t index;
    uint8_t reach;
    bool is_bound;
} twi_access_spec;

/* The ways in which a buffer is read, as flags. */
enum {
    TWI_READ = 1,
    TWI_READ_VECTORS = 2,
    TWI_READ_MASKED = 4,
    TWI_READ_AS_STORED = 8, /* only by the family's own code, 16 bytes at a time */
    TWI_READ_WORDS = 16     /* single halves, each with the rest of its word */
};

typedef struct twi_spec {
    twi_variant variant; /* less the fields that are run-time values */
    uint8_t family;
    uint8_t dim_count, access_count, buffer_count, instr_count;
    /* A thread's 4 lanes lie along `lane_dim`, `lane_gap` apart. If `lane_first` is before that,
     * the dimensions from there on count as one. */
    uint8_t lane_dim, lane_first, lane_gap;
    uint8_t fixed_extent[TWI_MAX_DIMS]; /* of a window's dimensions, which the text holds; else 0 */
    bool adds, keeps_largest;
    /* Of the device, where the kernel has a use for them; see tnw_device_info. */
    bool has_f16, converts_halves;
    uint8_t matrix_dialect, matrix_m, matrix_n, matrix_k;
    bool has_spare_subgroups; /* it may make more of the threads than `variant.subgroups` */
    int16_t own[10];          /* the family names the indices */
    uint8_t role[TWI_MAX_DIMS];
    uint8_t buffer_dtype[TWI_MAX_BUFFERS], buffer_reads[TWI_MAX_BUFFERS];
    twi_access_spec accesses[TWI_MAX_ACCESSES];
    twi_instr instrs[TWI_MAX_INSTRS]; /* last, so that the key can leave out the unused ones */
} twi_spec;

bool twi_touches_f16(const twi_kernel *kernel);

void twi_spec_init(twi_spec *spec, const twi_kernel *kernel, const twi_variant *variant,
                   const tnw_device_info *device);

/* For a family's `specify`: sets the lane dimension and gap, and every access's reach. */
void twi_spec_lanes(twi_spec *spec, const twi_kernel *kernel, int lane_dim, int lane_gap);

/* 1; or for a long run that cannot move as aligned vectors, 32. Neighbouring threads then take
 * neighbouring elements, so that each of their loads and stores uses whole memory transactions. */
int twi_lane_gap(const twi_kernel *kernel, int dim);

/* Writes the extents of the inner dimensions from `first` on into the text, if they are small. */
void twi_spec_fix_window(twi_spec *spec, const twi_kernel *kernel, int first);

/* How the access of a load or a bound reaches 4 neighbours along a dimension. */
twi_reach twi_reach_along(const twi_kernel *kernel, const twi_instr *instr, int dim);

/* The leading bytes that identify the spec. */
size_t twi_spec_size(const twi_spec *spec);

/* The head of the uniform buffer; emit/prelude.wgsl declares the same. */
typedef struct twi_grid {
    /* The launcher sets these for each dispatch. twi_pack_params leaves the total in `end_group`.
     */
    uint32_t first_group, end_group, groups_x;
    uint32_t zero;         /* a 0 that compilers cannot see through */
    uint32_t split_stride; /* the kernel's */

    /* The family sets the rest, or those that it needs. */
    uint32_t groups_per_piece;
    uint32_t results;     /* threads, rows or columns to cover; a matmul's batches */
    uint32_t inner, span; /* the inner steps in all, and in one piece */
    uint32_t lanes;
    uint32_t rows, cols;
    uint32_t own[4];
} twi_grid;

/* The inner steps of each piece of a split kernel, in whole rounds of `step`. */
static inline uint32_t twi_piece_span(const twi_kernel *kernel, int64_t steps, int64_t step) {
    return (uint32_t)twi_round_up(twi_ceil_div(steps, kernel->splits), step);
}

enum {
    TWI_MAX_PARAMS = sizeof(twi_grid) / 4 + TWI_MAX_DIMS + TWI_MAX_ACCESSES * (TWI_MAX_DIMS + 3) +
    TWI_MAX_INSTRS
};

/* Writes the uniform buffer's words and gives their count, a multiple of 4. */
size_t twi_pack_params(const twi_spec *spec, const twi_kernel *kernel, const twi_variant *variant,
                       uint32_t *words);

/* Declares the words behind the grid, as members of a WGSL struct. */
void twi_declare_params(const twi_spec *spec, twi_text *out);

/* Appends the whole shader. Binding 0 is the uniform, and binding 1 + b is the kernel's buffer b.
 */
tnw_status twi_generate(const twi_spec *spec, twi_text *out, twi_error *error);

/* The first and the last dimension of a role; the first is the greater if it has none. */
int twi_spec_first(const twi_spec *spec, twi_role role);
int twi_spec_last(const twi_spec *spec, twi_role role);

/* The first REDUCE or MATMUL instruction. */
int twi_spec_anchor(const twi_spec *spec);

#endif
