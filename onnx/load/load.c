/* Loading, from the first byte to a model that can run. */
#include "onnx/load/load.h"

#include "base/strings/quote.h"
#include "base/system/float_mode.h"
#include "onnx/run/job.h"
#include "runtime/front_end.h"

#include <stdlib.h>

static tnw_onnx no_memory = {.status = TNW_ERROR_MEMORY, .stage = ONNX_LOADED};

/* Starts the message of the model's first failure. */
static twi_text *begin_failure(tnw_onnx *model, tnw_status code) {
    model->status = code;
    model->stage = ONNX_LOADED;
    if (model->path.length)
        twi_text_printf(&model->message, "%s: ", twi_quote(model->path.chars).text);
    return &model->message;
}

void onnx_load_fail(tnw_onnx *model, const twi_error *error) {
    if (model && !model->status && error->code)
        twi_text_add(begin_failure(model, error->code), error->message);
}

void onnx_load_name(tnw_onnx *model, const char *path) {
    if (model && model->refs)
        twi_text_add(&model->path, path);
}

static void refuse_unsupported(tnw_onnx *model) {
    const onnx_reader *r = &model->reader;
    twi_text *message = begin_failure(model, TNW_ERROR_UNSUPPORTED);
    twi_text_add(message, "the model has what is not supported: ");
    for (size_t i = 0; i < r->unsupported.count; i++)
        twi_text_printf(message, "%s%s", i ? "; " : "", r->unsupported.items[i]);
}

tnw_onnx *tnw_onnx_begin(tnw_context *ctx, const tnw_onnx_options *options) {
    tnw_onnx *model = calloc(1, sizeof *model);
    tnw_dtype dtype = options ? options->dtype : TNW_NO_DTYPE;
    if (!model)
        return &no_memory;
    model->refs = 1;
    model->ctx = model->reader.ctx = ctx;
    model->reader.halves = dtype == TNW_F16;
    twi_front_retain(ctx);
    if (ctx && tnw_context_status(ctx) != TNW_OK)
        twi_fail(&model->reader.error, tnw_context_status(ctx), "%s", tnw_last_error(ctx));
    else if (dtype && dtype != TNW_F16)
        twi_fail(&model->reader.error, TNW_ERROR_TYPE,
                 "the dtype of a model's weights can be f16, or as the file has it; not %s",
                 tnw_dtype_name(dtype));
    onnx_load_fail(model, &model->reader.error);
    return model;
}

tnw_status tnw_onnx_write(tnw_onnx *model, const void *data, size_t bytes) {
    if (tnw_onnx_status(model) != TNW_OK || !bytes)
        return tnw_onnx_status(model);
    if (model->stage == ONNX_LOADED)
        return TNW_ERROR_VALUE;
    onnx_reader *r = &model->reader;
    if (!data)
        twi_fail(&r->error, TNW_ERROR_VALUE, "the data is NULL");
    else
        TWI_IN_DEFAULT_MODE(
            (model->stage == ONNX_READING_MODEL ? onnx_stream_write : onnx_external_write)(
                r, (onnx_bytes){data, (const uint8_t *)data + bytes}));
    onnx_load_fail(model, &r->error);
    return model->status;
}

typedef void step(tnw_onnx *model);

static void take_steps(tnw_onnx *model, step *const *steps) {
    for (; *steps && !model->reader.error.code; steps++)
        (*steps)(model);
}

static void end_model_file(tnw_onnx *model) {
    onnx_reader *r = &model->reader;
    onnx_stream_end(r);
    take_steps(model, (step *const[]){onnx_resolve, onnx_schedule, onnx_find_host_needs,
                                      onnx_find_weights, onnx_describe, NULL});
    model->stage = ONNX_READING_DATA;
    /* What could not be read is the likely cause of any name that is then missing. */
    if (r->unsupported.count && (!r->error.code || (r->has_graph && model->slots.count)))
        refuse_unsupported(model);
    else if (!r->error.code)
        onnx_external_begin(r);
    if (!model->status)
        onnx_list_files(model);
}

static void end_file(tnw_onnx *model) {
    onnx_reader *r = &model->reader;
    if (model->stage == ONNX_READING_MODEL)
        end_model_file(model);
    if (!model->status && !r->error.code && model->ctx)
        onnx_external_next(r);
    if (model->status || r->error.code || r->location)
        return;
    model->stage = ONNX_LOADED;
    free(r->gatherer.buffer.items);
    r->gatherer = (onnx_gatherer){0};
    if (model->ctx)
        take_steps(model,
                   (step *const[]){onnx_repack_weights, onnx_upload_weights, onnx_join_projections,
                                   onnx_schedule, onnx_fold, onnx_share_projections, onnx_merge,
                                   onnx_rewrite, onnx_schedule, onnx_publish_weights, NULL});
}

const char *tnw_onnx_next_file(tnw_onnx *model) {
    if (!model || model->stage == ONNX_LOADED)
        return NULL;
    TWI_IN_DEFAULT_MODE(end_file(model));
    onnx_load_fail(model, &model->reader.error);
    return model->stage == ONNX_LOADED ? NULL : model->reader.location;
}

tnw_onnx *tnw_onnx_load_memory(tnw_context *ctx, const void *data, size_t bytes,
                               const tnw_onnx_options *options) {
    tnw_onnx *model = tnw_onnx_begin(ctx, options);
    tnw_onnx_write(model, data, bytes);
    const char *location = tnw_onnx_next_file(model);
    if (location)
        twi_text_printf(begin_failure(model, TNW_ERROR_VALUE),
                        "the model has external data in %s: load it by its path",
                        twi_quote(location).text);
    return model;
}

void tnw_onnx_close(tnw_onnx *model) {
    if (!model || !model->refs || --model->refs)
        return;
    onnx_replays_free(model->replays);
    for (size_t i = 0; i < model->slots.count; i++)
        onnx_value_release(model->slots.items[i]->folded);
    for (size_t i = 0; i < model->nodes.count; i++)
        tnw_variable_release(model->nodes.items[i]->generator);
    free((void *)model->slots.items);
    free((void *)model->nodes.items);
    free(model->ops.items);
    twi_map_free(&model->op_places);
    twi_map_free(&model->by_name);
    twi_text_free(&model->message);
    twi_text_free(&model->path);
    onnx_reader_free(&model->reader);
    twi_front_release(model->ctx);
    free(model);
}

tnw_status tnw_onnx_status(const tnw_onnx *model) {
    return !model ? TNW_ERROR_VALUE : model->message.failed ? TNW_ERROR_MEMORY : model->status;
}

const char *tnw_onnx_error(const tnw_onnx *model) {
    if (!model)
        return "the model is NULL";
    return model->message.failed || !model->refs ? twi_no_memory.message : model->message.chars;
}

const tnw_onnx_info *tnw_onnx_describe(const tnw_onnx *model) {
    return model && model->described ? &model->info : NULL;
}
