/* A loaded model: what it is, its logits, and its end. */
#include "llm/handle.h"

#include "base/system/float_mode.h"
#include "llm/load/reader.h"
#include "runtime/front_end.h"

#include <stdlib.h>

void tnw_llm_close(tnw_llm *model) {
    if (!model || !model->refs || --model->refs)
        return;
    llm_engine_free(&model->engine);
    llm_model_close(model->weights);
    llm_reader_free(model->reader);
    llm_tokenizer_close(model->tokenizer);
    llm_chat_format_free(model->format);
    free(model->end_tokens.items);
    twi_front_release(model->ctx);
    free(model);
}

tnw_status tnw_llm_status(const tnw_llm *model) {
    return !model ? TNW_ERROR_VALUE : !model->refs ? TNW_ERROR_MEMORY : model->error.code;
}

const char *tnw_llm_error(const tnw_llm *model) {
    if (!model || !model->refs)
        return model ? twi_no_memory.message : "the model is NULL";
    return model->error.code ? model->error.message : NULL;
}

const tnw_llm_info *tnw_llm_describe(const tnw_llm *model) {
    static const tnw_llm_info nothing;
    return model ? &model->info : &nothing;
}

const tnw_tokenizer *tnw_llm_tokenizer(const tnw_llm *model) {
    return tnw_llm_status(model) == TNW_OK && !model->reader ? model->tokenizer : NULL;
}

bool llm_can_run(const tnw_llm *model, twi_error *failure) {
    if (tnw_llm_status(model) != TNW_OK)
        return twi_reject(failure, tnw_llm_status(model), "%s", tnw_llm_error(model));
    if (model->reader)
        return twi_reject(failure, TNW_ERROR_VALUE, "the model is still loading");
    return !twi_front_is_recording(model->ctx) ||
           twi_reject(failure, TNW_ERROR_UNSUPPORTED,
                      "a language model cannot run inside a recording or a compiled function");
}

tnw_tensor *tnw_llm_logits(tnw_llm *model, const int32_t *ids, int64_t count) {
    twi_error failure = {0};
    tnw_context *ctx = model ? model->ctx : NULL;
    tnw_tensor *logits = NULL;
    if (llm_can_run(model, &failure) && llm_engine_check(&model->engine, ids, count, &failure))
        TWI_IN_DEFAULT_MODE(logits =
                                llm_engine_run(&model->engine, NULL, ids, count, count, &failure));
    if (!logits)
        return twi_front_error(ctx, &failure);
    tnw_tensor *result = tnw_scope_return(tnw_scope_begin(ctx), logits);
    tnw_release(logits);
    return result;
}
