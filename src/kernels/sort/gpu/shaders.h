/* The shaders of the families that order rows. */
#ifndef TWI_KERNELS_SORT_GPU_SHADERS_H
#define TWI_KERNELS_SORT_GPU_SHADERS_H

#include "kernels/sort/sort.h"
#include "wgsl/family.h"

void twi_sort_specify(twi_spec *spec, const twi_kernel *kernel);
void twi_sort_write(twi_writer *w);

twi_grid twi_sort_grid(const twi_kernel *kernel, const twi_variant *v, const twi_spec *spec);
twi_grid twi_merge_grid(const twi_kernel *kernel, const twi_variant *v, const twi_spec *spec);
twi_grid twi_radix_grid(const twi_kernel *kernel, const twi_variant *v, const twi_spec *spec);
twi_grid twi_topk_grid(const twi_kernel *kernel, const twi_variant *v, const twi_spec *spec);

#endif
