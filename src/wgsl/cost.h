/* How long a kernel takes on a reference GPU. gpu/timing/pace.h cuts dispatches by that. */
#ifndef TWI_WGSL_COST_H
#define TWI_WGSL_COST_H

#include "plan/kernel.h"

#define TWI_REFERENCE_FLOPS 40e12
#define TWI_REFERENCE_BYTES_PER_SECOND 3e12

/* Devices differ from the reference by other factors in tiled products than in the rest. */
typedef enum twi_load { TWI_LOAD_STREAMING, TWI_LOAD_TILED, TWI_LOADS } twi_load;

/* In seconds on the reference GPU. `most` decides the cuts, and `least` is what the device gets
 * credit for, so that a doubt about some work never lengthens a dispatch. */
typedef struct twi_cost {
    double guess, least[TWI_LOADS], most[TWI_LOADS];
    bool front_loaded; /* later workgroups may take far less than their share */
} twi_cost;

/* If the kernel ran at the device's full speed. */
double twi_ideal_seconds(const twi_kernel *kernel);

/* If each thread worked out all its values for itself, but for the terms of its sums if a workgroup
 * `shares_terms`. */
double twi_program_seconds(const twi_kernel *kernel, bool shares_terms);

/* The cost of a kernel that takes between its ideal time and `most`. */
twi_cost twi_cost_up_to(const twi_kernel *kernel, twi_load load, double most);

#endif
