/* Compiled pipelines, kept on disk between runs.
 *
 * An adapter has one file, which is replaced whole, so of two processes the later one wins. Neither
 * wgpu nor a GPU's driver checks the bytes that it is given, so a header does. No failure here is
 * an error: the pipelines are just compiled again. */
#include "base/map.h"
#include "base/system/clock.h"
#include "base/system/system.h"
#include "gpu/cache_folder.h"
#include "gpu/driver/native/native.h"

#include <stdlib.h>

typedef struct header {
    uint64_t key, data_hash;
} header;

static uint64_t with_text(uint64_t hash, const char *text) {
    return twi_mix(hash, (int64_t)twi_hash(text, strlen(text)));
}

/* The whole file, to free; NULL if it is missing, damaged or of another driver. */
static header *read_file(const twi_disk_cache *cache, size_t *data_bytes) {
    twi_error ignored;
    twi_input file;
    if (twi_input_open(cache->path.chars, &file, &ignored) != TNW_OK)
        return NULL;
    bool fits = file.size > sizeof(header) && file.size <= sizeof(header) + TWI_DISK_CACHE_BYTES;
    header *whole = fits ? malloc((size_t)file.size) : NULL;
    *data_bytes = (size_t)file.size - sizeof(header);
    bool is_sound =
        whole && twi_input_read(&file, 0, whole, (size_t)file.size, &ignored) == TNW_OK &&
        whole->key == cache->key && whole->data_hash == twi_hash(whole + 1, *data_bytes);
    twi_input_close(&file);
    if (is_sound)
        return whole;
    free(whole);
    return NULL;
}

void twi_open_disk_cache(twi_native *native, const tnw_device_info *device) {
    twi_disk_cache *cache = &native->disk_cache;
    uint64_t adapter = with_text(with_text(0, device->api), device->name);
    cache->key = with_text(with_text(adapter, device->driver), TNW_VERSION);
    twi_cache_path(&cache->path, "pipelines", adapter, "bin");
    cache->is_on = cache->path.length && !cache->path.failed;
    twi_error ignored;
    if (!cache->is_on || twi_catch_errors(native, &ignored) != TNW_OK)
        return;
    size_t bytes;
    header *whole = read_file(cache, &bytes);
    cache->saved_bytes = whole ? bytes : 0;
    native->api.open_cache(native->runtime, whole ? whole + 1 : NULL, cache->saved_bytes);
    cache->is_on = twi_caught_errors(native, &ignored) == TNW_OK;
    free(whole);
}

/* A cache only grows, so one of the same size holds nothing new. Single pipelines cannot be taken
 * out of it, so one that is full is dropped, and the next run begins anew. */
static void write_file(void *user, const void *data, size_t bytes) {
    twi_disk_cache *cache = user;
    twi_error ignored;
    if (bytes > TWI_DISK_CACHE_BYTES) {
        twi_remove_file(cache->path.chars, &ignored);
        cache->is_on = false;
    }
    if (!cache->is_on || bytes == cache->saved_bytes)
        return;
    header start = {cache->key, twi_hash(data, bytes)};
    twi_make_folders_for(cache->path.chars);
    twi_output *output = twi_output_open(cache->path.chars, &ignored);
    cache->is_on = output && twi_output_write(output, &start, sizeof start, &ignored) == TNW_OK &&
                   twi_output_write(output, data, bytes, &ignored) == TNW_OK &&
                   twi_output_commit(output, &ignored) == TNW_OK;
    cache->saved_bytes = bytes;
    twi_output_close(output);
}

static void save(twi_native *native) {
    twi_disk_cache *cache = &native->disk_cache;
    twi_error ignored;
    double start = twi_now();
    if (native->base.failure->code || twi_catch_errors(native, &ignored) != TNW_OK)
        return;
    native->api.read_cache(native->runtime, write_file, cache);
    twi_caught_errors(native, &ignored);
    cache->unsaved_seconds = 0;
    cache->save_seconds = twi_now() - start;
}

/* Many programs never close their device, so this saves as they go, in a tenth of the time. */
void twi_note_compiles(twi_native *native, double seconds) {
    twi_disk_cache *cache = &native->disk_cache;
    cache->unsaved_seconds += seconds;
    if (cache->is_on && cache->unsaved_seconds > 0.02 + 10 * cache->save_seconds)
        save(native);
}

void twi_close_disk_cache(twi_native *native) {
    if (native->disk_cache.is_on && native->disk_cache.unsaved_seconds > 0)
        save(native);
    twi_text_free(&native->disk_cache.path);
}
