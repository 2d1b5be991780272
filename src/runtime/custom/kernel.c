/* Making and releasing a user's kernel. */
#include "runtime/custom/kernel.h"

#include "base/system/float_mode.h"

#include <stdlib.h>
#include <string.h>

/* This read-only object is returned when no kernel can be allocated. */
static tnw_kernel no_memory = {.error = {TNW_ERROR_MEMORY, "out of host memory"}};

typedef struct request {
    const char *outputs, *inputs, *scalars, *text, *entry;
    bool is_body;
    uint32_t flags;
} request;

static tnw_status check_request(const tnw_context *ctx, const request *r, twi_error *error) {
    TWI_TRY(twi_check_open(ctx, error));
    if (ctx->backend->info.kind == TNW_DEVICE_CPU)
        return twi_fail(error, TNW_ERROR_UNSUPPORTED,
                        "kernel: the CPU back end cannot run WGSL; open the device 'gpu'");
    if (!r->text)
        return twi_fail(error, TNW_ERROR_VALUE, "kernel: the source is NULL");
    if (r->flags & ~(uint32_t)(TNW_KERNEL_WRITES_ALL | TNW_KERNEL_TUNE_WORKGROUP))
        return twi_fail(error, TNW_ERROR_VALUE, "kernel: unknown flags in %#x", (unsigned)r->flags);
    return TNW_OK;
}

static tnw_status build(tnw_kernel *kernel, tnw_context *ctx, const request *r, twi_error *error) {
    twi_user_shader *shader = &kernel->custom.shader;
    TWI_TRY(check_request(ctx, r, error));
    TWI_TRY(twi_signature_read(&shader->signature, r->outputs, r->inputs, r->scalars, error));
    twi_text_append(&kernel->strings, r->text, strlen(r->text) + 1);
    twi_text_add(&kernel->strings, r->entry);
    if (kernel->strings.failed)
        return twi_out_of_memory(error);
    shader->text = kernel->strings.chars;
    shader->entry = shader->text + strlen(shader->text) + 1;
    shader->is_body = r->is_body;
    shader->tuned = r->is_body || (r->flags & TNW_KERNEL_TUNE_WORKGROUP);
    kernel->writes_all = r->flags & TNW_KERNEL_WRITES_ALL;
    return twi_custom_open(twi_gpu_of(ctx->backend), &kernel->custom, error);
}

static tnw_kernel *new_kernel(tnw_context *ctx, const request *r) {
    tnw_kernel *kernel = calloc(1, sizeof *kernel);
    if (!kernel) {
        twi_report_no_memory(ctx);
        return &no_memory;
    }
    kernel->refs = 1;
    if (ctx && ctx->graph.destroy) {
        kernel->ctx = ctx;
        ctx->graph.refs++;
    }
    tnw_status status;
    TWI_IN_DEFAULT_MODE(status = build(kernel, ctx, r, &kernel->error));
    if (status != TNW_OK)
        twi_report(ctx, &kernel->error);
    return kernel;
}

tnw_kernel *tnw_kernel_from_wgsl(tnw_context *ctx, const char *outputs, const char *inputs,
                                 const char *scalars, const char *source, const char *entry,
                                 uint32_t flags) {
    return new_kernel(
        ctx, &(request){outputs, inputs, scalars, source, entry ? entry : "main", false, flags});
}

tnw_kernel *tnw_kernel_from_body(tnw_context *ctx, const char *outputs, const char *inputs,
                                 const char *scalars, const char *body, uint32_t flags) {
    return new_kernel(ctx, &(request){outputs, inputs, scalars, body, "tnw_main", true, flags});
}

tnw_status tnw_kernel_status(const tnw_kernel *kernel) {
    return kernel ? kernel->error.code : TNW_ERROR_VALUE;
}

const char *tnw_kernel_error(const tnw_kernel *kernel) {
    return !kernel ? "the kernel is NULL" : kernel->error.code ? kernel->error.message : NULL;
}

void tnw_kernel_release(tnw_kernel *kernel) {
    if (!kernel || !kernel->refs || --kernel->refs)
        return;
    if (!kernel->error.code)
        twi_custom_close(twi_gpu_of(kernel->ctx->backend), &kernel->custom);
    if (kernel->ctx)
        twi_graph_release(&kernel->ctx->graph);
    twi_text_free(&kernel->strings);
    free(kernel);
}
