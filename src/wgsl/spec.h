/* A kernel and its variant, parted into what shapes the text and what is passed at run time.
 *
 * The generator sees only the spec, which holds no size, stride or constant. So equal specs give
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
    bool along_k; /* a matmul operand whose memory, and vectors if any, run along k */
} twi_access_spec;

typedef struct twi_spec {
    twi_variant variant; /* less the fields that are run-time values */
    uint8_t dim_count, access_count, buffer_count, instr_count;
    uint8_t lane_dim;
    int8_t cross_dim; /* map: an input runs along this dimension instead; or -1 */
    bool adds, keeps_largest;
    bool int8_activations;
    bool whole_steps; /* tiles: no step reaches past the end of k */
    uint8_t role[TWI_MAX_DIMS];
    uint8_t buffer_dtype[TWI_MAX_BUFFERS];
    twi_access_spec accesses[TWI_MAX_ACCESSES];
    twi_instr instrs[TWI_MAX_INSTRS]; /* last, so that the key can leave out the unused ones */
} twi_spec;

void twi_spec_init(twi_spec *spec, const twi_kernel *kernel, const twi_variant *variant);

/* The leading bytes that identify the spec. */
size_t twi_spec_size(const twi_spec *spec);

/* The head of the uniform buffer. The launcher sets the first three for each dispatch. */
typedef struct twi_grid {
    uint32_t first_group, end_group, groups_x;
    uint32_t zero;        /* a 0 that compilers cannot see through */
    uint32_t results;     /* threads, rows or columns to cover; a matmul's batches */
    uint32_t inner, span; /* the inner steps in all, and in one piece */
    uint32_t split_stride;
    uint32_t lanes;
    uint32_t groups_per_piece;
    uint32_t rows, cols; /* of a matmul; the columns' fastest dimension padded to 4 */
} twi_grid;

enum {
    TWI_MAX_PARAMS = sizeof(twi_grid) / 4 + TWI_MAX_DIMS + TWI_MAX_ACCESSES * (TWI_MAX_DIMS + 3) +
    TWI_MAX_INSTRS
};

/* Writes the uniform buffer's words and gives their count, a multiple of 4. */
size_t twi_pack_params(const twi_spec *spec, const twi_kernel *kernel, const twi_variant *variant,
                       uint32_t *words);

/* Declares the same words in WGSL, as the uniform `P`. */
void twi_declare_params(const twi_spec *spec, twi_text *out);

/* The whole shader. Binding 0 is the uniform, and binding 1 + b is the kernel's buffer b. */
void twi_generate(const twi_spec *spec, twi_text *out);

/* The first and the last dimension of a role; the first is the greater if it has none. */
int twi_spec_first(const twi_spec *spec, twi_role role);
int twi_spec_last(const twi_spec *spec, twi_role role);
int twi_spec_anchor(const twi_spec *spec);

#endif
