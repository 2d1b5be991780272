/* How long a generated kernel takes on the reference GPU. */
#include "gpu/timing/pace.h"
#include "plan/attention.h"

#include <math.h>

static const double FLOPS_PER_SECOND = 40e12, BYTES_PER_SECOND = 3e12;

/* For one value, as if no cache helped, and ops were halfway between a sum and a sine. */
static double instr_seconds(const twi_instr *instr) {
    return instr->kind == TWI_INSTR_LOAD     ? 4 / BYTES_PER_SECOND
           : instr->kind == TWI_INSTR_OP     ? 32 / FLOPS_PER_SECOND
           : instr->kind == TWI_INSTR_RANDOM ? 200 / FLOPS_PER_SECOND
                                             : 0;
}

/* Each thread works out its values for itself, but for the operands that a workgroup shares. */
static double program_seconds(const twi_kernel *kernel, bool shares_operands) {
    unsigned inner = twi_role_mask(&kernel->space, TWI_ROLE_INNER);
    double each_result = 0, each_term = 0;
    for (int i = 0; i < kernel->instr_count; i++)
        *(kernel->instrs[i].dims & inner ? &each_term : &each_result) +=
            instr_seconds(&kernel->instrs[i]);
    double terms = shares_operands ? 0 : (double)twi_volume(&kernel->space, inner);
    return (double)twi_result_count(&kernel->space) * (each_result + each_term * terms);
}

static twi_cost cost_of(twi_load load, double guess, double least, double most) {
    twi_cost cost = {guess};
    cost.least[load] = least;
    cost.most[load] = most;
    return cost;
}

/* A score's weight costs as much as 64 more of depth. The rows of a causal kernel differ, up to
 * twice their mean. Its guess counts all keys, of which a small offset leaves as many as there are
 * queries. */
static twi_cost attention_cost(const twi_kernel *kernel, twi_work work, double guess) {
    const int64_t *n = kernel->space.extent;
    double weights = work.flops * 64 / (double)(n[TWI_DIM_DEPTH] + n[TWI_DIM_VALUE_DEPTH]);
    double mean = guess + weights / FLOPS_PER_SECOND;
    double seen = twi_has_offset(kernel) ? (double)n[TWI_DIM_QUERY] / (double)n[TWI_DIM_KEY] : 1;
    bool has_few_rows = twi_attention_rows(&kernel->space) <= 16; /* as in decoding */
    return cost_of(has_few_rows ? TWI_LOAD_STREAMING : TWI_LOAD_TILED, guess, mean * fmin(seen, 1),
                   kernel->causal ? 2 * mean : mean);
}

static double most_seconds(const twi_kernel *kernel, const twi_variant *v, const twi_grid *grid,
                           double guess) {
    switch (v->scheme) {
    case TWI_SCHEME_TILES: /* A tile costs the same however empty. */
        return 2.0 * grid->end_group * v->tile_m * v->tile_n * grid->span / FLOPS_PER_SECOND +
               program_seconds(kernel, true);
    case TWI_SCHEME_BLOCKS: /* Each row reads the weights again. */
        return guess * grid->rows + program_seconds(kernel, true);
    case TWI_SCHEME_MERGE: /* Each pair searches the other run. */
        return 16 * guess;
    default:
        return program_seconds(kernel, false);
    }
}

twi_cost twi_kernel_cost(const twi_kernel *kernel, const twi_variant *variant,
                         const twi_grid *grid) {
    twi_work work = twi_kernel_work(kernel);
    double guess = work.flops / FLOPS_PER_SECOND + work.bytes / BYTES_PER_SECOND;
    if (kernel->family == TWI_FAMILY_ATTENTION)
        return attention_cost(kernel, work, guess);
    double most = fmax(guess, most_seconds(kernel, variant, grid, guess));
    twi_load load = variant->scheme == TWI_SCHEME_TILES ? TWI_LOAD_TILED : TWI_LOAD_STREAMING;
    return cost_of(load, guess, fmax(guess, most / 4), most);
}
