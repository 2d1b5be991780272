/* What attention and its gradient share on the CPU. A task has some lines of its own, such as
 * queries, and takes the others a block at a time. */
#ifndef TWI_KERNELS_ATTENTION_CPU_CPU_H
#define TWI_KERNELS_ATTENTION_CPU_CPU_H

#include "kernels/attention/attention.h"
#include "kernels/matmul/cpu/cpu.h"

enum { TWI_OWN_LINES = 16 * TWI_PANEL_ROWS, TWI_BLOCK_LINES = 64 };

/* Lines of a buffer, which start `stride` elements apart. */
typedef struct twi_strided {
    int buffer;
    int64_t first, stride;
} twi_strided;

/* Room for a block of lines: as f32, and as a product's panels. */
typedef struct twi_attention_block {
    float staged[TWI_BLOCK_LINES * TWI_ATTENTION_DEPTH];
    float packed[TWI_BLOCK_LINES * TWI_ATTENTION_DEPTH];
} twi_attention_block;

/* The first element of buffer b for a query head, which counts through the batch. */
static inline int64_t twi_head_start(const twi_kernel *kernel, int b, int64_t head) {
    const twi_access *access = &kernel->accesses[b];
    return access->offset + twi_offset_at(&kernel->space, access, (1u << TWI_DIM_QUERY) - 1, head);
}

/* Those along a dimension from `line` on, where line 0 is at element `start`. */
static inline twi_strided twi_lines_from(const twi_job *job, int b, int64_t start, int dim,
                                         int64_t line) {
    int64_t stride = job->kernel->accesses[b].stride[dim];
    return (twi_strided){b, start + line * stride, stride};
}

/* Query i sees the keys up to i plus this. */
int64_t twi_causal_offset(const twi_job *job);

void twi_widen_line(const twi_job *job, float *out, int b, int64_t first, int64_t count);

/* Makes the product's B in `block->packed`. If it adds, the lines become B's rows; else its
 * columns. */
void twi_pack_lines(const twi_job *job, twi_attention_block *block, const twi_product *product,
                    twi_strided lines);

/* Each line of the mask is one element. */
void twi_mask_scores(const twi_job *job, float *scores, twi_strided mask, int64_t count);

/* Of a block's scores, makes -infinity of all but those from `begin` to below `end`. */
void twi_hide_scores(float *scores, int64_t begin, int64_t end);

/* What dropout multiplies a block's weights by. They run along `dim`, the queries or the keys, from
 * that query and key of the head on. */
void twi_dropout_factors(const twi_job *job, float *factors, int64_t head, int64_t query,
                         int64_t key, int dim);

#endif
