/* The DFT of any length in n log n: Stockham's mixed-radix algorithm, in which each stage is a
 * matmul with a small DFT matrix, or Bluestein's for a length with a large prime factor. */
#include "ops/signal/fourier.h"

#include <stdlib.h>

enum {
    /* A stage costs a pass over memory, and 4 multiplications a point for each unit of its radix.
     */
    USUAL_RADIX = 32,
    ONE_STAGE = 64,      /* a length up to this is not factored */
    LARGEST_PRIME = 127, /* past it, Bluestein's three transforms cost less than one stage */
    MOST_FACTORS = 31
};

typedef struct factors {
    int count;
    int64_t at[MOST_FACTORS];
} factors;

/* In rising order. False if one is past LARGEST_PRIME. */
static bool find_primes(int64_t n, factors *primes) {
    primes->count = 0;
    for (int64_t p = 2; p <= LARGEST_PRIME; p++)
        for (; n % p == 0; n /= p)
            primes->at[primes->count++] = p;
    return n == 1;
}

/* Gives each prime, from the largest down, to the smallest radix. False if one gets too large. */
static bool share_out(const factors *primes, factors *radices) {
    for (int i = 0; i < radices->count; i++)
        radices->at[i] = 1;
    for (int p = primes->count - 1; p >= 0; p--) {
        int64_t *smallest = radices->at;
        for (int i = 1; i < radices->count; i++)
            if (radices->at[i] < *smallest)
                smallest = &radices->at[i];
        if (*smallest > 1 && *smallest * primes->at[p] > USUAL_RADIX)
            return false;
        *smallest *= primes->at[p];
    }
    return true;
}

static factors radices_of(int64_t n, const factors *primes) {
    factors radices = {1, {n}};
    while (n > ONE_STAGE && !share_out(primes, &radices))
        radices.count++;
    return radices;
}

static tnw_tensor *plane(tnw_tensor *x, int which) { return tnw_slice(x, -2, which, which + 1, 1); }

/* `x` may be real; `w` is complex. */
static tnw_tensor *complex_product(tnw_tensor *x, tnw_tensor *w) {
    if (tnw_dim(x, -2) == 1)
        return tnw_mul(x, w);
    tnw_tensor *is_imaginary = twi_iota(twi_context_of(x), &(twi_shape){2, {2, 1}});
    tnw_tensor *crossed = tnw_mul(tnw_slice(x, -2, TNW_NONE, TNW_NONE, -1), plane(w, 1));
    return tnw_add(tnw_mul(x, plane(w, 0)), tnw_where(is_imaginary, crossed, tnw_neg(crossed)));
}

/* [signals, planes, inputs] as [signals, groups, members, planes, 1]: group g of `groups` has the
 * inputs g, g + groups and so on. Members that are padding in every group are left out. */
static tnw_tensor *first_groups(tnw_tensor *x, int64_t groups) {
    int64_t signals = tnw_dim(x, 0), planes = tnw_dim(x, 1), inputs = tnw_dim(x, 2);
    int64_t members = twi_ceil_div(inputs, groups);
    x = tnw_pad(x, TNW_SHAPE(0, 0, 0, 0, 0, members * groups - inputs), 0);
    x = tnw_reshape(x, TNW_SHAPE(signals, planes, members, groups, 1));
    return tnw_permute(x, TNW_AXES(0, 3, 2, 1, 4));
}

/* Transforms [signals, count, 2, length] as [signals, count / radix, radix, 2, length], with the
 * twiddle factors that let a DFT across each group join them. */
static tnw_tensor *next_groups(tnw_tensor *x, int64_t radix, int sign) {
    int64_t signals = tnw_dim(x, 0), length = tnw_dim(x, 3);
    tnw_tensor *twiddles = twi_twiddles(twi_context_of(x), radix, length, sign);
    x = tnw_transpose(tnw_reshape(x, TNW_SHAPE(signals, radix, -1, 2, length)), 1, 2);
    return complex_product(x, twiddles);
}

/* Joins each group into one transform, [signals, groups, planes, at least `outputs`]. */
static tnw_tensor *joined(tnw_tensor *groups, int64_t radix, twi_transform t) {
    if (twi_failed(groups))
        return groups;
    const int64_t *size = groups->shape.size;
    int64_t length = size[4], rows = twi_min(twi_ceil_div(t.outputs, length), radix);
    twi_shape shape = {4, {t.planes, rows, size[2], size[3]}};
    tnw_tensor *matrix = twi_dft_matrix(twi_context_of(groups), &shape, radix, t.sign);
    twi_shape each = {5, {size[0] * size[1], t.planes, rows, size[2], size[3]}};
    twi_shape result = {4, {size[0], size[1], t.planes, rows * length}};
    return twi_matmul_runs(twi_broadcast(matrix, &each), groups, t.planes * rows, length,
                           size[2] * size[3], &result);
}

static tnw_tensor *stockham(tnw_tensor *x, twi_transform t, const factors *radices) {
    int64_t signals = tnw_dim(x, 0);
    twi_transform whole = {t.n, t.sign, 2, t.n};
    for (int i = 0; i < radices->count && !twi_failed(x); i++) {
        int64_t radix = radices->at[i];
        x = i == 0 ? first_groups(x, t.n / radix) : next_groups(x, radix, t.sign);
        x = joined(x, radix, i == radices->count - 1 ? t : whole);
    }
    return tnw_slice(tnw_reshape(x, TNW_SHAPE(signals, t.planes, -1)), 2, 0, t.outputs, 1);
}

/* The first multiple of 16 from `least` on that has no prime factor past 5. */
static int64_t smooth_length(int64_t least) {
    int64_t best = INT64_MAX;
    for (int64_t fives = 16; fives < 5 * least + 16; fives *= 5)
        for (int64_t threes = fives; threes < 3 * least + 16; threes *= 3) {
            int64_t length = threes;
            while (length < least)
                length *= 2;
            best = twi_min(best, length);
        }
    return best;
}

static tnw_tensor *transformed(tnw_tensor *x, twi_transform t);

/* 2 j k is j^2 + k^2 - (k - j)^2, so the DFT is a convolution with a chirp, between two products
 * with its conjugate. That convolution may have any length that keeps its two ends apart. */
static tnw_tensor *bluestein(tnw_tensor *x, twi_transform t) {
    tnw_context *ctx = twi_context_of(x);
    int64_t inputs = tnw_dim(x, 2), length = smooth_length(inputs + t.outputs - 1);
    tnw_tensor *place = twi_iota(ctx, &(twi_shape){1, {length}});
    tnw_tensor *distance = tnw_where(tnw_less(place, twi_integer(x, t.outputs)), place,
                                     tnw_sub(twi_integer(x, length), place));
    tnw_tensor *filter = tnw_expand_dims(twi_chirp(distance, t.n, -t.sign), 0);
    tnw_tensor *chirp =
        twi_chirp(twi_iota(ctx, &(twi_shape){1, {twi_max(inputs, t.outputs)}}), t.n, t.sign);

    twi_transform forward = {length, -1, 2, length}, back = {length, 1, 2, t.outputs};
    tnw_tensor *response = twi_times(transformed(filter, forward), 1 / (double)length);
    x = transformed(complex_product(x, tnw_slice(chirp, 1, 0, inputs, 1)), forward);
    x = transformed(complex_product(x, response), back);
    return tnw_slice(complex_product(x, tnw_slice(chirp, 1, 0, t.outputs, 1)), 1, 0, t.planes, 1);
}

static tnw_tensor *transformed(tnw_tensor *x, twi_transform t) {
    factors primes;
    if (twi_failed(x))
        return x;
    if (!find_primes(t.n, &primes))
        return bluestein(x, t);
    factors radices = radices_of(t.n, &primes);
    return stockham(x, t, &radices);
}

/* The adjoint is the transform in the other direction, so no stage is kept for it. */
static void backward(void *user, tnw_tensor *cotangent, tnw_tensor *const *inputs, int count,
                     tnw_tensor **grads) {
    (void)inputs, (void)count;
    grads[0] = twi_transformed(cotangent, *(const twi_transform *)user);
}

tnw_tensor *twi_transformed(tnw_tensor *x, twi_transform t) {
    if (twi_failed(x))
        return x;
    const int64_t *size = x->shape.size;
    if (x->numel == 0)
        return tnw_zeros(twi_context_of(x), TNW_F32, TNW_SHAPE(size[0], t.planes, t.outputs));
    twi_transform *adjoint = malloc(sizeof *adjoint);
    if (!adjoint)
        return twi_error_tensor(twi_context_of(x), &twi_no_memory);
    *adjoint = (twi_transform){t.n, -t.sign, (int)size[1], size[2]};
    return tnw_custom_gradient(transformed(x, t), &x, 1, backward, adjoint, free);
}
