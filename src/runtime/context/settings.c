#include "runtime/context/settings.h"

#include "base/system/environment.h"
#include "gpu/gpu.h"

#include <stdlib.h>
#include <string.h>

#define MIB ((uint64_t)1 << 20)

typedef struct preset {
    const char *name;
    tnw_power power;
    uint64_t buffer_bytes, binding_bytes;
    uint32_t workgroups, invocations, workgroup_bytes, storage_buffers;
    uint64_t pool_bytes; /* 0 for the back end's own choice */
} preset;

static const preset presets[] = {
    {"auto"},
    {"portable", TNW_POWER_DEFAULT, 256 * MIB, 128 * MIB, 65535, 256, 16384, 8, 256 * MIB},
    {"mobile", TNW_POWER_LOW, 256 * MIB, 128 * MIB, 65535, 128, 16384, 8, 32 * MIB},
    {"desktop", TNW_POWER_HIGH, .pool_bytes = 4096 * MIB},
};

static const preset *preset_named(const char *name) {
    for (size_t i = 0; name && i < TWI_COUNT(presets); i++)
        if (!strcmp(presets[i].name, name))
            return &presets[i];
    return NULL;
}

/* The option's value, else the variable's, else the preset's. Leaves `error` alone unless it fails.
 */
static uint64_t limit(uint64_t given, const char *variable, uint64_t most, uint64_t otherwise,
                      twi_error *error) {
    const char *text = twi_getenv(variable);
    if (given || !text || !*text)
        return given ? given : otherwise;
    uint64_t value = strtoull(text, NULL, 10);
    if (text[strspn(text, "0123456789")] || value == 0 || value > most)
        twi_fail(error, TNW_ERROR_VALUE, "open: %s must be a whole number from 1 to %llu, not '%s'",
                 variable, (unsigned long long)most, text);
    return value;
}

tnw_status twi_resolve_limits(tnw_options *options, twi_error *error) {
    if (!options->preset || !*options->preset)
        options->preset = twi_getenv("TENWEFT_PRESET");
    if (!options->preset || !*options->preset)
        options->preset = "auto";
    const preset *p = preset_named(options->preset);
    if (!p)
        return twi_fail(error, TNW_ERROR_VALUE,
                        "open: unknown preset '%s'; there are auto, portable, mobile and desktop",
                        options->preset);
    tnw_options *o = options;
    error->code = TNW_OK;
    o->preset = p->name;
    o->power = o->power ? o->power : p->power;
    o->max_buffer_bytes =
        limit(o->max_buffer_bytes, "TENWEFT_MAX_BUFFER_BYTES", INT64_MAX, p->buffer_bytes, error);
    o->max_binding_bytes = limit(o->max_binding_bytes, "TENWEFT_MAX_BINDING_BYTES", INT64_MAX,
                                 p->binding_bytes, error);
    o->max_workgroups = (uint32_t)limit(o->max_workgroups, "TENWEFT_MAX_WORKGROUPS", UINT32_MAX,
                                        p->workgroups, error);
    o->max_invocations = (uint32_t)limit(o->max_invocations, "TENWEFT_MAX_INVOCATIONS", UINT32_MAX,
                                         p->invocations, error);
    o->max_workgroup_bytes = (uint32_t)limit(o->max_workgroup_bytes, "TENWEFT_MAX_WORKGROUP_BYTES",
                                             UINT32_MAX, p->workgroup_bytes, error);
    o->max_storage_buffers = (uint32_t)limit(o->max_storage_buffers, "TENWEFT_MAX_STORAGE_BUFFERS",
                                             UINT32_MAX, p->storage_buffers, error);
    return error->code;
}

tnw_status twi_apply_environment(tnw_context *ctx, twi_error *error) {
    const preset *p = preset_named(ctx->preset);
    const char *fusion = twi_getenv("TENWEFT_FUSION");
    if (fusion && *fusion && strcmp(fusion, "0") && strcmp(fusion, "1"))
        return twi_fail(error, TNW_ERROR_VALUE, "open: TENWEFT_FUSION must be 0 or 1, not '%s'",
                        fusion);
    ctx->graph.unfused = fusion && *fusion == '0';
    if (p && p->pool_bytes)
        ctx->backend->pool->most_idle_bytes = (int64_t)p->pool_bytes;
    return TNW_OK;
}

void tnw_set_fusion(tnw_context *ctx, bool on) {
    if (ctx && ctx->opened)
        ctx->graph.unfused = !on;
}

void tnw_require_watch(tnw_context *ctx, bool on) {
    if (ctx && ctx->graph.destroy)
        ctx->requires_watch = on;
}

tnw_status tnw_set_precision(tnw_context *ctx, tnw_precision precision) {
    twi_error error;
    if (twi_check_open(ctx, &error) != TNW_OK)
        return twi_report(ctx, &error);
    if (precision != TNW_PRECISION_FULL && precision != TNW_PRECISION_HALF) {
        twi_fail(&error, TNW_ERROR_VALUE, "set_precision: %d is no precision", (int)precision);
        return twi_report(ctx, &error);
    }
    ctx->half_precision = precision == TNW_PRECISION_HALF;
    return TNW_OK;
}

void tnw_set_int8_activations(tnw_context *ctx, bool on) {
    if (ctx && ctx->opened)
        ctx->int8_activations = on;
}

static twi_gpu *gpu_of(tnw_context *ctx) {
    return ctx && ctx->opened && ctx->backend->info.kind != TNW_DEVICE_CPU
               ? twi_gpu_of(ctx->backend)
               : NULL;
}

void tnw_set_pipeline_cache_size(tnw_context *ctx, size_t count) {
    twi_gpu *gpu = gpu_of(ctx);
    if (gpu) {
        gpu->cache.capacity = count;
        twi_cache_trim(gpu, count);
    }
}

void tnw_clear_pipeline_cache(tnw_context *ctx) {
    if (gpu_of(ctx))
        twi_cache_trim(gpu_of(ctx), 0);
}

static int64_t signed_bytes(uint64_t bytes) {
    return bytes > INT64_MAX ? INT64_MAX : (int64_t)bytes;
}

/* Sets the cap of both pools, unless it is negative, and trims them to `kept` bytes. */
static void limit_pools(tnw_context *ctx, int64_t cap, int64_t kept) {
    if (!ctx || !ctx->opened)
        return;
    twi_pool *pools[] = {ctx->backend->pool, gpu_of(ctx) ? &gpu_of(ctx)->staging : NULL};
    for (size_t i = 0; i < TWI_COUNT(pools) && pools[i]; i++) {
        if (cap >= 0)
            pools[i]->most_idle_bytes = cap;
        twi_pool_trim(pools[i], kept);
    }
}

void tnw_set_pool_bytes(tnw_context *ctx, uint64_t bytes) {
    limit_pools(ctx, signed_bytes(bytes), signed_bytes(bytes));
}

void tnw_clear_pool(tnw_context *ctx) {
    if (ctx && ctx->opened) {
        twi_forget_constants(&ctx->graph);
        twi_pool_drop_workspace(ctx->backend->pool);
    }
    limit_pools(ctx, -1, 0);
}

void tnw_set_memory_budget(tnw_context *ctx, uint64_t bytes) {
    if (!ctx || !ctx->opened)
        return;
    twi_pool *pool = ctx->backend->pool;
    pool->budget = signed_bytes(bytes);
    ctx->backend->stats.memory_budget = bytes;
    if (bytes && ctx->backend->stats.bytes_live > bytes)
        twi_pool_drop_workspace(pool);
    if (bytes)
        twi_pool_trim(pool, twi_max(pool->budget - (int64_t)ctx->backend->stats.bytes_live, 0));
}
