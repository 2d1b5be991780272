#include "llm/models/loader.h"

#include <stdlib.h>
#include <string.h>

llm_loader *llm_loader_new(tnw_context *ctx, const llm_config *config, int most_loads) {
    llm_loader *loader = calloc(1, sizeof *loader + (size_t)most_loads * sizeof(llm_load));
    if (loader) {
        loader->ctx = ctx;
        loader->config = config;
    }
    return loader;
}

/* The result belongs to no scope. */
static tnw_tensor *end_upload(llm_loader *loader) {
    tnw_scope scope = tnw_scope_begin(loader->ctx);
    tnw_tensor *tensor = tnw_retain(tnw_upload_end(loader->upload));
    tnw_scope_end(scope);
    loader->upload = NULL;
    return tensor;
}

void llm_loader_free(llm_loader *loader) {
    if (!loader)
        return;
    if (loader->upload)
        tnw_release(end_upload(loader));
    for (int i = 0; i < loader->count; i++)
        tnw_release(*loader->loads[i].target);
    free(loader->head);
    free(loader);
}

void llm_loader_add(llm_loader *loader, tnw_tensor **target, const tnw_file_tensor *part,
                    bool interleaved) {
    int index = loader->count;
    while (index > 0 && loader->loads[index - 1].target != target)
        index--;
    llm_load *load = &loader->loads[index ? index - 1 : loader->count++];
    load->target = target;
    load->interleaved[load->part_count] = interleaved;
    load->parts[load->part_count++] = part;
}

bool llm_loader_has(const llm_loader *loader, const tnw_file_tensor *part) {
    for (int i = 0; i < loader->count; i++)
        for (int p = 0; p < loader->loads[i].part_count; p++)
            if (loader->loads[i].parts[p] == part)
                return true;
    return false;
}

uint64_t llm_loader_wanted(const llm_loader *loader, uint64_t *offset) {
    if (loader->load == loader->count)
        return 0;
    const tnw_file_tensor *part = loader->loads[loader->load].parts[loader->part];
    *offset = part->offset + loader->byte;
    return part->bytes - loader->byte;
}

static tnw_upload *begin_upload(tnw_context *ctx, const llm_load *load) {
    const tnw_file_tensor *first = load->parts[0];
    int64_t shape[2] = {0, first->shape[first->rank - 1]};
    for (int p = 0; p < load->part_count; p++)
        shape[0] += load->parts[p]->shape[0];
    return tnw_upload_begin(ctx, first->dtype, shape, first->rank);
}

static size_t row_bytes(const tnw_file_tensor *part) {
    return (size_t)(part->bytes / (uint64_t)part->shape[0]);
}

static tnw_status write_head(const llm_loader *loader, size_t row_size) {
    size_t turned = (size_t)loader->config->rotary_depth, pairs = turned / 2;
    tnw_status status = TNW_OK;
    for (size_t i = 0; i < (size_t)loader->config->depth && status == TNW_OK; i++) {
        size_t row = i < turned ? i % pairs * 2 + i / pairs : i;
        status = tnw_upload_write(loader->upload, loader->head + row * row_size, row_size);
    }
    return status;
}

static tnw_status write_interleaved(const llm_loader *loader, size_t row_size, const char *data,
                                    size_t bytes) {
    size_t head_size = row_size * (size_t)loader->config->depth;
    size_t filled = (size_t)(loader->byte % head_size);
    tnw_status status = TNW_OK;
    for (size_t at = 0, taken; at < bytes && status == TNW_OK; at += taken, filled = 0) {
        taken = bytes - at < head_size - filled ? bytes - at : head_size - filled;
        memcpy(loader->head + filled, data + at, taken);
        if (filled + taken == head_size)
            status = write_head(loader, row_size);
    }
    return status;
}

static void end_part(llm_loader *loader) {
    free(loader->head);
    loader->head = NULL;
    loader->byte = 0;
    loader->part++;
}

static bool end_load(llm_loader *loader, const char *name, twi_error *failure) {
    tnw_tensor *tensor = *loader->loads[loader->load++].target = end_upload(loader);
    loader->part = 0;
    const char *error = tnw_tensor_error(tensor);
    return !error ||
           twi_reject(failure, tnw_tensor_status(tensor), "cannot load %s: %s", name, error);
}

bool llm_loader_feed(llm_loader *loader, const void *data, size_t bytes, twi_error *failure) {
    uint64_t offset, wanted = llm_loader_wanted(loader, &offset);
    if (!wanted || bytes > wanted)
        return twi_reject(failure, TNW_ERROR_VALUE, "the model was given more bytes than it wants");
    const llm_load *load = &loader->loads[loader->load];
    const tnw_file_tensor *part = load->parts[loader->part];
    if (load->interleaved[loader->part] && !loader->head &&
        !(loader->head = calloc((size_t)loader->config->depth, row_bytes(part))))
        return twi_reject_no_memory(failure);
    if (!loader->upload)
        loader->upload = begin_upload(loader->ctx, load);
    tnw_status status = loader->head ? write_interleaved(loader, row_bytes(part), data, bytes)
                                     : tnw_upload_write(loader->upload, data, bytes);
    loader->byte += bytes;
    if (bytes == wanted)
        end_part(loader);
    return (status == TNW_OK && loader->part < load->part_count) ||
           end_load(loader, part->name, failure);
}
