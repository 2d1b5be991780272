/* The map family: a program of loads and elementwise ops, with one result for each point. */
#include "plan/family.h"

extern const struct twi_gpu_family twi_map_gpu;
extern const struct twi_cpu_family twi_map_cpu;

const twi_family twi_map_family = {
    .name = "map", .noun = "an elementwise op", .gpu = &twi_map_gpu, .cpu = &twi_map_cpu};
