/* Running kernels whose tensors are larger than one binding. See docs/internals/methods.md.
 *
 * Until a kernel becomes a step, its accesses count from the starts of their slots. Functions that
 * give a kernel give NULL when out of memory, and those that take one to run accept that. */
#ifndef TWI_PLAN_OVERSIZE_OVERSIZE_H
#define TWI_PLAN_OVERSIZE_OVERSIZE_H

#include "plan/plan.h"

/* ---- window.c: the part of a slot that an access reaches ---- */

typedef struct twi_span {
    int64_t first, count; /* in elements */
} twi_span;

/* What the access reaches while its index is 0; and how much further the index can take it. */
twi_span twi_box_span(const twi_space *space, const twi_access *access);
int64_t twi_index_reach(const twi_access *access);

/* The bytes of a binding; and so many elements as fit one wherever they start. */
int64_t twi_binding_limit(const twi_plan *plan);
int64_t twi_window_elements(const twi_plan *plan, tnw_dtype dtype);

bool twi_binds_whole_slots(const twi_plan *plan, const twi_kernel *kernel);
bool twi_access_fits(const twi_plan *plan, const twi_kernel *kernel, int access, int buffer);

/* Appends a kernel whose accesses all fit, bound to the windows that they reach. */
tnw_status twi_add_windowed_step(twi_plan *plan, twi_kernel *kernel, twi_error *error);

/* ---- rewrite.c: kernels made from kernels ---- */

/* The draft in normal form, bound to whole slots. */
twi_kernel *twi_bound_kernel(twi_plan *plan, twi_draft *draft);

/* Numbers the points of the dimensions in `mask`, row-major. */
twi_access twi_packed_access(const twi_space *space, unsigned mask);

int twi_draft_op(twi_draft *draft, twi_op op, tnw_dtype dtype, int a, int b);

/* A load of what the output holds where the draft stores. */
int twi_draft_load_output(twi_draft *draft);
int twi_output_loads(const twi_kernel *kernel);

/* An element of a slot. */
typedef struct twi_place {
    uint32_t slot;
    int64_t element;
} twi_place;

tnw_status twi_add_copy(twi_plan *plan, tnw_dtype dtype, twi_place to, twi_place from,
                        int64_t count, twi_error *error);

/* Runs the kernel as two: one stores the value of `instr`, and the rest loads it. No anchor may
 * come before `instr`. */
tnw_status twi_add_hoisted(twi_plan *plan, const twi_kernel *kernel, int instr, twi_error *error);

/* ---- cut.c: cutting a kernel's box ---- */

bool twi_kernel_fits(const twi_plan *plan, const twi_kernel *kernel);

/* Runs a kernel that does not fit as smaller ones. */
tnw_status twi_add_cut_steps(twi_plan *plan, const twi_kernel *kernel, twi_error *error);

/* Runs the kernel in two halves, cut where that narrows `access` most. */
tnw_status twi_add_halves(twi_plan *plan, const twi_kernel *kernel, int access, twi_error *error);

/* ---- indexed.c: cutting the range of an index ---- */

/* Whether the access cannot be made to fit by cutting the box. */
bool twi_index_is_too_wide(const twi_plan *plan, const twi_kernel *kernel, int access, int buffer);

tnw_status twi_add_wide_gather(twi_plan *plan, const twi_kernel *kernel, int load,
                               twi_error *error);
tnw_status twi_add_wide_scatter(twi_plan *plan, const twi_kernel *kernel, twi_error *error);

#endif
