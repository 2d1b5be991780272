/* Compiling shaders, on several threads.
 *
 * wgpu lets any thread create modules and pipelines, and holds no lock while it compiles. But a
 * device has one stack of error scopes for all threads, so only the calling thread pushes and pops
 * them, and an error that they catch may come from any shader of the batch. */
#include "base/threads/threads.h"
#include "gpu/driver/wgpu/internal.h"

#include <stdlib.h>
#include <string.h>

/* A guess at the time of a compile, which is always long enough to be worth a thread. */
static const double COMPILE_SECONDS = 0.05;

typedef struct batch {
    twi_wgpu *wgpu;
    twi_compile_job *jobs;
    size_t count;
} batch;

static WGPUBindGroupLayout create_layout(twi_wgpu *wgpu, const twi_shader *shader) {
    static const WGPUBufferBindingType types[] = {[TWI_BIND_PARAMS] = WGPUBufferBindingType_Uniform,
                                                  [TWI_BIND_READ] =
                                                      WGPUBufferBindingType_ReadOnlyStorage,
                                                  [TWI_BIND_WRITE] = WGPUBufferBindingType_Storage};
    WGPUBindGroupLayoutEntry entries[TWI_MAX_BINDINGS];
    for (int i = 0; i < shader->binding_count; i++)
        entries[i] = (WGPUBindGroupLayoutEntry){
            .binding = (uint32_t)i,
            .visibility = WGPUShaderStage_Compute,
            .buffer = {.type = types[shader->kinds[i]],
                       .hasDynamicOffset = shader->kinds[i] == TWI_BIND_PARAMS}};
    WGPUBindGroupLayoutDescriptor descriptor = {.entryCount = (size_t)shader->binding_count,
                                                .entries = entries};
    return wgpu->api.DeviceCreateBindGroupLayout(wgpu->device, &descriptor);
}

static WGPUShaderModule create_module(twi_wgpu *wgpu, const twi_shader *shader) {
    WGPUShaderSourceWGSL source = {{NULL, WGPUSType_ShaderSourceWGSL},
                                   {shader->source, WGPU_STRLEN}};
    WGPUShaderModuleDescriptor descriptor = {.nextInChain = &source.chain};
    if (shader->trusted)
        return wgpu->api.DeviceCreateShaderModuleTrusted(wgpu->device, &descriptor,
                                                         WGPUShaderRuntimeChecks_None);
    return wgpu->api.DeviceCreateShaderModule(wgpu->device, &descriptor);
}

/* After an error the runtime still gives objects, which are invalid but safe to pass on. */
static void compile_job(void *user, int64_t index, int worker) {
    (void)worker;
    const batch *b = user;
    twi_wgpu *wgpu = b->wgpu;
    const twi_shader *shader = b->jobs[index].shader;
    twi_wgpu_pipeline *made = (twi_wgpu_pipeline *)b->jobs[index].pipeline;
    made->has_params =
        memchr(shader->kinds, TWI_BIND_PARAMS, (size_t)shader->binding_count) != NULL;
    made->layout = create_layout(wgpu, shader);
    WGPUShaderModule module = create_module(wgpu, shader);
    WGPUPipelineLayout layout = wgpu->api.DeviceCreatePipelineLayout(
        wgpu->device, &(WGPUPipelineLayoutDescriptor){.bindGroupLayoutCount = 1,
                                                      .bindGroupLayouts = &made->layout});
    WGPUComputePipelineDescriptor descriptor = {
        .layout = layout,
        .compute = {.module = module, .entryPoint = {shader->entry, WGPU_STRLEN}}};
    made->pipeline = wgpu->api.DeviceCreateComputePipeline(wgpu->device, &descriptor);
    wgpu->api.PipelineLayoutRelease(layout);
    wgpu->api.ShaderModuleRelease(module);
}

void twi_wgpu_release_pipeline(twi_driver *driver, twi_gpu_pipeline *handle) {
    twi_wgpu *wgpu = twi_wgpu_of(driver);
    twi_wgpu_pipeline *pipeline = (twi_wgpu_pipeline *)handle;
    if (pipeline->pipeline && !wgpu->inherited) {
        wgpu->api.ComputePipelineRelease(pipeline->pipeline);
        wgpu->api.BindGroupLayoutRelease(pipeline->layout);
    }
    free(pipeline);
}

/* An interrupt is no failure here: it only leaves the jobs that had not begun uncompiled. */
static tnw_status run_jobs(batch *b, twi_interrupt *interrupt, twi_error *error) {
    for (size_t i = 0; i < b->count; i++) {
        b->jobs[i].pipeline = calloc(1, sizeof(twi_wgpu_pipeline));
        if (!b->jobs[i].pipeline)
            return twi_out_of_memory(error);
    }
    int64_t count = (int64_t)b->count;
    twi_threads *threads = twi_threads_create((int)twi_min(count, twi_usable_processors()));
    if (!threads)
        return twi_out_of_memory(error);
    twi_threads_heed(threads, interrupt);
    twi_catch_errors(b->wgpu);
    twi_threads_run(threads, compile_job, b, count, COMPILE_SECONDS);
    twi_threads_destroy(threads);
    /* The caller's interrupt function may have forked. */
    return b->wgpu->inherited ? twi_refuse_inherited(error) : twi_caught_errors(b->wgpu, error);
}

/* After an error it keeps no pipeline, as it cannot tell which ones are invalid. */
static tnw_status compile_batch(batch b, twi_interrupt *interrupt, twi_error *error) {
    if (b.wgpu->inherited)
        return twi_refuse_inherited(error);
    tnw_status status = run_jobs(&b, interrupt, error);
    for (twi_compile_job *job = b.jobs; job < b.jobs + b.count; job++) {
        const twi_wgpu_pipeline *made = (twi_wgpu_pipeline *)job->pipeline;
        if (made && (status != TNW_OK || !made->pipeline)) {
            twi_wgpu_release_pipeline(&b.wgpu->base, job->pipeline);
            job->pipeline = NULL;
        }
    }
    return status;
}

tnw_status twi_wgpu_create_pipelines(twi_driver *driver, twi_compile_job *jobs, size_t count,
                                     twi_interrupt *interrupt, twi_error *error) {
    twi_wgpu *wgpu = twi_wgpu_of(driver);
    if (count > 1)
        compile_batch((batch){wgpu, jobs, count}, interrupt, error);
    /* If that failed, compiling the shaders one by one finds the one that is at fault. */
    for (size_t i = 0; i < count; i++) {
        if (jobs[i].pipeline)
            continue;
        TWI_TRY(twi_check_interrupt(interrupt, error));
        TWI_TRY(compile_batch((batch){wgpu, &jobs[i], 1}, NULL, error));
    }
    return TNW_OK;
}
