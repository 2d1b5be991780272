#include "llm/models/model.h"

#include "base/system/float_mode.h"
#include "llm/models/loader.h"
#include "llm/models/tensors.h"

#include <stdlib.h>

static bool plan(llm_model *model, const llm_source *source, tnw_dtype quantize,
                 twi_error *failure) {
    llm_config *c = &model->config;
    const tnw_file *first = NULL;
    if (quantize != TNW_NO_DTYPE && quantize != TNW_Q8_0 && quantize != TNW_Q4_0)
        return twi_reject(failure, TNW_ERROR_VALUE, "quantize must be q8_0 or q4_0");
    if (!llm_check_source(source, &first, failure) ||
        !(source->config ? llm_config_from_json(c, source->config, source->config_length, failure)
                         : llm_config_from_gguf(c, first, failure)))
        return false;
    model->layers = calloc((size_t)c->layers, sizeof *model->layers);
    model->loader = llm_loader_new(model->ctx, c);
    if (!model->layers || !model->loader)
        return twi_reject_no_memory(failure);
    llm_catalog catalog = {0};
    bool ok = llm_catalog_fill(&catalog, source, failure) &&
              llm_plan_tensors(model, &catalog, quantize, failure);
    llm_catalog_free(&catalog);
    return ok;
}

llm_model *llm_model_open(tnw_context *ctx, const llm_source *source, tnw_dtype quantize,
                          twi_error *failure) {
    llm_model *model = calloc(1, sizeof *model);
    if (!model) {
        twi_reject_no_memory(failure);
        return NULL;
    }
    model->ctx = ctx;
    bool ok;
    TWI_IN_DEFAULT_MODE(ok = plan(model, source, quantize, failure));
    if (!ok) {
        llm_model_close(model);
        return NULL;
    }
    llm_loader_start(model->loader);
    return model;
}

llm_range llm_model_wanted(const llm_model *model) { return llm_loader_wanted(model->loader); }

static bool divide_frequencies(llm_model *model, twi_error *failure) {
    for (int kind = 0; kind < LLM_ROTARY_KINDS; kind++) {
        const llm_target *divisors = model->loader->divisors[kind];
        for (int64_t j = 0; divisors && j < divisors->rows; j++) {
            if (!(divisors->values[j] > 0))
                return twi_reject(failure, TNW_ERROR_FORMAT,
                                  "a divisor of the rotary frequencies is %g", divisors->values[j]);
            model->config.rotaries[kind].frequencies[j] /= divisors->values[j];
        }
    }
    return true;
}

static bool feed(llm_model *model, const void *data, size_t bytes, twi_error *failure) {
    if (!llm_loader_feed(model->loader, data, bytes, failure))
        return false;
    model->bytes_loaded += bytes;
    return model->bytes_loaded < model->bytes || divide_frequencies(model, failure);
}

bool llm_model_feed(llm_model *model, const void *data, size_t bytes, twi_error *failure) {
    bool ok;
    TWI_IN_DEFAULT_MODE(ok = feed(model, data, bytes, failure));
    return ok;
}

void llm_model_close(llm_model *model) {
    if (!model)
        return;
    llm_loader_free(model->loader);
    free(model->layers);
    free(model);
}
