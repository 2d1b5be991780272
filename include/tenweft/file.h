/* Tensors in files: .npy and safetensors, read and written, and GGUF, read. */
#ifndef TENWEFT_FILE_H
#define TENWEFT_FILE_H

#include "core.h"

/* ---- Opening ---- */

/* A file's parsed header, with a view of its data. It belongs to no context and never changes, so
 * threads may share it. What it hands out stays valid until it is closed. */
typedef struct tnw_file tnw_file;

/* Opens the file at a UTF-8 path, and finds its format by its content. Check tnw_file_status, and
 * close the file even if it failed: it then has no tensors and no metadata. Any shard of a split
 * GGUF file opens them all, as one file with the first one's metadata. */
TNW_API tnw_file *tnw_file_open(const char *path);

/* The same for a file of `file_bytes` in memory, which is borrowed until the file is closed.
 * `data` holds its first `bytes`: all of them, or just the header if the caller streams the tensors
 * itself, from their offsets. A shard in memory has only its own tensors. */
TNW_API tnw_file *tnw_file_open_memory(const void *data, size_t bytes, uint64_t file_bytes);

/* Not 0 if opening failed only because `data` ended inside the header: open again with at least
 * this many bytes. The number at least doubles each time, up to the file's size. */
TNW_API uint64_t tnw_file_bytes_wanted(const tnw_file *file);

/* NULL is allowed. Tensors that were loaded stay valid. */
TNW_API void tnw_file_close(tnw_file *file);

TNW_API tnw_status tnw_file_status(const tnw_file *file);
TNW_API const char *tnw_file_error(const tnw_file *file); /* NULL if none */

/* "npy", "safetensors" or "gguf"; "" if the file failed to open. */
TNW_API const char *tnw_file_format(const tnw_file *file);

/* ---- Tensors ---- */

/* A report that the file owns. */
typedef struct tnw_file_tensor {
    const char *name; /* "" in a .npy file. Any bytes but NUL: escape it before showing it. */
    const char *type; /* as stored: "f32", "q6_k", "f8_e4m3", "<c8", ...; printable ASCII */
    tnw_dtype dtype;  /* as stored; TNW_NO_DTYPE if the tensor cannot be loaded */
    int rank;
    const int64_t *shape; /* outermost axis first, which is the reverse of GGUF's own order */
    uint64_t offset;      /* of the data, from the start of the file; shards lie end to end */
    uint64_t bytes;       /* 0 if the size of the type is unknown */
    bool column_major;    /* the data is in Fortran order */
    bool big_endian;
} tnw_file_tensor;

/* In the order of the header. Both give NULL if there is no such tensor, and take constant time. */
TNW_API int tnw_file_tensor_count(const tnw_file *file);
TNW_API const tnw_file_tensor *tnw_file_tensor_at(const tnw_file *file, int index);
TNW_API const tnw_file_tensor *tnw_file_find_tensor(const tnw_file *file, const char *name);

/* Uploads a tensor, converting host-only dtypes as tnw_from_host does. A NULL name means the
 * file's only tensor. A file that failed to open passes its error on. One that has changed since
 * it was opened gives TNW_ERROR_IO. */
TNW_API tnw_tensor *tnw_file_load(tnw_context *ctx, const tnw_file *file, const char *name);

/* Copies bytes as they are stored, with the same check. The context only takes a failure's message.
 */
TNW_API tnw_status tnw_file_read(tnw_context *ctx, const tnw_file *file, uint64_t offset, void *out,
                                 size_t bytes);

/* Opens, loads and closes. */
TNW_API tnw_tensor *tnw_load(tnw_context *ctx, const char *path, const char *name);

/* ---- Metadata: GGUF's typed values, and the strings of safetensors ---- */

/* Later versions may add kinds. */
typedef enum tnw_metadata_kind {
    TNW_METADATA_INTEGER = 1,
    TNW_METADATA_FLOAT = 2,
    TNW_METADATA_BOOL = 3,
    TNW_METADATA_STRING = 4,
    TNW_METADATA_ARRAY = 5 /* the items are arrays themselves, which cannot be read */
} tnw_metadata_kind;

/* A report that the file owns. */
typedef struct tnw_metadata {
    const char *key;  /* any bytes but NUL */
    const char *type; /* of an item, as stored: "u32", "f32", "bool", "string", "array", ... */
    tnw_metadata_kind kind;
    bool is_array;
    int64_t count; /* of items; 1 unless it is an array */
} tnw_metadata;

TNW_API int tnw_file_metadata_count(const tnw_file *file);
TNW_API const tnw_metadata *tnw_file_metadata_at(const tnw_file *file, int index);
TNW_API const tnw_metadata *tnw_file_find_metadata(const tnw_file *file, const char *key);

/* Each reads one item in constant time. It fails, leaving `*out` as it was, if `entry` is NULL, the
 * index is out of range or the item is of another kind. */

/* An integer that fits, or a bool as 0 or 1. */
TNW_API bool tnw_metadata_integer(const tnw_metadata *entry, int64_t index, int64_t *out);

/* A float, an integer or a bool. */
TNW_API bool tnw_metadata_number(const tnw_metadata *entry, int64_t index, double *out);

/* NULL on failure. The string ends in a NUL but may hold others; `length` may be NULL. */
TNW_API const char *tnw_metadata_string(const tnw_metadata *entry, int64_t index, size_t *length);

/* ---- Saving ----
 *
 * Both evaluate the tensors, and replace `path` only once the new file is whole and on the disk.
 * They honour its protection and links. A failure's message is in tnw_last_error. Neither format
 * holds block formats. */

/* NumPy has no bf16, so that is written as f32, which is exact. */
TNW_API tnw_status tnw_save_npy(tnw_tensor *t, const char *path);

/* Start from TNW_SAVE_OPTIONS_INIT. */
typedef struct tnw_save_options {
    int metadata_count;
    const char *const *metadata_keys;
    const char *const *metadata_values;
} tnw_save_options;
#define TNW_SAVE_OPTIONS_INIT {0, NULL, NULL}

/* Names, keys and values are UTF-8; names and keys are distinct. */
TNW_API tnw_status tnw_save_safetensors(tnw_context *ctx, const char *path,
                                        const char *const *names, tnw_tensor *const *tensors,
                                        int count, const tnw_save_options *options);

/* The same care for bytes of your own, such as a trace. The first failure sticks. `path` changes
 * only at the commit, unless it is a pipe, a device or an open descriptor. Always close the output.
 */
typedef struct tnw_output tnw_output;
TNW_API tnw_output *tnw_output_open(const char *path);
TNW_API tnw_status tnw_output_write(tnw_output *output, const void *data, size_t bytes);
TNW_API tnw_status tnw_output_commit(tnw_output *output);
TNW_API const char *tnw_output_error(const tnw_output *output); /* NULL if none */
TNW_API void tnw_output_close(tnw_output *output);

#endif
