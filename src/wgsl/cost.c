#include "wgsl/cost.h"

#include <math.h>

/* For one value, as if no cache helped, and ops were halfway between a sum and a sine. */
static double instr_seconds(const twi_instr *instr) {
    return instr->kind == TWI_INSTR_LOAD     ? 4 / TWI_REFERENCE_BYTES_PER_SECOND
           : instr->kind == TWI_INSTR_OP     ? 32 / TWI_REFERENCE_FLOPS
           : instr->kind == TWI_INSTR_RANDOM ? 200 / TWI_REFERENCE_FLOPS
                                             : 0;
}

double twi_program_seconds(const twi_kernel *kernel, bool shares_terms) {
    unsigned inner = twi_role_mask(&kernel->space, TWI_ROLE_INNER);
    double each_result = 0, each_term = 0;
    for (int i = 0; i < kernel->instr_count; i++)
        *(kernel->instrs[i].dims & inner ? &each_term : &each_result) +=
            instr_seconds(&kernel->instrs[i]);
    double terms = shares_terms ? 0 : (double)twi_volume(&kernel->space, inner);
    return (double)twi_result_count(&kernel->space) * (each_result + each_term * terms);
}

double twi_ideal_seconds(const twi_kernel *kernel) {
    twi_work work = twi_kernel_work(kernel);
    return work.flops / TWI_REFERENCE_FLOPS + work.bytes / TWI_REFERENCE_BYTES_PER_SECOND;
}

twi_cost twi_cost_up_to(const twi_kernel *kernel, twi_load load, double most) {
    twi_cost cost = {twi_ideal_seconds(kernel)};
    cost.most[load] = fmax(cost.guess, most);
    cost.least[load] = fmax(cost.guess, most / 4);
    return cost;
}
