/* The parts that load and run a language model of one tiny layer. */
#include "workloads.h"

#include "llm_builder.h"

static builder model_file;

void build_tiny_model(void) { model_file = tiny_llm_file(); }

/* All but the last tensor, after which the model would compile its step. */
void load_model(outcome *o) {
    tnw_llm *model = tnw_llm_begin(o->ctx, "m.gguf", NULL);
    const tnw_llm_info *info = tnw_llm_describe(model);
    tnw_llm_set_size(model, (int64_t)model_file.size);
    for (const tnw_llm_range *range; (range = tnw_llm_wanted(model));) {
        if (info->bytes_loaded + range->bytes == info->bytes)
            break;
        tnw_llm_write(model, model_file.data + range->offset, (size_t)range->bytes);
    }
    if (needed(o, tnw_llm_status(model), tnw_llm_error(model)))
        note_value(o, (double)info->bytes_loaded);
    tnw_llm_close(model);
}

void generate_text(outcome *o) {
    tnw_llm *model = tnw_llm_load_memory(o->ctx, model_file.data, model_file.size, NULL);
    tnw_llm_job_options options = TNW_LLM_JOB_OPTIONS_INIT;
    options.max_tokens = 2;
    options.stops = (const char *[]){"ff"};
    options.stop_count = 1;
    tnw_llm_job *job = tnw_llm_generate(model, "abcd", 4, &options);
    while (tnw_llm_next(job))
        continue;
    const tnw_llm_report *report = tnw_llm_job_report(job);
    if (needed(o, report->status, report->error))
        for (int64_t i = 0; i < report->prompt_tokens + report->new_tokens; i++)
            note_value(o, report->tokens[i]);
    tnw_llm_finish(job);
    tnw_llm_close(model);
}
