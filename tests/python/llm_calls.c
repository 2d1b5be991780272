/* What only C's callers can do with a language model. test_llm_loading.py gives it a GGUF file. */
#undef NDEBUG
#include <assert.h>
#include <stdio.h>
#include <string.h>
#include <tenweft/tenweft.h>
#include <time.h>

static char file[1 << 20];
static size_t file_bytes;

static void note_progress(uint64_t loaded, uint64_t total, void *left) {
    *(uint64_t *)left = total - loaded;
}

static tnw_llm *load_in_pieces(tnw_context *ctx) {
    uint64_t left = 1;
    tnw_llm_options options = TNW_LLM_OPTIONS_INIT;
    options.progress = note_progress;
    options.user = &left;
    tnw_llm *model = tnw_llm_begin(ctx, "m.gguf", &options);
    assert(tnw_llm_finish(tnw_llm_generate(model, "a", 1, NULL)) == TNW_ERROR_VALUE);
    assert(strstr(tnw_last_error(ctx), "still loading") && !tnw_llm_tokenizer(model));
    for (const tnw_llm_range *range; (range = tnw_llm_wanted(model));)
        if (range->bytes == 0)
            tnw_llm_set_size(model, (int64_t)file_bytes);
        else
            tnw_llm_write(model, file + range->offset, range->bytes < 7 ? range->bytes : 7);
    assert(left == 0 && tnw_llm_write(model, file, 1) == TNW_ERROR_VALUE && !tnw_llm_error(model));
    return model;
}

/* A hash of ten tokens. It closes the model first. */
static uint32_t tokens_of(tnw_llm *model) {
    tnw_llm_job_options options = TNW_LLM_JOB_OPTIONS_INIT;
    options.max_tokens = 10;
    options.ignore_end = true;
    tnw_llm_job *job = tnw_llm_generate(model, "The loom", 0, &options);
    tnw_llm_close(model);
    uint32_t hash = 0;
    while (!tnw_llm_job_report(job)->end) {
        for (tnw_future *pause; (pause = tnw_llm_step(job));)
            tnw_future_wait(pause);
        hash = hash * 1000003 + (uint32_t)tnw_llm_next(job)->token;
    }
    assert(tnw_llm_job_report(job)->new_tokens == 10 && !tnw_llm_next(job));
    assert(tnw_llm_finish(job) == TNW_OK);
    return hash;
}

static bool always(void *user) { return user == NULL; }

static tnw_llm *interrupted(tnw_context *ctx, tnw_llm *model) {
    tnw_llm_job_options options = TNW_LLM_JOB_OPTIONS_INIT;
    options.ignore_end = true;
    tnw_set_interrupt(ctx, always, NULL);
    tnw_llm_job *job = tnw_llm_generate(model, "The", 3, &options);
    while (tnw_llm_next(job))
        for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 100;)
            continue;
    assert(tnw_llm_finish(job) == TNW_ERROR_INTERRUPTED);
    tnw_set_interrupt(ctx, NULL, NULL);
    return model;
}

static void check_failures(tnw_context *ctx) {
    tnw_llm *models[] = {NULL,
                         tnw_llm_load(ctx, NULL, NULL),
                         tnw_llm_load(NULL, "m.gguf", NULL),
                         tnw_llm_load(ctx, "no such file", NULL),
                         tnw_llm_load_memory(ctx, NULL, 100, NULL),
                         tnw_llm_begin(ctx, NULL, NULL)};
    tnw_llm_write(models[5], file, 1);
    for (size_t i = 0; i < sizeof models / sizeof *models; i++) {
        tnw_llm *model = models[i];
        assert(tnw_llm_error(model) && !tnw_llm_wanted(model) &&
               !tnw_llm_describe(model)->context_length);
        tnw_tensor *logits = tnw_llm_logits(model, (const int32_t[]){1}, 1);
        assert(tnw_tensor_error(logits));
        tnw_release(logits);
        tnw_llm_job *job = tnw_llm_chat(model, NULL, 0, NULL);
        assert(!tnw_llm_next(job) && tnw_llm_allow(job, NULL, 0) == tnw_llm_status(model));
        assert(!strcmp(tnw_llm_job_report(job)->error, tnw_llm_error(model)));
        tnw_llm_finish(job);
        tnw_llm_close(model);
    }
}

int main(int argc, char **argv) {
    FILE *stream = fopen(argv[argc - 1], "rb");
    file_bytes = fread(file, 1, sizeof file, stream);
    fclose(stream);
    tnw_context *ctx = tnw_open(NULL);
    uint32_t expected = tokens_of(tnw_llm_load(ctx, argv[1], NULL));
    assert(tokens_of(load_in_pieces(ctx)) == expected);
    assert(tokens_of(interrupted(ctx, tnw_llm_load_memory(ctx, file, file_bytes, NULL))) ==
           expected);
    check_failures(ctx);
    tnw_close(ctx);
    return 0;
}
