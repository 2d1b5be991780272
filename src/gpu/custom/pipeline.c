/* Compiling a user's kernel, through the pipeline cache. */
#include "gpu/custom/custom.h"

int twi_custom_default_size(const twi_gpu *gpu) {
    int size = 128;
    while (size > 1 && (uint32_t)size > gpu->base.info.max_invocations)
        size /= 2;
    return size;
}

/* wgpu accepts any amount, and leaves the result to the driver. */
static tnw_status check_workgroup_memory(const twi_gpu *gpu, const char *source, twi_error *error) {
    double bytes = twi_workgroup_bytes(source);
    if (bytes <= gpu->base.info.max_workgroup_bytes)
        return TNW_OK;
    return twi_fail(error, TNW_ERROR_UNSUPPORTED,
                    "kernel: %.0f bytes of workgroup memory are past the device's limit of %u",
                    bytes, (unsigned)gpu->base.info.max_workgroup_bytes);
}

/* A device that the caller opened may take more than any pipeline can be counted on to run. */
static tnw_status check_invocations(const twi_gpu *gpu, const twi_shader *shader,
                                    twi_error *error) {
    double invocations = twi_workgroup_invocations(shader->source, shader->entry);
    if (invocations <= gpu->base.info.max_invocations)
        return TNW_OK;
    return twi_fail(error, TNW_ERROR_UNSUPPORTED,
                    "kernel: a workgroup of %.0f invocations is past the device's limit of %u",
                    invocations, (unsigned)gpu->base.info.max_invocations);
}

/* WGSL promises that workgroup memory starts as zeros, which wgpu-native leaves to the shader. An
 * error is that of the source as the user wrote it, so that its places are the user's. */
static tnw_status compile_zeroing(twi_gpu *gpu, const twi_text *key, const twi_shader *shader,
                                  twi_pipeline **pipeline, twi_error *error) {
    twi_text text = {0};
    bool understood = twi_write_zeroing_shader(shader->source, shader->entry, &text);
    bool rewritten = text.chars || !understood;
    twi_shader zeroing = *shader;
    zeroing.source = rewritten ? text.chars : shader->source;
    tnw_status status = text.failed ? twi_out_of_memory(error) : TNW_ERROR_DEVICE;
    if (understood && !text.failed)
        status = twi_cache_compile(gpu, key->chars, key->length, &zeroing, pipeline, error);
    twi_text_free(&text);
    if (status != TNW_ERROR_DEVICE || !rewritten)
        return status;
    twi_compile_job plain = {shader};
    TWI_TRY(gpu->driver->ops->create_pipelines(gpu->driver, &plain, 1, NULL, error));
    gpu->driver->ops->release_pipeline(gpu->driver, plain.pipeline);
    return twi_fail(error, TNW_ERROR_UNSUPPORTED,
                    "kernel: its workgroup memory cannot be zeroed; give it simpler types, and "
                    "declare no name that is WGSL's own or starts with tnw_");
}

static tnw_status compile_natively(twi_gpu *gpu, const twi_user_shader *user, const twi_text *key,
                                   twi_shader shader, int lines_before, twi_pipeline **pipeline,
                                   twi_error *error) {
    TWI_TRY(check_workgroup_memory(gpu, shader.source, error));
    TWI_TRY(check_invocations(gpu, &shader, error));
    twi_text text = {0};
    twi_write_for_wgpu(shader.source, &text);
    shader.source = text.chars;
    tnw_status status = text.failed ? twi_out_of_memory(error)
                                    : compile_zeroing(gpu, key, &shader, pipeline, error);
    if (status == TNW_ERROR_DEVICE && !gpu->base.failure.code)
        status = twi_explain_shader_error(user, shader.source, lines_before, error);
    twi_text_free(&text);
    return status;
}

/* The key is the source, the entry point and the counts that fix the layout. */
static tnw_status compile(twi_gpu *gpu, const twi_user_shader *user, const twi_text *key,
                          int lines_before, twi_pipeline **pipeline, twi_error *error) {
    const twi_signature *signature = &user->signature;
    uint8_t kinds[TWI_MAX_CALL_TENSORS + 1];
    for (int i = 0; i < signature->tensor_count; i++)
        kinds[i] = i < signature->output_count ? TWI_BIND_WRITE : TWI_BIND_READ;
    kinds[signature->tensor_count] = TWI_BIND_PARAMS;
    twi_text flat = {0};
    twi_write_flat_shader(key->chars, user->entry, &flat);
    twi_shader shader = {flat.chars ? flat.chars : key->chars,
                         flat.chars ? TWI_FLAT_ENTRY : user->entry, kinds,
                         signature->tensor_count + 1, false};
    tnw_status status;
    if (flat.failed)
        status = twi_out_of_memory(error);
    else if (TWI_NATIVE)
        status = compile_natively(gpu, user, key, shader, lines_before, pipeline, error);
    else /* A browser checks and zeroes by itself. */
        status = twi_cache_compile(gpu, key->chars, key->length, &shader, pipeline, error);
    twi_text_free(&flat);
    return status;
}

static tnw_status find(twi_gpu *gpu, const twi_user_shader *user, int size, twi_pipeline **pipeline,
                       twi_error *error) {
    twi_text key = {0};
    int lines_before = twi_user_shader_write(user, size, &key);
    twi_text_append(&key, "", 1);
    twi_text_printf(&key, "%s %d %d", user->entry, user->signature.output_count,
                    user->signature.tensor_count);
    tnw_status status = key.failed ? twi_out_of_memory(error) : TNW_OK;
    if (status == TNW_OK)
        *pipeline = twi_cache_find(gpu, key.chars, key.length);
    if (status == TNW_OK && !*pipeline)
        status = compile(gpu, user, &key, lines_before, pipeline, error);
    twi_text_free(&key);
    return status;
}

tnw_status twi_custom_pipeline(twi_gpu *gpu, twi_custom *custom, int size, twi_pipeline **pipeline,
                               twi_error *error) {
    int power = 0;
    while (1 << power < size)
        power++;
    if (!custom->pipelines[power])
        TWI_TRY(find(gpu, &custom->shader, size, &custom->pipelines[power], error));
    *pipeline = custom->pipelines[power];
    return TNW_OK;
}

tnw_status twi_custom_open(twi_gpu *gpu, twi_custom *custom, twi_error *error) {
    int count = custom->shader.signature.tensor_count;
    if ((uint32_t)count > gpu->base.info.max_storage_buffers)
        return twi_fail(error, TNW_ERROR_UNSUPPORTED,
                        "kernel: %d tensors are past the device's limit of %u storage buffers",
                        count, (unsigned)gpu->base.info.max_storage_buffers);
    custom->shader.may_use_subgroups = gpu->base.info.has_subgroups;
    if (!gpu->base.info.has_subgroups && twi_directives_name(custom->shader.text, "subgroups"))
        return twi_fail(error, TNW_ERROR_UNSUPPORTED,
                        "kernel: it enables subgroups, which this device or its preset lacks");
    twi_pipeline *pipeline;
    return twi_custom_pipeline(gpu, custom, twi_custom_default_size(gpu), &pipeline, error);
}

void twi_custom_close(twi_gpu *gpu, twi_custom *custom) {
    for (int i = 0; i < TWI_WORKGROUP_SIZES; i++)
        twi_pipeline_release(gpu, custom->pipelines[i]);
}
