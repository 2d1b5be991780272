/* The parts of a shape class: the name that kernels share if one tuning result serves them all. A
 * class ignores what follows a reduction or a product, so that a split kernel's first pass has the
 * class of the whole. */
#ifndef TWI_WGSL_CLASS_H
#define TWI_WGSL_CLASS_H

#include "base/error.h"
#include "plan/kernel.h"

/* Text in a caller's buffer, which is cut where that ends. */
typedef struct twi_label {
    char *chars;
    size_t size, length;
} twi_label;

void twi_label_add(twi_label *to, const char *format, ...) TWI_PRINTF(2, 3);

/* Up to the next of 1, 2, 3, 4, 6, 8, 12, ... */
long long twi_class_size(int64_t size);

static inline long long twi_class_of_role(const twi_kernel *kernel, twi_role role) {
    return twi_class_size(twi_role_size(&kernel->space, role));
}

/* The dtype, the role along which memory runs, and whether it comes in aligned vectors. */
void twi_label_layout(twi_label *to, const twi_space *space, tnw_dtype dtype,
                      const twi_access *access);

/* The layout of the main load that instruction `root` is made from. */
void twi_label_main_load(twi_label *to, const twi_kernel *kernel, int root);

/* The number of loads and ops that it is made from. */
void twi_label_length(twi_label *to, const twi_kernel *kernel, int root);

#endif
