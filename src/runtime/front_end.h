/* The little that a model's front end needs of the core beyond the public API. It shows none of the
 * core's structures. */
#ifndef TWI_RUNTIME_FRONT_END_H
#define TWI_RUNTIME_FRONT_END_H

#include "base/interrupt.h"

#include <tenweft/tenweft.h>

/* Keeps the context's handle valid, even past its close. */
void twi_front_retain(tnw_context *ctx);
void twi_front_release(tnw_context *ctx);

/* An error tensor. It also sets the context's last error. */
tnw_tensor *twi_front_error(tnw_context *ctx, const twi_error *error);

/* tnw_scope_return for many; with `error`, each becomes that instead. */
void twi_front_return(tnw_scope scope, tnw_tensor **results, int count, const twi_error *error);

bool twi_front_is_recording(const tnw_context *ctx);
bool twi_front_is_watching(const tnw_context *ctx);

/* A number for the settings that change what a program computes. */
int twi_front_mode(const tnw_context *ctx);

tnw_precision twi_front_precision(const tnw_context *ctx);

/* Whether it depends on a recording's inputs, and so has no value. */
bool twi_front_is_symbolic(const tnw_tensor *t);

/* Makes a gradient through this result of a program an error, as through any evaluated tensor. */
void twi_front_forget_history(tnw_tensor *t);

/* A copy of the context's, for one long call. */
twi_interrupt twi_front_interrupt(const tnw_context *ctx);

/* Waits until the future is complete, or gives false if the context is interrupted first. */
bool twi_front_wait(tnw_future *future);

bool twi_front_is_complete(const tnw_future *future);

/* Releases the future of a read, and frees `memory` once the read no longer writes to it. */
void twi_front_abandon(tnw_future *future, void *memory);

/* What is known of an integer tensor's values without reading it. */
void twi_front_bounds(const tnw_tensor *t, int64_t *low, int64_t *high);

/* `t`, a new result, which is known to hold no value outside `low` to `high`. */
tnw_tensor *twi_front_bounded(tnw_tensor *t, int64_t low, int64_t high);

/* `t`, whose read fails if any element of `wrong` is true, saying that a 64-bit integer did not fit
 * 32 bits. */
tnw_tensor *twi_front_narrowed(tnw_tensor *t, tnw_tensor *wrong);

/* Indices into an axis of that size, checked as tnw_take does, as i32 that count from the front. */
tnw_tensor *twi_front_indices(tnw_tensor *indices, int64_t size);

/* The integers `t` as i32; or an index error about `name`, now or when it is read, unless all are
 * from `low` to `high`. */
tnw_tensor *twi_front_within(const char *name, tnw_tensor *t, int64_t low, int64_t high);

/* Weights in a block format, which has the fastest products. `bytes` is u8, and holds codes of 2, 4
 * or 8 bits from the low bits up. Each run of 32 stands for scale * (code - zero), by the f32
 * `scales` and the integer `zeros`. Those may be NULL for the middle code, and must be with 8 bits.
 * The work is queued at once, and the result has no gradient. */
tnw_tensor *twi_front_blocks(tnw_tensor *bytes, int bits, tnw_tensor *scales, tnw_tensor *zeros,
                             int64_t rows);

/* The matrix `x`, with the rows that `places` names replaced by `rows`, whose last axis is a row.
 * `places` broadcasts to `rows`. Nothing checks that they are distinct and in range. */
tnw_tensor *twi_front_put_rows(tnw_tensor *x, tnw_tensor *places, tnw_tensor *rows);

/* Makes the upload's next bytes those of `count` elements from `first`, so that parts can come in
 * any order. Each must be whole before the next, and start where twi_front_starts_part allows. */
void twi_front_upload_part(tnw_upload *upload, int64_t first, int64_t count);
bool twi_front_starts_part(tnw_dtype dtype, int64_t element);

/* The i32 row-major numbers of the `count` elements of `flags` that are true. */
tnw_tensor *twi_front_true_places(tnw_tensor *flags, int64_t count);

/* The bits of an f32 as u32, or the f32 with the bits of a u32. */
tnw_tensor *twi_front_bits(tnw_tensor *t);

/* Along one axis, tap t of window i is element i * stride + t * dilation, which must exist. */
typedef struct twi_front_window {
    int64_t count, taps, stride, dilation;
} twi_front_window;

/* A view in which the last `axes` axes become [counts..., taps...]. */
tnw_tensor *twi_front_windows(tnw_tensor *t, const twi_front_window *windows, int axes);

/* The maximum over the last `axes` axes, whose gradient goes to the first element that has it. */
tnw_tensor *twi_front_first_maximum(tnw_tensor *t, int axes);

/* How one axis is resized. Element i of the result lies at (start + i * step) / divisor + shift. */
typedef struct twi_front_resampling {
    int64_t from, to;
    double start, step, divisor, shift;
    bool copies, rounds_up; /* it takes the element before the position, or the one after */
    bool is_cubic;          /* else linear */
    double cubic;           /* that filter's slope at 1 */
    double stretch;         /* above 1, it widens the filter, against aliasing */
    bool excludes_outside;  /* taps past an end are left out, rather than given that end's value */
} twi_front_resampling;

/* Resizes the last `count` axes, of up to 2^28 each. Only copies take integers wider than u8. */
tnw_tensor *twi_front_resample(tnw_tensor *t, const twi_front_resampling *axes, int count);

/* Rounds to the nearest f16, on the host. */
uint16_t twi_front_to_f16(float value);
float twi_front_from_f16(uint16_t bits);

#endif
