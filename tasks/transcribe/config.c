#include "tasks/transcribe/config.h"

#include "tasks/config.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_TOKENS = 1 << 20, MOST_POSITIONS = 4096, MOST_WIDTH = 1 << 16 };

/* Keys that would change the text unless they are 0, false or empty; and unless they are 1. */
static const char *const off_at_0[] = {"bad_words_ids",
                                       "condition_on_prev_tokens",
                                       "constraints",
                                       "dither",
                                       "do_normalize",
                                       "do_sample",
                                       "dola_layers",
                                       "encoder_no_repeat_ngram_size",
                                       "exponential_decay_length_penalty",
                                       "force_unique_generate_call",
                                       "force_words_ids",
                                       "forced_bos_token_id",
                                       "forced_eos_token_id",
                                       "max_time",
                                       "min_length",
                                       "min_new_tokens",
                                       "no_repeat_ngram_size",
                                       "padding_value",
                                       "penalty_alpha",
                                       "sequence_bias",
                                       "stop_strings",
                                       "watermarking_config",
                                       NULL};
static const char *const off_at_1[] = {"_detect_timestamp_from_logprob",
                                       "encoder_repetition_penalty",
                                       "guidance_scale",
                                       "num_beams",
                                       "num_return_sequences",
                                       "repetition_penalty",
                                       NULL};

static void refuse_keys(task_config file) {
    for (int off = 0; off < 2; off++)
        for (const char *const *key = off ? off_at_1 : off_at_0; *key; key++) {
            const llm_node *node = llm_member(file.node, *key);
            if (node && (node->number != off || node->first || node->kind == LLM_NODE_STRING))
                task_refuse(file, *key, NULL);
        }
}

static void read_model(whisper_config *c, task_config file) {
    task_expect(file, "model_type", "whisper");
    c->vocabulary = task_integer(file, "vocab_size", 51865, 4, MOST_TOKENS);
    c->layers = task_integer(file, "decoder_layers", 4, 1, WHISPER_MOST_LAYERS);
    c->heads = task_integer(file, "decoder_attention_heads", 6, 1, MOST_WIDTH);
    c->depth = task_integer(file, "d_model", 384, 1, MOST_WIDTH) / c->heads;
    c->positions = task_integer(file, "max_target_positions", 448, 8, MOST_POSITIONS);
}

static void read_preprocessor(whisper_config *c, task_config file) {
    refuse_keys(file);
    task_expect(file, "feature_extractor_type", "WhisperFeatureExtractor");
    task_expect(file, "padding_side", "right");
    c->rate = task_integer(file, "sampling_rate", 16000, 8000, 48000);
    c->fft = task_integer(file, "n_fft", 400, 16, 2048);
    c->hop = task_integer(file, "hop_length", 160, c->fft / 8, c->fft);
    c->bins = task_integer(file, "feature_size", 80, 1, 512);
    c->frames = task_integer(file, "chunk_length", 30, 1, 60) * c->rate / c->hop;
}

/* 0 after a failure. */
static int32_t token_in(const whisper_config *c, task_config file, const char *key,
                        const llm_node *node) {
    if (node && llm_is_count(node) && node->number < c->vocabulary)
        return (int32_t)node->number;
    task_malformed(file, key);
    return 0;
}

static int32_t read_token(const whisper_config *c, task_config file, const char *key) {
    const llm_node *node = llm_member(file.node, key);
    bool is_wrapped = node && node->first && !node->first->next;
    return token_in(c, file, key, is_wrapped ? node->first : node);
}

static const llm_node *items(task_config file, const char *key, llm_node_kind kind) {
    const llm_node *node = task_member(file, key, kind);
    return node ? node->first : NULL;
}

static void flag_tokens(whisper_config *c, task_config file, const char *key, uint8_t flag) {
    for (const llm_node *item = items(file, key, LLM_NODE_ARRAY); item; item = item->next)
        c->flags[token_in(c, file, key, item)] |= flag;
}

static void add_language(whisper_config *c, task_config file, const char *name, int32_t token) {
    whisper_language language = {.token = token};
    name += strspn(name, "<|");
    memcpy(language.code, name,
           (size_t)twi_min((int64_t)strcspn(name, "|"), sizeof language.code - 1));
    if (!TWI_PUSH(c->languages, language))
        task_fail(file.folder, TNW_ERROR_MEMORY, "%s", twi_no_memory.message);
}

static void read_languages(whisper_config *c, task_config file) {
    const llm_node *item = items(file, "lang_to_id", LLM_NODE_OBJECT);
    c->transcribe = c->translate = c->task = -1;
    if (!task_flag(file, "is_multilingual", item != NULL)) {
        add_language(c, file, "en", -1);
        c->language = c->languages.items;
        return;
    }
    if (!item)
        task_malformed(file, "lang_to_id");
    for (; item; item = item->next)
        add_language(c, file, item->key.start, token_in(c, file, "lang_to_id", item));
    task_config tasks = task_object(file, "task_to_id");
    c->transcribe = c->task = read_token(c, tasks, "transcribe");
    c->translate = read_token(c, tasks, "translate");
}

/* The older way to name the language and the task: pairs of a place and a token, or null. */
static void read_forced(whisper_config *c, task_config file) {
    const char *key = "forced_decoder_ids";
    for (const llm_node *pair = items(file, key, LLM_NODE_ARRAY); pair; pair = pair->next) {
        const llm_node *node = pair->first ? pair->first->next : NULL;
        if (node && node->kind == LLM_NODE_NULL)
            continue;
        int32_t token = token_in(c, file, key, node);
        size_t i = 0;
        while (i < c->languages.count && c->languages.items[i].token != token)
            i++;
        if (i < c->languages.count)
            c->language = &c->languages.items[i];
        else if (token == c->transcribe || token == c->translate)
            c->task = token;
        else if (token != c->no_timestamps)
            task_refuse(file, key, NULL);
    }
}

static void read_prompt(whisper_config *c, task_config file) {
    const char *language = task_text(file, "language", NULL), *task = task_text(file, "task", NULL);
    twi_error error;
    read_languages(c, file);
    if (!language && !task)
        read_forced(c, file);
    if (language && !(c->language = whisper_find_language(c, language, &error)))
        task_refuse(file, "language", language);
    if (task && whisper_find_task(c, task, &c->task, &error) != TNW_OK)
        task_refuse(file, "task", task);
}

static void read_generation(whisper_config *c, task_config file) {
    refuse_keys(file);
    c->start = read_token(c, file, "decoder_start_token_id");
    c->end = read_token(c, file, "eos_token_id");
    c->no_timestamps = read_token(c, file, "no_timestamps_token_id");
    if (c->no_timestamps <= c->end || c->no_timestamps + 1 >= c->vocabulary)
        task_malformed(file, "no_timestamps_token_id");
    c->no_speech = c->no_timestamps - 1;
    c->first_stamp = c->no_timestamps + 1;
    c->latest_start = c->first_stamp + task_integer(file, "max_initial_timestamp_index",
                                                    MOST_TOKENS, 0, MOST_TOKENS);
    flag_tokens(c, file, "suppress_tokens", WHISPER_SUPPRESSED);
    flag_tokens(c, file, "begin_suppress_tokens", WHISPER_SUPPRESSED_FIRST);
    read_prompt(c, file);
    int max_length = task_integer(file, "max_length", c->positions, 1, INT32_MAX);
    c->max_tokens = task_integer(file, "max_new_tokens", max_length, 1, INT32_MAX);
    c->timestamps = task_flag(file, "return_timestamps", false);
    c->no_speech_threshold = task_number(file, "no_speech_threshold", 0.6, 0, INFINITY);
    c->logprob_threshold = task_number(file, "logprob_threshold", -1, -INFINITY, INFINITY);
}

void whisper_read_config(whisper_config *c, tnw_folder *folder) {
    read_model(c, task_read_config(folder, "config.json", true));
    read_preprocessor(c, task_read_config(folder, "preprocessor_config.json", true));
    if ((c->flags = calloc((size_t)c->vocabulary, 1)))
        read_generation(c, task_read_config(folder, "generation_config.json", true));
    else
        task_fail(folder, TNW_ERROR_MEMORY, "%s", twi_no_memory.message);
}

void whisper_config_free(whisper_config *config) {
    free(config->flags);
    free(config->languages.items);
}
