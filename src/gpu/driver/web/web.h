/* The web driver's imports, which js/src/driver/driver.ts provides. A handle is a number that
 * JavaScript chose, never an address. Sizes cross as doubles, which spares it BigInts. */
#ifndef TWI_GPU_DRIVER_WEB_WEB_H
#define TWI_GPU_DRIVER_WEB_WEB_H

#include "gpu/driver/driver.h"

typedef struct twi_js_facts {
    double buffer_bytes, binding_bytes, workgroups, invocations, workgroup_bytes, storage_buffers;
    double f16, subgroups, timestamps, software;
    double matrices;  /* whether the device has Dawn's feature for matrix units */
    double unit_size; /* each side of their tiles of f16 with f32 sums, or 0 */
    double min_subgroup_size, max_subgroup_size;
} twi_js_facts;

#define TWI_JS(result, name, ...)                                                                  \
    __attribute__((import_module("gpu"), import_name(#name))) result twi_js_##name(__VA_ARGS__)

/* False if there is no device. */
TWI_JS(bool, describe, char *name, char *about, twi_js_facts *facts);
TWI_JS(void, open, twi_driver *driver);
TWI_JS(void, close, twi_driver *driver);

TWI_JS(void *, create_buffer, twi_driver *driver, twi_usage usage, double bytes);
TWI_JS(void, destroy_buffer, twi_driver *driver, twi_gpu_buffer *buffer);
TWI_JS(bool, renew_buffer, twi_driver *driver, twi_gpu_buffer *buffer);
TWI_JS(double, buffer_size, void *buffer);
TWI_JS(unsigned, buffer_usage, void *buffer);
TWI_JS(void *, create_pipeline, twi_driver *driver, const char *source, const char *entry,
       const uint8_t *kinds, int count, bool trusted);
TWI_JS(void *, create_bindings, const twi_window *windows, int count);
TWI_JS(void, release, void *handle);

TWI_JS(void, write, twi_driver *driver, twi_gpu_buffer *to, double offset, const void *data,
       double bytes);
TWI_JS(void, dispatch, twi_driver *driver, twi_gpu_pipeline *pipeline, twi_gpu_bindings *bindings,
       uint32_t params_offset, uint32_t x, uint32_t y, uint32_t z);
TWI_JS(void, copy, twi_driver *driver, twi_gpu_buffer *from, double from_offset, twi_gpu_buffer *to,
       double to_offset, double bytes);
TWI_JS(void, submit, twi_driver *driver);

TWI_JS(void *, create_queries, twi_driver *driver, uint32_t count);
TWI_JS(void, destroy_queries, twi_driver *driver, twi_gpu_queries *queries);
TWI_JS(void, begin_stamps, twi_driver *driver, twi_gpu_queries *queries, uint32_t first);
TWI_JS(uint32_t, end_stamps, twi_driver *driver);
TWI_JS(void, resolve, twi_driver *driver, twi_gpu_queries *queries, uint32_t count,
       twi_gpu_buffer *staging);

/* JavaScript ends each wait with one call of twi_web_complete. `abandon` fails the newest wait. */
typedef void (*twi_js_call)(void *user, const twi_error *error);
TWI_JS(void, download, twi_driver *driver, twi_gpu_buffer *staging, void *out, size_t bytes,
       twi_js_call call, void *user);
TWI_JS(void, when_idle, twi_driver *driver, twi_js_call call, void *user);
TWI_JS(void, abandon, twi_driver *driver);

/* ---- What JavaScript calls ---- */

#define TWI_FOR_JS(result, name, ...) __attribute__((export_name(#name))) result name(__VA_ARGS__)

/* Fails the context if `lasting`, else the next wait to complete. Gives the place for the message.
 */
TWI_FOR_JS(char *, twi_web_failure, twi_driver *driver, tnw_status code, bool lasting);
TWI_FOR_JS(void, twi_web_forget_buffers, twi_driver *driver);
TWI_FOR_JS(void, twi_web_forget_pipelines, twi_driver *driver);
TWI_FOR_JS(void, twi_web_complete, twi_driver *driver, twi_js_call call, void *user, bool ok);

#endif
