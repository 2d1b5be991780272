/* Saving without a file system, for JavaScript. */
#ifndef TWI_IO_SAVE_H
#define TWI_IO_SAVE_H

#include <tenweft/file.h>

#ifdef __wasm__
#define TWI_WEB_EXPORT(name) __attribute__((export_name(name)))
#else
#define TWI_WEB_EXPORT(name)
#endif

/* Each gives all that comes before the data, and its size in `*bytes`. It is valid until the next
 * call on the context; NULL on failure. Append what tnw_read gives: for .npy with bf16 cast to f32;
 * for safetensors the tensors of 4-byte elements in their order, then those of 2, then of 1. */
TWI_WEB_EXPORT("tnw_npy_header") const void *twi_npy_header(tnw_tensor *t, size_t *bytes);
TWI_WEB_EXPORT("tnw_safetensors_header")
const void *twi_safetensors_header(tnw_context *ctx, const char *const *names,
                                   tnw_tensor *const *tensors, int count,
                                   const tnw_save_options *options, size_t *bytes);

#endif
