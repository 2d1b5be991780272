/* From a kernel description to dispatches. */
#include "gpu/gpu.h"

#include <stdlib.h>
#include <string.h>

struct twi_launch {
    const twi_kernel *kernel;
    twi_pipeline *pipeline;
    /* Kept for as long as the launch runs on the same buffers. */
    twi_gpu_bindings *bindings;
    uint64_t bound[TWI_MAX_BUFFERS];
    double seconds;
    uint32_t groups;
    size_t words;
    uint32_t params[];
};

static twi_variant variant_for(twi_gpu *gpu, const twi_kernel *kernel) {
    twi_variant variant = twi_default_variant(kernel, &gpu->base.info);
    if (gpu->choose)
        gpu->choose(gpu->choose_user, kernel, &variant);
    return variant;
}

int64_t twi_gpu_splits(twi_backend *backend, const twi_kernel *kernel) {
    int64_t splits = variant_for(twi_gpu_of(backend), kernel).splits;
    int64_t results = twi_volume(&kernel->space, ~twi_role_mask(&kernel->space, TWI_ROLE_INNER));
    return twi_max(twi_min(splits, (int64_t)(backend->info.max_binding_bytes / 4 - 4) / results),
                   1);
}

static tnw_status find_pipeline(twi_gpu *gpu, const twi_spec *spec, twi_pipeline **pipeline,
                                twi_error *error) {
    *pipeline = twi_cache_find(gpu, spec, twi_spec_size(spec));
    if (*pipeline)
        return TNW_OK;
    uint8_t kinds[1 + TWI_MAX_BUFFERS] = {TWI_BIND_PARAMS, TWI_BIND_WRITE};
    memset(kinds + 2, TWI_BIND_READ, TWI_MAX_BUFFERS - 1);
    twi_text text = {0};
    twi_generate(spec, &text);
    twi_shader shader = {text.chars, "main", kinds, 1 + spec->buffer_count, true};
    tnw_status status =
        text.failed ? twi_out_of_memory(error)
                    : twi_cache_compile(gpu, spec, twi_spec_size(spec), &shader, pipeline, error);
    twi_text_free(&text);
    return status;
}

/* A kernel, worked out as far as can be without a device. */
typedef struct recipe {
    twi_spec spec;
    uint32_t params[TWI_MAX_PARAMS];
    size_t words;
    twi_grid grid;
} recipe;

static void write_recipe(twi_gpu *gpu, const twi_kernel *kernel, recipe *r) {
    twi_variant variant = variant_for(gpu, kernel);
    twi_spec_init(&r->spec, kernel, &variant);
    r->words = twi_pack_params(&r->spec, kernel, &variant, r->params);
    memcpy(&r->grid, r->params, sizeof r->grid);
}

tnw_status twi_gpu_prepare(twi_backend *backend, const twi_kernel *kernel, twi_launch **out,
                           twi_error *error) {
    recipe r;
    write_recipe(twi_gpu_of(backend), kernel, &r);
    twi_launch *launch = *out = calloc(1, sizeof *launch + r.words * 4);
    if (!launch)
        return twi_out_of_memory(error);
    twi_work work = twi_kernel_work(kernel);
    launch->kernel = kernel;
    launch->seconds = work.flops / 40e12 + work.bytes / 3e12;
    launch->groups = r.grid.end_group;
    launch->words = r.words;
    memcpy(launch->params, r.params, r.words * 4);
    return find_pipeline(twi_gpu_of(backend), &r.spec, &launch->pipeline, error);
}

static tnw_status bind(twi_gpu *gpu, twi_launch *launch, twi_storage *const *buffers,
                       twi_error *error) {
    const twi_kernel *kernel = launch->kernel;
    twi_window windows[1 + TWI_MAX_BUFFERS] = {
        {gpu->batch.params_buffer, 0, (int64_t)launch->words * 4}};
    bool same = launch->bindings != NULL;
    for (int b = 0; b < kernel->buffer_count; b++) {
        const twi_gpu_storage *storage = (const twi_gpu_storage *)buffers[b];
        windows[1 + b] =
            (twi_window){storage->buffer, kernel->buffers[b].offset, kernel->buffers[b].bytes};
        same &= launch->bound[b] == storage->serial;
        launch->bound[b] = storage->serial;
    }
    if (same)
        return TNW_OK;
    if (launch->bindings)
        twi_driver_release_bindings(gpu->driver, launch->bindings);
    launch->bindings = NULL;
    return twi_driver_create_bindings(gpu->driver, launch->pipeline->handle, windows,
                                      1 + kernel->buffer_count, &launch->bindings, error);
}

tnw_status twi_gpu_run(twi_backend *backend, twi_launch *launch, twi_storage *const *buffers,
                       twi_error *error) {
    twi_gpu *gpu = twi_gpu_of(backend);
    int64_t most = twi_min(backend->info.max_workgroups, 65535);
    TWI_TRY(bind(gpu, launch, buffers, error));
    /* The workgroups are numbered in a line, which is folded to fit the limit on each axis. */
    for (int64_t first = 0; first < launch->groups; first += most * most) {
        int64_t count = twi_min(launch->groups - first, most * most);
        int64_t down = twi_ceil_div(count, most);
        uint32_t groups[3] = {(uint32_t)twi_ceil_div(count, down), (uint32_t)down, 1};
        uint32_t head[3] = {(uint32_t)first, (uint32_t)(first + count), groups[0]};
        memcpy(launch->params, head, sizeof head);
        TWI_TRY(twi_batch_dispatch(gpu, launch->pipeline, launch->bindings, launch->params,
                                   launch->words, groups, error));
        for (int b = 0; b < launch->kernel->buffer_count; b++)
            ((twi_gpu_storage *)buffers[b])->last_batch = gpu->batch.number;
    }
    gpu->batch.seconds += launch->seconds;
    return TNW_OK;
}

void twi_gpu_discard(twi_backend *backend, twi_launch *launch) {
    twi_gpu *gpu = twi_gpu_of(backend);
    if (launch->bindings)
        twi_driver_release_bindings(gpu->driver, launch->bindings);
    twi_pipeline_release(gpu, launch->pipeline);
    free(launch);
}

tnw_status twi_gpu_describe(twi_backend *backend, const twi_kernel *kernel, twi_text *text,
                            twi_error *error) {
    recipe r;
    write_recipe(twi_gpu_of(backend), kernel, &r);
    twi_text shader = {0};
    twi_generate(&r.spec, &shader);
    if (!shader.failed)
        twi_text_printf(text, "// kernel: %u workgroups of %d invocations\n%s\n",
                        (unsigned)r.grid.end_group, r.spec.variant.threads, shader.chars);
    bool failed = shader.failed || text->failed;
    twi_text_free(&shader);
    return failed ? twi_out_of_memory(error) : TNW_OK;
}
