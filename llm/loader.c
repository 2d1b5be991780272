#include "loader.h"

#include <stdlib.h>

llm_loader *llm_loader_new(tnw_context *ctx, int most_loads) {
    llm_loader *loader = calloc(1, sizeof *loader + (size_t)most_loads * sizeof(llm_load));
    if (loader)
        loader->ctx = ctx;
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
    free(loader);
}

void llm_loader_add(llm_loader *loader, tnw_tensor **target, const tnw_file_tensor *part) {
    int index = loader->count;
    while (index > 0 && loader->loads[index - 1].target != target)
        index--;
    llm_load *load = &loader->loads[index ? index - 1 : loader->count++];
    load->target = target;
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

bool llm_loader_feed(llm_loader *loader, const void *data, size_t bytes, llm_failure *failure) {
    uint64_t offset, wanted = llm_loader_wanted(loader, &offset);
    if (!wanted || bytes > wanted)
        return llm_fail(failure, "the model was given more bytes than it wants");
    const llm_load *load = &loader->loads[loader->load];
    const char *name = load->parts[loader->part]->name;
    if (!loader->upload)
        loader->upload = begin_upload(loader->ctx, load);
    if (tnw_upload_write(loader->upload, data, bytes) == TNW_OK) {
        loader->byte = bytes < wanted ? loader->byte + bytes : 0;
        if (bytes < wanted || ++loader->part < load->part_count)
            return true;
    }
    *load->target = end_upload(loader);
    loader->load++;
    loader->part = 0;
    const char *error = tnw_tensor_error(*load->target);
    return !error || llm_fail(failure, "cannot load %s: %s", name, error);
}
