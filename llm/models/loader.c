#include "llm/models/loader.h"

#include "runtime/front_end.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static void find_order(llm_loader *loader, const llm_config *c) {
    int64_t pairs = c->rotary_depth / 2, half = c->depth / 2;
    bool interleaved = c->is_gguf && c->family->interleaved;
    for (int64_t i = 0; i < c->depth; i++) {
        int64_t side = i / half, j = i % half;
        int64_t from = j >= pairs    ? pairs + j + side * (half - pairs)
                       : interleaved ? 2 * j + side
                                     : j + side * pairs;
        loader->order[i] = (uint16_t)from;
        loader->reorders |= from != i;
    }
}

llm_loader *llm_loader_new(tnw_context *ctx, const llm_config *config) {
    llm_loader *loader = calloc(1, sizeof *loader);
    if (loader) {
        loader->ctx = ctx;
        loader->depth = config->depth;
        find_order(loader, config);
    }
    return loader;
}

/* The result belongs to no scope. */
static tnw_tensor *end_target(tnw_context *ctx, llm_target *t) {
    tnw_scope scope = tnw_scope_begin(ctx);
    tnw_tensor *tensor =
        tnw_retain(t->columns ? tnw_upload_end(t->upload)
                              : tnw_from_host(ctx, TNW_F32, TNW_SHAPE(t->rows), t->values));
    tnw_scope_end(scope);
    free(t->values);
    t->values = NULL;
    t->upload = NULL;
    return tensor;
}

void llm_loader_free(llm_loader *loader) {
    if (!loader)
        return;
    for (size_t i = 0; i < loader->targets.count; i++) {
        llm_target *t = loader->targets.items[i];
        if (t->upload)
            tnw_release(end_target(loader->ctx, t));
        if (t->tensor)
            tnw_release(*t->tensor);
        free(t->values);
    }
    free((void *)loader->targets.items);
    free(loader->parts.items);
    free(loader->held);
    free(loader->widened);
    twi_arena_free(&loader->arena);
    free(loader);
}

llm_target *llm_loader_add_target(llm_loader *loader, llm_target target) {
    llm_target *added = twi_arena_alloc(&loader->arena, sizeof *added);
    if (!added || !TWI_PUSH(loader->targets, added))
        return NULL;
    *added = target;
    return added;
}

bool llm_loader_add_part(llm_loader *loader, llm_part part) {
    part.target->parts_left++;
    part.is_turned &= loader->reorders;
    return TWI_PUSH(loader->parts, part);
}

static int by_place(const void *a, const void *b) {
    const llm_range *x = &((const llm_part *)a)->range, *y = &((const llm_part *)b)->range;
    return x->file != y->file ? x->file - y->file
                              : (x->offset > y->offset) - (x->offset < y->offset);
}

void llm_loader_start(llm_loader *loader) {
    qsort(loader->parts.items, loader->parts.count, sizeof(llm_part), by_place);
}

llm_range llm_loader_wanted(const llm_loader *loader) {
    if (loader->part == loader->parts.count)
        return (llm_range){0};
    llm_range whole = loader->parts.items[loader->part].range;
    return (llm_range){whole.file, whole.offset + loader->byte, whole.bytes - loader->byte};
}

/* ---- Rows ---- */

static void widen(float *out, tnw_dtype dtype, const char *data, int64_t count) {
    if (dtype == TNW_F32) {
        memcpy(out, data, (size_t)count * sizeof *out);
        return;
    }
    for (int64_t i = 0; i < count; i++) {
        uint16_t half;
        memcpy(&half, data + 2 * i, sizeof half);
        if (dtype == TNW_F16)
            out[i] = twi_front_from_f16(half);
        else
            memcpy(out + i, &(uint32_t){(uint32_t)half << 16}, sizeof *out);
    }
}

static size_t row_bytes(const llm_part *part) {
    return (size_t)(part->range.bytes / (uint64_t)part->rows);
}

static int64_t rows_held(const llm_loader *loader, const llm_part *part) {
    return part->is_turned ? loader->depth : 1;
}

/* The upload keeps a failure. */
static void put_row(const llm_loader *loader, const llm_part *part, int64_t row, const char *data) {
    const llm_target *t = part->target;
    if (!t->columns) {
        float value;
        widen(&value, part->dtype, data, 1);
        for (int64_t copy = 0; copy < part->copies; copy++)
            t->values[part->first_row + copy * part->rows + row] = value + t->offset;
    } else if (loader->widened) {
        widen(loader->widened, part->dtype, data, t->columns);
        tnw_quantize_blocks(t->dtype, loader->widened, t->columns, loader->widened);
        tnw_upload_write(t->upload, loader->widened, (size_t)tnw_dtype_bytes(t->dtype, t->columns));
    } else {
        tnw_upload_write(t->upload, data, row_bytes(part));
    }
}

static void put_by_rows(const llm_loader *loader, const llm_part *part, const char *data,
                        size_t bytes) {
    int64_t rows = rows_held(loader, part);
    size_t row_size = row_bytes(part), size = row_size * (size_t)rows;
    size_t filled = (size_t)(loader->byte % size);
    int64_t first = (int64_t)(loader->byte / size) * rows;
    for (size_t at = 0, taken; at < bytes; at += taken, filled = 0, first += rows) {
        taken = bytes - at < size - filled ? bytes - at : size - filled;
        memcpy(loader->held + filled, data + at, taken);
        for (int64_t i = 0; i < rows && filled + taken == size; i++)
            put_row(loader, part, first + i,
                    loader->held + (rows > 1 ? loader->order[i] : 0) * row_size);
    }
}

/* ---- Parts ---- */

static bool begin_part(llm_loader *loader, const llm_part *part) {
    llm_target *t = part->target;
    bool quantizes = t->columns && t->dtype != part->dtype;
    if (t->columns && !t->upload)
        t->upload = tnw_upload_begin(loader->ctx, t->dtype, TNW_SHAPE(t->rows, t->columns));
    if (!t->columns && !t->values)
        t->values = calloc((size_t)t->rows, sizeof(float));
    if (t->upload)
        twi_front_upload_part(t->upload, part->first_row * t->columns, part->rows * t->columns);
    if (quantizes && !(loader->widened = malloc((size_t)t->columns * sizeof(float))))
        return false;
    if ((quantizes || part->is_turned || !t->columns) &&
        !(loader->held = calloc((size_t)rows_held(loader, part), row_bytes(part))))
        return false;
    return t->upload || t->values;
}

static void end_part(llm_loader *loader, const llm_part *part) {
    free(loader->held);
    free(loader->widened);
    loader->held = NULL;
    loader->widened = NULL;
    loader->byte = 0;
    loader->part++;
    part->target->parts_left--;
}

/* No element of a normalised row is larger than the root of the row's length. */
static double excess_of(const llm_target *norm) {
    float most = 0; /* GCC 12 for Arm crashes on this loop in double. */
    double excess = 1;
    for (int64_t i = 0; i < norm->rows; i++)
        most = fmaxf(most, fabsf(norm->values[i]));
    while (isfinite(most) && most * sqrt((double)norm->rows) > 32768 * excess)
        excess *= 2;
    return excess;
}

bool llm_loader_feed(llm_loader *loader, const void *data, size_t bytes, twi_error *failure) {
    uint64_t wanted = llm_loader_wanted(loader).bytes;
    if (!wanted || bytes > wanted)
        return twi_reject(failure, TNW_ERROR_VALUE, "the model was given more bytes than it wants");
    if (!bytes)
        return true;
    const llm_part *part = &loader->parts.items[loader->part];
    llm_target *t = part->target;
    if (!loader->byte && !begin_part(loader, part))
        return twi_reject_no_memory(failure);
    if (loader->held)
        put_by_rows(loader, part, data, bytes);
    bool failed =
        t->upload && tnw_upload_write(t->upload, data, loader->held ? 0 : bytes) != TNW_OK;
    loader->byte += bytes;
    if (bytes == wanted)
        end_part(loader, part);
    if (!t->tensor || (t->parts_left && !failed))
        return true;
    if (t->excess)
        *t->excess = excess_of(t);
    const char *error = tnw_tensor_error(*t->tensor = end_target(loader->ctx, t));
    return !error || twi_reject(failure, tnw_tensor_status(*t->tensor), "cannot load %s: %s",
                                part->name, error);
}
