/* The packing of a block of lines, its masking and its dropout. */
#include "kernels/attention/cpu/cpu.h"

#include <math.h>
#include <string.h>

int64_t twi_causal_offset(const twi_job *job) {
    const twi_kernel *kernel = job->kernel;
    int last = kernel->buffer_count - 1;
    if (twi_has_offset(kernel))
        return ((const int32_t *)job->data[last])[kernel->accesses[last].offset];
    return twi_is_causal(&kernel->attributes) ? 0 : kernel->space.extent[TWI_DIM_KEY];
}

void twi_widen_line(const twi_job *job, float *out, int b, int64_t first, int64_t count) {
    job->simd->data->widen(out, job->data[b], job->kernel->buffers[b].dtype, first, (size_t)count);
}

/* `count` lines of `length` elements: in place if they are f32, else in `room`. */
static const float *read_lines(const twi_job *job, float *room, twi_strided lines, int64_t count,
                               int64_t length, int64_t *pitch) {
    int b = lines.buffer;
    bool in_place = job->kernel->buffers[b].dtype == TNW_F32 && (length > 1 || lines.stride == 1);
    *pitch = in_place ? lines.stride : length;
    if (in_place)
        return (const float *)job->data[b] + lines.first;
    if (lines.stride == length)
        twi_widen_line(job, room, b, lines.first, count * length);
    for (int64_t i = 0; i < count && lines.stride != length; i++)
        twi_widen_line(job, room + i * length, b, lines.first + i * lines.stride, length);
    return room;
}

void twi_pack_lines(const twi_job *job, twi_attention_block *block, const twi_product *product,
                    twi_strided lines) {
    const twi_simd_matmul *loops = job->simd->matmul;
    int64_t count = product->adds ? product->depth : product->cols;
    int64_t length = product->adds ? product->cols : product->depth;
    int64_t starts[TWI_BLOCK_LINES], pitch;
    const float *values = read_lines(job, block->staged, lines, count, length, &pitch);
    for (int64_t i = 0; i < count; i++)
        starts[i] = i * pitch;
    for (int64_t col = 0; col < product->cols; col += loops->panel_cols) {
        int64_t cols = twi_min(loops->panel_cols, product->cols - col);
        float *panel = block->packed + col * product->depth;
        if (cols % loops->lanes)
            memset(panel, 0, (size_t)(loops->panel_cols * product->depth) * sizeof(float));
        if (product->adds)
            job->simd->data->copy(panel, loops->panel_cols,
                                  &(twi_lines){values + col, starts, count, cols});
        else
            job->simd->data->transpose(panel, loops->panel_cols,
                                       &(twi_lines){values, starts + col, cols, length});
    }
}

void twi_mask_scores(const twi_job *job, float *scores, twi_strided mask, int64_t count) {
    float room[TWI_BLOCK_LINES] = {0};
    int64_t pitch;
    const float *values = read_lines(job, room, mask, count, 1, &pitch);
    if (job->kernel->buffers[mask.buffer].dtype != TNW_BOOL) {
        job->simd->ops->op[TWI_OP_ADD][TWI_LANE_F32](scores, scores, values, NULL, (size_t)count);
        return;
    }
    for (int64_t j = 0; j < count; j++) {
        uint32_t truth;
        memcpy(&truth, values + j, sizeof truth);
        scores[j] = truth ? scores[j] : -INFINITY;
    }
}

void twi_hide_scores(float *scores, int64_t begin, int64_t end) {
    for (int64_t j = 0; j < twi_min(begin, TWI_BLOCK_LINES); j++)
        scores[j] = -INFINITY;
    for (int64_t j = twi_max(end, 0); j < TWI_BLOCK_LINES; j++)
        scores[j] = -INFINITY;
}

void twi_dropout_factors(const twi_job *job, float *factors, int64_t head, int64_t query,
                         int64_t key, int dim) {
    const twi_kernel *kernel = job->kernel;
    int b = twi_state_buffer(kernel);
    const uint32_t *state = (const uint32_t *)job->data[b] + kernel->accesses[b].offset;
    uint32_t keys = (uint32_t)kernel->space.extent[TWI_DIM_KEY], down = dim == TWI_DIM_QUERY;
    uint32_t first_row = (uint32_t)(head * kernel->space.extent[TWI_DIM_QUERY] + query);
    uint32_t in[4][TWI_BLOCK_LINES], words[TWI_BLOCK_LINES];
    for (uint32_t i = 0; i < TWI_BLOCK_LINES; i++) {
        uint32_t row = first_row + i * down;
        in[0][i] = state[TWI_SEED_LOW];
        in[1][i] = state[TWI_SEED_HIGH] + state[TWI_DRAWS_HIGH] + (row >> __builtin_clz(keys));
        in[2][i] = row * keys + (uint32_t)key + i * !down;
        in[3][i] = state[TWI_DRAWS_LOW];
    }
    job->simd->data->threefry(words, (const uint32_t *[]){in[0], in[1], in[2], in[3]}, 0,
                              TWI_BLOCK_LINES);
    double p = twi_attention_dropout(&kernel->attributes);
    uint32_t threshold = twi_dropout_threshold(p);
    float factor = (float)twi_dropout_factor(p);
    for (int i = 0; i < TWI_BLOCK_LINES; i++)
        factors[i] = words[i] > threshold ? factor : 0;
}
