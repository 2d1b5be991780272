#include "attention_problem.h"

#include "kernels/attention/gpu/gpu.h"

#include <float.h>
#include <math.h>

double *random_values(int64_t count) {
    double *values = random_ints(count, -128, 128);
    for (int64_t i = 0; i < count; i++)
        values[i] /= 64;
    return values;
}

static int64_t keys_seen(const problem *p, int64_t query) {
    int64_t seen = p->causal ? query + p->offset + 1 : p->keys;
    return seen < 0 ? 0 : seen > p->keys ? p->keys : seen;
}

/* The rows that no query sees are NaN. */
static double *random_cache(const problem *p, int64_t depth) {
    int64_t count = p->batch * p->key_heads * p->keys * depth;
    double *values = random_values(count);
    for (int64_t i = 0; i < count; i++)
        if (i / depth % p->keys >= keys_seen(p, p->queries - 1))
            values[i] = NAN;
    return values;
}

/* The second query sees no key. */
static double *random_mask(const problem *p) {
    int64_t count = p->batch * p->queries * p->keys;
    double *mask = random_values(count);
    for (int64_t i = 0; i < count; i++)
        mask[i] = mask[i] < -1 || i / p->keys == 1 ? -INFINITY
                  : p->mask_dtype == TNW_BOOL      ? 0
                                                   : mask[i];
    return mask;
}

/* Along the keys, rows rise or fall by far more than f16's range of weights. Some start with the
 * lowest float, and some hold nothing else. */
static double *steep_mask(const problem *p) {
    double *mask = random_mask(p);
    for (int64_t i = 0; i < p->batch * p->queries * p->keys; i++) {
        int64_t row = i / p->keys, key = i % p->keys;
        bool is_lowest = row % 7 == 3 || (row % 7 == 5 && key < p->keys / 2);
        mask[i] = is_lowest ? -FLT_MAX : mask[i] + (double)((row % 5 - 2) * key) / 8;
    }
    return mask;
}

/* Each word of its state counts. */
static tnw_variable *new_generator(tnw_context *ctx) {
    return tnw_variable_new(upload_vector(ctx, TNW_U32, VALUES(11, 22, 33, 44)));
}

static const double *dropout_factors(const problem *p) {
    tnw_variable *generator = new_generator(test_context());
    tnw_tensor *ones =
        tnw_ones(test_context(), TNW_F32, TNW_SHAPE(p->batch, p->heads, p->queries, p->keys));
    const double *factors = DOWNLOAD(tnw_dropout(generator, ones, p->dropout));
    tnw_variable_release(generator);
    return factors;
}

static double factor_of(const problem *p, int64_t row, int64_t key) {
    return p->factors ? p->factors[row * p->keys + key] : 1;
}

problem filled(problem p) {
    p.factors = p.dropout > 0 ? dropout_factors(&p) : NULL;
    p.query = random_values(p.batch * p.heads * p.queries * p.depth);
    p.key = random_cache(&p, p.depth);
    p.value = random_cache(&p, p.value_depth);
    p.mask = p.mask_dtype == NO_MASK ? NULL : p.steep ? steep_mask(&p) : random_mask(&p);
    return p;
}

int64_t result_count(const problem *p) { return p->batch * p->heads * p->queries * p->value_depth; }

static double dot(const double *a, const double *b, int64_t count) {
    double sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

static void add_scaled(double *to, const double *from, double factor, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        to[i] += factor * from[i];
}

/* Of one row, which counts through the batch and the heads; 0 for the keys that it does not see. */
static void find_weights(const problem *p, int64_t row, int64_t first_key, double *weights) {
    int64_t query = row % p->queries, batch = row / p->queries / p->heads;
    int64_t begin = p->window ? twi_max(query + p->offset + 1 - p->window, 0) : 0;
    double peak = -FLT_MAX, sum = 0;
    for (int64_t j = 0; j < p->keys; j++) {
        weights[j] = -INFINITY;
        if (j < begin || j >= keys_seen(p, query))
            continue;
        double score =
            dot(p->query + row * p->depth, p->key + (first_key + j) * p->depth, p->depth);
        double bias = p->mask ? p->mask[(batch * p->queries + query) * p->keys + j] : 0;
        weights[j] = score / sqrt((double)p->depth) + bias;
        peak = fmax(peak, weights[j]);
    }
    for (int64_t j = 0; j < p->keys; j++)
        sum += weights[j] = exp(weights[j] - peak);
    for (int64_t j = 0; j < p->keys && sum > 0; j++)
        weights[j] /= sum;
}

static int64_t first_key_of(const problem *p, int64_t row) {
    return row / p->queries / (p->heads / p->key_heads) * p->keys;
}

double *reference(const problem *p) {
    double *out = check_alloc((size_t)result_count(p), sizeof *out);
    double *weights = check_alloc((size_t)p->keys, sizeof *weights);
    for (int64_t row = 0; row < p->batch * p->heads * p->queries; row++) {
        int64_t first = first_key_of(p, row), depth = p->value_depth;
        find_weights(p, row, first, weights);
        for (int64_t j = 0; j < keys_seen(p, row % p->queries); j++)
            if (weights[j] != 0)
                add_scaled(out + row * depth, p->value + (first + j) * depth,
                           weights[j] * factor_of(p, row, j), depth);
    }
    return out;
}

void reference_gradients(const problem *p, const double *cotangent, double *grads[3]) {
    int64_t rows = p->batch * p->heads * p->queries, keys = p->batch * p->key_heads * p->keys;
    int64_t depth = p->depth, value_depth = p->value_depth;
    const double *result = reference(p);
    double *weights = check_alloc((size_t)p->keys, sizeof *weights);
    grads[0] = check_alloc((size_t)(rows * depth), sizeof(double));
    grads[1] = check_alloc((size_t)(keys * depth), sizeof(double));
    grads[2] = check_alloc((size_t)(keys * value_depth), sizeof(double));
    for (int64_t row = 0; row < rows; row++) {
        const double *g = cotangent + row * value_depth;
        double delta = dot(g, result + row * value_depth, value_depth);
        int64_t first = first_key_of(p, row);
        find_weights(p, row, first, weights);
        for (int64_t key = first; key < first + keys_seen(p, row % p->queries); key++) {
            double weight = weights[key - first], factor = factor_of(p, row, key - first);
            double slope = weight *
                           (factor * dot(g, p->value + key * value_depth, value_depth) - delta) /
                           sqrt((double)depth);
            add_scaled(grads[0] + row * depth, p->key + key * depth, slope, depth);
            add_scaled(grads[1] + key * depth, p->query + row * depth, slope, depth);
            add_scaled(grads[2] + key * value_depth, g, weight * factor, value_depth);
        }
    }
}

operands uploaded(tnw_context *ctx, const problem *p) {
    operands x = {
        upload(ctx, p->narrow_queries ? p->dtype : TNW_F32,
               TNW_SHAPE(p->batch, p->heads, p->queries, p->depth), p->query),
        upload(ctx, p->dtype, TNW_SHAPE(p->batch, p->key_heads, p->keys, p->depth), p->key),
        upload(ctx, p->dtype, TNW_SHAPE(p->batch, p->key_heads, p->keys, p->value_depth),
               p->value)};
    if (!p->mask)
        return x;
    bool is_bool = p->mask_dtype == TNW_BOOL;
    x.mask = upload(ctx, is_bool ? TNW_F32 : (tnw_dtype)p->mask_dtype,
                    TNW_SHAPE(p->batch, 1, p->queries, p->keys), p->mask);
    if (is_bool)
        x.mask = tnw_equal(x.mask, tnw_zeros(ctx, TNW_F32, TNW_SHAPE(1)));
    CHECK_INT(tnw_eval(&x.mask, 1), TNW_OK);
    return x;
}

tnw_tensor *attend(const problem *p, operands x) {
    tnw_attention_options o = TNW_ATTENTION_OPTIONS_INIT;
    o.causal = p->causal != ALL_KEYS;
    o.window = p->window;
    if (p->causal == OFFSET)
        o.causal_offset =
            upload_vector(tnw_tensor_context(x.query), TNW_I32, VALUES((double)p->offset));
    o.dropout_p = p->dropout;
    o.generator = p->dropout > 0 ? new_generator(tnw_tensor_context(x.query)) : NULL;
    tnw_tensor *y = tnw_scaled_dot_product_attention(x.query, x.key, x.value, x.mask, &o);
    tnw_variable_release(o.generator);
    return y;
}

tnw_context *half_context(void) {
    tnw_context *ctx = test_open(test_options());
    CHECK_INT(tnw_set_precision(ctx, TNW_PRECISION_HALF), TNW_OK);
    return ctx;
}

void choose_next(void *user, const twi_kernel *kernel, twi_variant *variant) {
    sweep *s = user;
    twi_variant all[TWI_MAX_VARIANTS];
    if (kernel->family != s->family)
        return;
    s->count = twi_list_variants(TWI_STRATEGY_BEST, kernel, s->device, all);
    *variant = s->chosen = all[s->next];
}

void choose_resident(void *chosen, const twi_kernel *kernel, twi_variant *variant) {
    twi_variant all[TWI_MAX_VARIANTS];
    if (kernel->family != TWI_FAMILY_ATTENTION && kernel->family != TWI_FAMILY_ATTENTION_DQ &&
        kernel->family != TWI_FAMILY_ATTENTION_DKV)
        return;
    const tnw_device_info *device = tnw_context_device(test_context());
    for (int i = twi_list_variants(TWI_STRATEGY_BEST, kernel, device, all); i-- > 0;)
        if (all[i].scheme == TWI_ATTENTION_RESIDENT) {
            *variant = all[i];
            *(unsigned *)chosen |= 1u << kernel->family;
        }
}
