/* Opening a transcriber. */
#include "tasks/transcribe/job.h"

static void open_transcriber(tnw_task *task, tnw_folder *folder, const void *options) {
    (void)options;
    whisper_transcriber *t = (whisper_transcriber *)task;
    whisper_network *n = &t->network;
    t->mel = (whisper_mel){task->ctx, &t->config};
    *n = (whisper_network){task->ctx, &t->config};
    whisper_read_config(&t->config, folder);
    t->tokenizer = task_tokenizer(folder);
    n->encoder = task_model(folder, "encoder_model", true);
    if (!(n->decoder = task_model(folder, "decoder_model_merged", false))) {
        n->decoder = task_model(folder, "decoder_model", true);
        n->decoder_with_past = task_model(folder, "decoder_with_past_model", true);
    }
    if (!task_failed(folder) && whisper_network_open(n, &folder->error) == TNW_OK)
        whisper_mel_open(&t->mel, &folder->error);
}

static void clear_transcriber(tnw_task *task) {
    whisper_transcriber *t = (whisper_transcriber *)task;
    whisper_network_close(&t->network);
    whisper_mel_close(&t->mel);
    tnw_tokenizer_close(t->tokenizer);
    whisper_config_free(&t->config);
}

const task_kind whisper_kind = {"a transcriber", sizeof(whisper_transcriber), open_transcriber,
                                clear_transcriber};

tnw_task *tnw_transcriber_open(tnw_folder *folder) {
    return task_open(&whisper_kind, folder, NULL);
}

int32_t tnw_transcriber_rate(const tnw_task *task) {
    bool is_open = tnw_task_status(task) == TNW_OK && task->kind == &whisper_kind;
    return is_open ? ((const whisper_transcriber *)task)->config.rate : 0;
}
