/* Models in ONNX files. A model is its weights on a device, and a run builds ordinary ops on them.
 * docs/guide/onnx.md is the guide. */
#ifndef TENWEFT_ONNX_H
#define TENWEFT_ONNX_H

#include "core.h"

/* ---- Loading ----
 *
 * Check tnw_onnx_status, and close the model even if it failed. With a NULL context the file is
 * only described: it takes no memory for weights, opens no external data, and cannot run. */

typedef struct tnw_onnx tnw_onnx;

/* Start from TNW_ONNX_OPTIONS_INIT. */
typedef struct tnw_onnx_options {
    /* TNW_F16 stores large f32 weights as f16, if they are in its range; the arithmetic stays in
     * f32. TNW_NO_DTYPE stores them as the file has them. */
    tnw_dtype dtype;
} tnw_onnx_options;
#define TNW_ONNX_OPTIONS_INIT {TNW_NO_DTYPE}

/* From a UTF-8 path, with the external data in its folder. */
TNW_API tnw_onnx *tnw_onnx_load(tnw_context *ctx, const char *path,
                                const tnw_onnx_options *options);

/* From a whole file that has no external data. The bytes are not kept. */
TNW_API tnw_onnx *tnw_onnx_load_memory(tnw_context *ctx, const void *data, size_t bytes,
                                       const tnw_onnx_options *options);

/* From bytes that arrive in pieces of any sizes; the host holds one tensor at a time. The first
 * failure sticks. After a file's last piece, tnw_onnx_next_file gives the relative path of the
 * external data to write next, from its start; or NULL once the model is whole, or has failed. */
TNW_API tnw_onnx *tnw_onnx_begin(tnw_context *ctx, const tnw_onnx_options *options);
TNW_API tnw_status tnw_onnx_write(tnw_onnx *model, const void *data, size_t bytes);
TNW_API const char *tnw_onnx_next_file(tnw_onnx *model);

/* NULL is allowed. Results stay valid, and jobs that were started can still be finished. */
TNW_API void tnw_onnx_close(tnw_onnx *model);

/* Of loading. With TNW_ERROR_UNSUPPORTED, the message names all that is not supported. */
TNW_API tnw_status tnw_onnx_status(const tnw_onnx *model);
TNW_API const char *tnw_onnx_error(const tnw_onnx *model); /* NULL if none */

/* ---- What a model holds. Names are any bytes but NUL: escape them before showing them. ---- */

/* An input, an output or a weight. */
typedef struct tnw_onnx_port {
    const char *name;
    const char *type;           /* ONNX's, by NumPy's name: "float32", "int64", "bool", ... */
    tnw_dtype dtype;            /* of a tensor that holds it; TNW_NO_DTYPE if none can */
    int rank;                   /* -1 if it is not stated */
    const int64_t *shape;       /* -1 where a size is not fixed */
    const char *const *symbols; /* the name of each size, or NULL */
    tnw_tensor *tensor;         /* a weight's value, which the model owns; else NULL */
} tnw_onnx_port;

typedef struct tnw_onnx_op {
    const char *name; /* outside the default domain, with that first: "com.microsoft.Gelu" */
    int64_t count;
} tnw_onnx_op;

typedef struct tnw_onnx_property {
    const char *key, *value;
} tnw_onnx_property;

typedef struct tnw_onnx_info {
    const char *producer;
    int64_t opset; /* of the default domain */
    int input_count, output_count, weight_count, op_count, unsupported_count, metadata_count;
    const tnw_onnx_port *inputs; /* those that a run must be given */
    const tnw_onnx_port *outputs;
    const tnw_onnx_port *weights;   /* the float ones, which a run may be given in their place */
    const tnw_onnx_op *ops;         /* the most frequent first */
    const char *const *unsupported; /* a printable phrase for each op, attribute and type */
    const tnw_onnx_property *metadata;
    int file_count;
    const char *const *files; /* the relative paths of its external data */
    int64_t constant_count;   /* all the tensors that the file stores, and their bytes there */
    uint64_t constant_bytes;
} tnw_onnx_info;

/* A report that the model owns, also of a model that is not supported. NULL if the file could not
 * be read. */
TNW_API const tnw_onnx_info *tnw_onnx_describe(const tnw_onnx *model);

/* ---- Running ---- */

/* An input or a weight, by name: a tensor, or if that is NULL, data as tnw_from_host takes it. */
typedef struct tnw_onnx_input {
    const char *name;
    tnw_tensor *tensor;
    tnw_dtype dtype;
    const int64_t *shape;
    int rank;
    const void *data;
} tnw_onnx_input;

/* Sets each of the model's outputs, in order, to a result or an error tensor; and queues their
 * work, as tnw_eval does. A failure's message is in tnw_last_error. In a recording, or while
 * tensors are watched, the outputs stay lazy. To differentiate by an input or a weight, pass it
 * watched. */
TNW_API tnw_status tnw_onnx_run(tnw_onnx *model, const tnw_onnx_input *inputs, int input_count,
                                tnw_tensor **outputs, int output_count);

/* The same without blocking, where a shape or a branch depends on a value on the device:
 *
 *     tnw_onnx_job *job = tnw_onnx_start(model, inputs, input_count);
 *     for (tnw_future *pause; (pause = tnw_onnx_step(job));)
 *         ... wait until it completes ...
 *     tnw_onnx_finish(job, outputs, output_count);
 *
 * The start copies host data. The job owns the futures. Finishing frees the job, and abandons one
 * that is not done. */
typedef struct tnw_onnx_job tnw_onnx_job;
TNW_API tnw_onnx_job *tnw_onnx_start(tnw_onnx *model, const tnw_onnx_input *inputs, int count);
TNW_API tnw_future *tnw_onnx_step(tnw_onnx_job *job);
TNW_API tnw_status tnw_onnx_finish(tnw_onnx_job *job, tnw_tensor **outputs, int count);

#endif
