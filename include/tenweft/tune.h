/* Tuning: timing the variants of each kernel on this device, and remembering the fastest.
 *
 * Results are kept in TENWEFT_CACHE_DIR, else in the user's cache folder, and later contexts on the
 * same device use them. The CPU has nothing to tune: there, these calls succeed and do nothing. */
#ifndef TENWEFT_TUNE_H
#define TENWEFT_TUNE_H

#include "core.h"

/* A report that the context owns. */
typedef struct tnw_tuned {
    const char *family;      /* "map", "reduce", "matmul", "block_gemv" or "custom" */
    const char *shape_class; /* the kernels that share the result */
    const char *variant;     /* the winner */
    double seconds;          /* of one run, at the shape that was timed */
    double start_seconds;    /* of the variant that the strategy gives without tuning */
    double flops_per_second; /* the rates are 0 where the work is not known */
    double bytes_per_second;
} tnw_tuned;

/* Hears of each kernel that has a result, when `done` of `total` parts of the work are over. It
 * gives false to stop with TNW_ERROR_INTERRUPTED, and must not use the context. */
typedef bool (*tnw_tune_progress)(void *user, int done, int total, const tnw_tuned *result);

/* Tunes the kernels that would evaluate the tensors, except those tuned already. Trials run on
 * scratch memory, so no tensor is evaluated or changed; a custom kernel's inputs are worked out
 * there. `progress` may be NULL. */
TNW_API tnw_status tnw_tune(tnw_tensor *const *tensors, int count, tnw_tune_progress progress,
                            void *user);

/* Tunes a standard set of shapes; with `quick`, a few small ones. */
TNW_API tnw_status tnw_tune_standard(tnw_context *ctx, bool quick, tnw_tune_progress progress,
                                     void *user);

/* The same without blocking. The context may be used meanwhile, but its work disturbs the times. */
TNW_API tnw_future *tnw_tune_async(tnw_tensor *const *tensors, int count,
                                   tnw_tune_progress progress, void *user);
TNW_API tnw_future *tnw_tune_standard_async(tnw_context *ctx, bool quick,
                                            tnw_tune_progress progress, void *user);

/* Has evaluations tune each kernel that has no result yet. It starts as TENWEFT_TUNE=1 says. It
 * blocks, and so stays off in a browser. */
TNW_API void tnw_set_tune_on_first_use(tnw_context *ctx, bool on);

/* The results. One is valid until the next call that evaluates, tunes, imports or clears; NULL if
 * the index is out of range. */
TNW_API int tnw_tuned_count(const tnw_context *ctx);
TNW_API const tnw_tuned *tnw_tuned_at(const tnw_context *ctx, int index);

/* Forgets this device's results, and removes their file. */
TNW_API tnw_status tnw_tuned_clear(tnw_context *ctx);

/* The results as text, valid until the next call on the context; NULL on failure. */
TNW_API const char *tnw_tuned_export(tnw_context *ctx);

/* Adds exported results, for the life of the context. Texts from many devices may be joined; those
 * of another adapter, driver or library version are passed over. Damaged text is an error. */
TNW_API tnw_status tnw_tuned_import(tnw_context *ctx, const char *text);

/* Forces how matmul and elementwise kernels are laid out: "naive", "coalesced", "tiled",
 * "workgroup", "unrolled", or "best", which forces nothing. It starts as TENWEFT_STRATEGY says. */
TNW_API tnw_status tnw_set_strategy(tnw_context *ctx, const char *name);

#endif
