/* Problems for attention's tests, and their answers by the definition in float64. */
#ifndef TESTS_ATTENTION_PROBLEM_H
#define TESTS_ATTENTION_PROBLEM_H

#include "support.h"

#include "wgsl/variant.h"

enum { NO_MASK = -1 };
typedef enum causality { ALL_KEYS, CAUSAL, OFFSET } causality;

typedef struct problem {
    int64_t batch, heads, key_heads, queries, keys, depth, value_depth;
    tnw_dtype dtype; /* of the keys and the values */
    int mask_dtype;
    causality causal;
    int64_t offset;
    bool narrow_queries; /* they have that dtype too, and not f32 */
    bool steep;          /* see steep_mask */
    int64_t window;
    double dropout;
    const double *query, *key, *value;
    const double *mask;    /* [batch, 1, queries, keys], as a float mask */
    const double *factors; /* [batch, heads, queries, keys], as tnw_dropout gives them */
} problem;

typedef struct operands {
    tnw_tensor *query, *key, *value, *mask;
} operands;

/* Multiples of 1/64 from -2 to 2, which every float dtype holds. */
double *random_values(int64_t count);

/* With such values. The keys and the values that no query sees are NaN. */
problem filled(problem p);

int64_t result_count(const problem *p);
double *reference(const problem *p);
/* By the queries, the keys and the values. */
void reference_gradients(const problem *p, const double *cotangent, double *grads[3]);

operands uploaded(tnw_context *ctx, const problem *p);
tnw_tensor *attend(const problem *p, operands x);

tnw_context *half_context(void);

typedef struct sweep {
    const tnw_device_info *device;
    twi_family_id family;
    int next, count;
    twi_variant chosen;
} sweep;

/* For twi_gpu.choose: gives the family's kernels their variant number `next`. */
void choose_next(void *user, const twi_kernel *kernel, twi_variant *variant);

/* The same, for the variant that only large problems take by default. It sets a bit for each family
 * that has it. */
void choose_resident(void *chosen, const twi_kernel *kernel, twi_variant *variant);

#endif
