/* The reduce family: a program with one or more reductions over the inner dimensions. With several,
 * as in softmax, each is a stage that may use the results of those before it. */
#include "plan/family.h"

extern const struct twi_gpu_family twi_reduce_gpu;
extern const struct twi_cpu_family twi_reduce_cpu;

const twi_family twi_reduce_family = {
    .name = "reduce", .noun = "a reduction", .gpu = &twi_reduce_gpu, .cpu = &twi_reduce_cpu};
