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
        twi_driver_release_pipeline(gpu->driver, pipeline->handle);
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

tnw_status twi_cache_compile(twi_gpu *gpu, const void *key, size_t length, const twi_shader *shader,
                             twi_pipeline **out, twi_error *error) {
    twi_pipeline *pipeline = malloc(sizeof *pipeline + length);
    if (!pipeline)
        return twi_out_of_memory(error);
    *pipeline = (twi_pipeline){.refs = 1, .key_length = length};
    memcpy(pipeline->key, key, length);
    tnw_status status = twi_driver_create_pipeline(gpu->driver, shader, &pipeline->handle, error);
    if (status != TNW_OK) {
        free(pipeline);
        return status;
    }
    gpu->base.stats.compiles++;
    /* Without memory to cache it, the pipeline still works. */
    if (twi_map_put(&gpu->cache.by_key, pipeline->key, length, pipeline)) {
        pipeline->refs++;
        link_newest(&gpu->cache, pipeline);
        twi_cache_trim(gpu, gpu->cache.capacity);
    }
    *out = pipeline;
    return TNW_OK;
}
