/* Random tensors, from the counter-based generator Threefry-2x32-20. Not for cryptography.
 *
 * A generator is a variable of four u32: the seed, then the number of draws so far, each with its
 * low word first. So draws are lazy, a checkpoint can hold a generator, and a recorded program
 * draws fresh numbers at each run. A seed gives the same results on every back end, except that
 * normals may differ by rounding. A call that is refused draws nothing. */
#ifndef TENWEFT_RANDOM_H
#define TENWEFT_RANDOM_H

#include "program.h"

/* Release it with tnw_variable_release. */
TNW_API tnw_variable *tnw_generator_new(tnw_context *ctx, uint64_t seed);

/* f32 in [0, 1): the multiples of 2^-24, equally likely. */
TNW_API tnw_tensor *tnw_random_uniform(tnw_variable *generator, const int64_t *shape, int rank);

/* f32 with mean 0 and variance 1. */
TNW_API tnw_tensor *tnw_random_normal(tnw_variable *generator, const int64_t *shape, int rank);

/* i32 from `low` up to but without `high`. */
TNW_API tnw_tensor *tnw_random_integers(tnw_variable *generator, const int64_t *shape, int rank,
                                        int64_t low, int64_t high);

/* u32, all values equally likely. */
TNW_API tnw_tensor *tnw_random_bits(tnw_variable *generator, const int64_t *shape, int rank);

/* bool, true with probability `p`, which broadcasts with the shape. A `p` outside [0, 1] is an
 * error: at the call if it is a constant, else at the read. */
TNW_API tnw_tensor *tnw_random_bernoulli(tnw_variable *generator, const int64_t *shape, int rank,
                                         tnw_tensor *p);

/* i32 positions along `axis`, with the probabilities softmax(logits). The other axes broadcast with
 * the shape: TNW_RANK_0 gives one draw for each row. A logit of -infinity is never drawn. A row
 * with a NaN or +infinity, or with no finite logit, is an error at the read. */
TNW_API tnw_tensor *tnw_random_categorical(tnw_variable *generator, tnw_tensor *logits, int axis,
                                           const int64_t *shape, int rank);

/* The i32 numbers from 0 up to but without `count`, in a random order. */
TNW_API tnw_tensor *tnw_random_permutation(tnw_variable *generator, int64_t count);

/* `x`, with one axis in the order of such a permutation. */
TNW_API tnw_tensor *tnw_random_shuffle(tnw_variable *generator, tnw_tensor *x, int axis);

/* Zeroes each element with probability `p`, and scales the rest by 1 / (1 - p). With a `p` of
 * 0 it draws nothing. */
TNW_API tnw_tensor *tnw_dropout(tnw_variable *generator, tnw_tensor *x, double p);

#endif
