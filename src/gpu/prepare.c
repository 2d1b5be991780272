/* From a kernel description to a pipeline and its parameters. */
#include "gpu/launch.h"
#include "gpu/tuner/tuning.h"

#include <stdlib.h>
#include <string.h>

static twi_variant variant_for(twi_gpu *gpu, const twi_kernel *kernel) {
    twi_variant variant = twi_tuner_variant(gpu, kernel);
    if (gpu->choose)
        gpu->choose(gpu->choose_user, kernel, &variant);
    return variant;
}

/* A kernel that cannot be tuned now, as for want of scratch memory, runs untuned. */
static void tune_on_first_use(twi_gpu *gpu, const twi_kernel *kernel) {
    twi_error ignored;
    if (TWI_NATIVE && gpu->tuner && gpu->tuner->active)
        twi_tuner_tune(gpu, kernel, &ignored);
}

int64_t twi_gpu_splits(twi_backend *backend, const twi_kernel *kernel) {
    const twi_tuner *tuner = twi_gpu_of(backend)->tuner;
    if (tuner && tuner->keeps_whole)
        return 1;
    tune_on_first_use(twi_gpu_of(backend), kernel);
    int64_t splits = variant_for(twi_gpu_of(backend), kernel).splits;
    int64_t results = twi_result_count(&kernel->space);
    return twi_max(twi_min(splits, (int64_t)(backend->info.max_binding_bytes / 4 - 4) / results),
                   1);
}

static tnw_status find_pipeline(twi_gpu *gpu, const twi_spec *spec, twi_pipeline **pipeline,
                                twi_error *error) {
    *pipeline = twi_cache_find(gpu, spec, twi_spec_size(spec));
    if (*pipeline)
        return TNW_OK;
    uint8_t kinds[1 + TWI_MAX_BUFFERS] = {TWI_BIND_PARAMS};
    unsigned written = twi_written_buffers(spec->instrs, spec->instr_count);
    for (int b = 0; b < spec->buffer_count; b++)
        kinds[1 + b] = written >> b & 1 ? TWI_BIND_WRITE : TWI_BIND_READ;
    twi_text text = {0};
    tnw_status status = twi_generate(spec, &text, error);
    twi_shader shader = {text.chars, "main", kinds, 1 + spec->buffer_count, true};
    if (status == TNW_OK)
        status = twi_cache_add(gpu, spec, twi_spec_size(spec), &shader, pipeline, error);
    twi_text_free(&text);
    return status;
}

/* A kernel, worked out as far as can be without a device. */
typedef struct recipe {
    twi_spec spec;
    uint32_t params[TWI_MAX_PARAMS];
    size_t words;
    twi_variant variant;
    twi_grid grid;
} recipe;

static void write_recipe(twi_gpu *gpu, const twi_kernel *kernel, recipe *r) {
    r->variant = variant_for(gpu, kernel);
    twi_spec_init(&r->spec, kernel, &r->variant, &gpu->base.info);
    r->words = twi_pack_params(&r->spec, kernel, &r->variant, r->params);
    memcpy(&r->grid, r->params, sizeof r->grid);
}

tnw_status twi_gpu_prepare(twi_backend *backend, const twi_kernel *kernel, twi_launch **out,
                           twi_error *error) {
    recipe r;
    tune_on_first_use(twi_gpu_of(backend), kernel);
    write_recipe(twi_gpu_of(backend), kernel, &r);
    twi_launch *launch = *out = calloc(1, sizeof *launch + r.words * 4);
    if (!launch)
        return twi_out_of_memory(error);
    launch->kernel = kernel;
    launch->cost = twi_gpu_family_of(kernel)->cost(kernel, &r.variant, &r.grid);
    launch->groups = r.grid.end_group;
    launch->words = r.words;
    memcpy(launch->params, r.params, r.words * 4);
    return find_pipeline(twi_gpu_of(backend), &r.spec, &launch->pipeline, error);
}

tnw_status twi_gpu_describe(twi_backend *backend, const twi_kernel *kernel, twi_text *text,
                            twi_error *error) {
    recipe r;
    write_recipe(twi_gpu_of(backend), kernel, &r);
    twi_text shader = {0};
    tnw_status status = twi_generate(&r.spec, &shader, error);
    if (status == TNW_OK)
        twi_text_printf(text, "// kernel: %u workgroups of %d invocations\n%s\n",
                        (unsigned)r.grid.end_group, r.spec.variant.threads, shader.chars);
    twi_text_free(&shader);
    return text->failed ? twi_out_of_memory(error) : status;
}
