/* Compiled pipelines, by whole key. The least recently used go first, but live on while held. */
#include "gpu/gpu.h"

#include <stdlib.h>
#include <string.h>

static void unlink_pipeline(twi_cache *cache, twi_pipeline *pipeline) {
    *(pipeline->older ? &pipeline->older->newer : &cache->oldest) = pipeline->newer;
    *(pipeline->newer ? &pipeline->newer->older : &cache->newest) = pipeline->older;
}

static void link_newest(twi_cache *cache, twi_pipeline *pipeline) {
    pipeline->older = cache->newest;
    pipeline->newer = NULL;
    *(cache->newest ? &cache->newest->newer : &cache->oldest) = pipeline;
    cache->newest = pipeline;
}

void twi_pipeline_release(twi_gpu *gpu, twi_pipeline *pipeline) {
    if (pipeline && --pipeline->refs == 0) {
        if (pipeline->handle)
            gpu->driver->ops->release_pipeline(gpu->driver, pipeline->handle);
        free(pipeline->shader);
        free(pipeline);
    }
}

void twi_cache_trim(twi_gpu *gpu, size_t most) {
    twi_cache *cache = &gpu->cache;
    while (cache->by_key.count > most) {
        twi_pipeline *oldest = cache->oldest;
        unlink_pipeline(cache, oldest);
        twi_map_remove(&cache->by_key, oldest->key, oldest->key_length);
        twi_pipeline_release(gpu, oldest);
    }
    gpu->base.stats.cached_pipelines = cache->by_key.count;
}

twi_pipeline *twi_cache_find(twi_gpu *gpu, const void *key, size_t length) {
    twi_pipeline *pipeline = twi_map_get(&gpu->cache.by_key, key, length);
    if (!pipeline) {
        gpu->base.stats.cache_misses++;
        return NULL;
    }
    gpu->base.stats.cache_hits++;
    unlink_pipeline(&gpu->cache, pipeline);
    link_newest(&gpu->cache, pipeline);
    pipeline->refs++;
    return pipeline;
}

/* The copy and all that it points to are one allocation. */
static twi_shader *copy_shader(const twi_shader *shader) {
    size_t source = strlen(shader->source) + 1, entry = strlen(shader->entry) + 1;
    size_t kinds = (size_t)shader->binding_count;
    twi_shader *copy = malloc(sizeof *copy + source + entry + kinds);
    if (!copy)
        return NULL;
    char *bytes = (char *)(copy + 1);
    *copy = *shader;
    copy->source = memcpy(bytes, shader->source, source);
    copy->entry = memcpy(bytes + source, shader->entry, entry);
    copy->kinds = memcpy(bytes + source + entry, shader->kinds, kinds);
    return copy;
}

static twi_pipeline *new_pipeline(const void *key, size_t length, const twi_shader *shader) {
    twi_pipeline *pipeline = malloc(sizeof *pipeline + length);
    if (!pipeline)
        return NULL;
    *pipeline = (twi_pipeline){.refs = 1, .shader = copy_shader(shader), .key_length = length};
    memcpy(pipeline->key, key, length);
    if (pipeline->shader)
        return pipeline;
    free(pipeline);
    return NULL;
}

/* Without memory to cache it, the pipeline still works. */
static void insert(twi_gpu *gpu, twi_pipeline *pipeline) {
    if (twi_map_put(&gpu->cache.by_key, pipeline->key, pipeline->key_length, pipeline)) {
        pipeline->refs++;
        link_newest(&gpu->cache, pipeline);
        twi_cache_trim(gpu, gpu->cache.capacity);
    }
}

tnw_status twi_cache_add(twi_gpu *gpu, const void *key, size_t length, const twi_shader *shader,
                         twi_pipeline **out, twi_error *error) {
    *out = new_pipeline(key, length, shader);
    if (!*out)
        return twi_out_of_memory(error);
    insert(gpu, *out);
    return TNW_OK;
}

tnw_status twi_cache_compile(twi_gpu *gpu, const void *key, size_t length, const twi_shader *shader,
                             twi_pipeline **out, twi_error *error) {
    twi_pipeline *pipeline = new_pipeline(key, length, shader);
    if (!pipeline)
        return twi_out_of_memory(error);
    tnw_status status = twi_compile_pipelines(gpu, &pipeline, 1, error);
    if (status != TNW_OK) {
        twi_pipeline_release(gpu, pipeline);
        return status;
    }
    insert(gpu, pipeline);
    *out = pipeline;
    return TNW_OK;
}

tnw_status twi_compile_pipelines(twi_gpu *gpu, twi_pipeline *const *pipelines, size_t count,
                                 twi_error *error) {
    twi_compile_job *jobs = calloc(count, sizeof *jobs);
    if (!jobs)
        return twi_out_of_memory(error);
    for (size_t i = 0; i < count; i++)
        jobs[i].shader = pipelines[i]->shader;
    tnw_status status =
        gpu->driver->ops->create_pipelines(gpu->driver, jobs, count, gpu->base.interrupt, error);
    for (size_t i = 0; i < count; i++) {
        if (!jobs[i].pipeline)
            continue;
        pipelines[i]->handle = jobs[i].pipeline;
        free(pipelines[i]->shader);
        pipelines[i]->shader = NULL;
        gpu->base.stats.compiles++;
    }
    free(jobs);
    return status;
}
