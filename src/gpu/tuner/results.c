/* The table of results, and its file. */
#include "base/system/system.h"
#include "gpu/cache_folder.h"
#include "gpu/tuner/tuning.h"

#include <stdio.h>
#include <stdlib.h>

static twi_tuned *add_result(twi_tuner *tuner, const twi_tuned *result) {
    twi_tuned *added = malloc(sizeof *added);
    if (added && TWI_RESERVE(tuner->results, tuner->results.count + 1)) {
        *added = *result;
        if (twi_map_put(&tuner->by_class, added->shape_class, strlen(added->shape_class), added))
            return tuner->results.items[tuner->results.count++] = added;
    }
    free(added);
    return NULL;
}

twi_tuned *twi_tuned_put(twi_gpu *gpu, const twi_tuned *result) {
    twi_tuned *kept = twi_tuned_find(gpu->tuner, result->shape_class);
    gpu->tuner->changes++;
    if (kept)
        *kept = *result;
    else
        kept = add_result(gpu->tuner, result);
    if (!kept)
        return NULL;
    snprintf(kept->family, sizeof kept->family, "%.*s", (int)strcspn(result->shape_class, " "),
             result->shape_class);
    const char *space = strchr(kept->shape_class, ' ');
    kept->report.family = kept->family;
    kept->report.shape_class = space ? space + 1 : "";
    kept->report.variant = kept->name;
    gpu->base.stats.tuned_entries = gpu->tuner->results.count;
    return kept;
}

void twi_tuned_forget(twi_gpu *gpu) {
    twi_tuner *tuner = gpu->tuner;
    for (size_t i = 0; i < tuner->results.count; i++)
        free(tuner->results.items[i]);
    free((void *)tuner->results.items);
    twi_map_free(&tuner->by_class);
    memset(&tuner->results, 0, sizeof tuner->results);
    tuner->latest = NULL;
    tuner->changes++;
    gpu->base.stats.tuned_entries = 0;
}

tnw_status twi_tuned_locate(twi_gpu *gpu, twi_error *error) {
    twi_tuner *tuner = gpu->tuner;
    twi_tuned_identity(&gpu->base.info, &tuner->identity);
    if (tuner->identity.failed)
        return twi_out_of_memory(error);
    twi_cache_path(&tuner->path, "tuning", twi_hash(tuner->identity.chars, tuner->identity.length),
                   "txt");
    return tuner->path.failed ? twi_out_of_memory(error) : TNW_OK;
}

void twi_tuned_load(twi_gpu *gpu) {
    twi_error ignored;
    twi_input file;
    if (!gpu->tuner->path.length ||
        twi_input_open(gpu->tuner->path.chars, &file, &ignored) != TNW_OK)
        return;
    size_t size = (size_t)file.size;
    char *text = size ? malloc(size) : NULL;
    if (text && twi_input_read(&file, 0, text, size, &ignored) == TNW_OK)
        twi_tuned_parse(gpu, text, size, false, &ignored);
    free(text);
    twi_input_close(&file);
}

static tnw_status save_text(const char *path, const twi_text *text, twi_error *error) {
    if (text->failed)
        return twi_out_of_memory(error);
    return twi_save_bytes(path, text->chars, text->length, error);
}

void twi_tuned_save(twi_gpu *gpu) {
    twi_tuner *tuner = gpu->tuner;
    if (!tuner->path.length)
        return;
    twi_tuned_load(gpu); /* Another process may have added results. */
    twi_text text = {0};
    twi_error error;
    twi_tuned_format(tuner, false, &text);
    twi_make_folders_for(tuner->path.chars);
    tuner->unsaved.code = TNW_OK;
    if (save_text(tuner->path.chars, &text, &error) != TNW_OK)
        twi_fail(&tuner->unsaved, error.code, "tune: %s: %s", tuner->path.chars, error.message);
    twi_text_free(&text);
}

tnw_status twi_tuned_clear(twi_gpu *gpu, twi_error *error) {
    const twi_text *path = &gpu->tuner->path;
    twi_error cause;
    twi_tuned_forget(gpu);
    if (path->length && twi_remove_file(path->chars, &cause) != TNW_OK)
        return twi_fail(error, cause.code, "tune: %s: %s", path->chars, cause.message);
    return TNW_OK;
}
