/* The input is in turn a chat template, a config that may hold one, a message, and a model's
 * answer. */
#include "fuzz.h"

#include "llm/chat/chat.h"

static const llm_tokenizer *shared_tokenizer(void) {
    static const char vocabulary[] =
        "{\"added_tokens\": [{\"id\": 0, \"content\": \"<|im_start|>\", \"special\": true},"
        " {\"id\": 1, \"content\": \"<|im_end|>\", \"special\": true}],"
        " \"model\": {\"type\": \"BPE\", \"merges\": [],"
        " \"vocab\": {\"<|im_start|>\": 0, \"<|im_end|>\": 1, \"a\": 2}}}";
    static llm_tokenizer *tokenizer;
    twi_error error;
    if (!tokenizer)
        tokenizer = llm_tokenizer_open_json(
            &(tnw_tokenizer_json){vocabulary, sizeof vocabulary - 1}, &error);
    ENSURE(tokenizer);
    return tokenizer;
}

/* How many of a chat's tokens open or close a turn; -1 if the format refuses it. */
static int count_markers(const llm_chat_format *format, const char *text, size_t size) {
    const llm_message messages[] = {{"system", text, size},
                                    {"user", text, size},
                                    {"assistant", text, size},
                                    {"user", text, size}};
    llm_tokens tokens = {0};
    llm_answer_start start;
    twi_error error;
    int count = 0;
    if (!llm_chat_encode(format, shared_tokenizer(), messages, TWI_COUNT(messages),
                         (llm_chat_options){size % 2, {2025, 1, 31}}, &tokens, &start, &error)) {
        fuzz_check_message(error.message);
        count = -1;
    }
    for (size_t i = 0; i < tokens.count; i++)
        count += tokens.items[i] < 2;
    free(tokens.items);
    return count;
}

static void check_folder(const llm_chat_files *files, const char *text, size_t size) {
    twi_error error;
    llm_chat_format *format = llm_chat_format_of_folder(files, shared_tokenizer(), &error);
    if (!format) {
        fuzz_check_message(error.message);
        return;
    }
    /* SmolLM3 closes its header if the system message asks for that. */
    int extra = count_markers(format, text, size) - count_markers(format, "a", 1);
    ENSURE(extra == 0 || (extra == 1 && strcmp(llm_chat_format_name(format), "smollm3") == 0));
    llm_chat_format_free(format);
}

static void split(const char *text, size_t size, size_t step, llm_answer_start start,
                  twi_text *out) {
    llm_splitter splitter = {.start = start};
    for (size_t at = 0, length; at < size; at += length) {
        length = step < size - at ? step : size - at;
        while (at + length < size && (text[at + length] & 0xC0) == 0x80)
            length++;
        ENSURE(llm_splitter_feed(&splitter, text + at, length, false, &out[0], &out[1]));
    }
    ENSURE(llm_splitter_feed(&splitter, NULL, 0, true, &out[0], &out[1]));
    llm_splitter_free(&splitter);
}

/* How the text is cut into tokens makes no difference. */
static void check_splitting(const char *text, size_t size, llm_answer_start start) {
    twi_text whole[2] = {{0}}, cut[2] = {{0}};
    split(text, size, size, start, whole);
    split(text, size, 1 + size % 7, start, cut);
    for (int i = 0; i < 2; i++) {
        ENSURE(whole[i].length == cut[i].length);
        ENSURE(!cut[i].length || memcmp(whole[i].chars, cut[i].chars, cut[i].length) == 0);
        twi_text_free(&whole[i]);
        twi_text_free(&cut[i]);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    llm_chat_file file = {size ? (const char *)data : "", size};
    llm_chat_files config = {.tokenizer_config = file, .generation_config = file};
    check_folder(&(llm_chat_files){.template_jinja = file}, file.text, size);
    check_folder(&config, file.text, size);
    llm_tokens ends = {0};
    twi_error error;
    if (!llm_end_tokens_of_folder(&config, shared_tokenizer(), &ends, &error))
        fuzz_check_message(error.message);
    ENSURE(ends.count <= 3);
    free(ends.items);
    check_splitting(file.text, size, size % 2 ? LLM_START_EITHER : LLM_START_REASONING);
    return 0;
}
