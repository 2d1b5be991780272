/* Shows the tests what the tokenizer does.
 *
 *   llm_tokenize MODEL.gguf MODE
 *
 * Each line of the input is a text in hexadecimal, and gets one line of output. The modes:
 *
 *   plain, special   the ids of its tokens, a colon, and their bytes in hexadecimal
 *   words            the lengths of its words
 *   unfinished       how many of its last bytes a stream holds back
 *   facts            no input: BOS, EOS and add-BOS, the control tokens, and those that end a text
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/strings/utf8.h"
#include "llm/tokenizer/tables.h"

static void die(const char *message) {
    fprintf(stderr, "llm_tokenize: %s\n", message);
    exit(1);
}

static int hex_digit(int c) {
    if (c >= '0' && c <= '9')
        return c - '0';
    if (c < 'a' || c > 'f')
        die("the input is not hexadecimal");
    return c - 'a' + 10;
}

static char *resize(char *text, size_t size) {
    text = realloc(text, size ? size : 1);
    if (!text)
        die("out of memory");
    return text;
}

/* NULL at the end of the input. No byte is spare, so that a sanitizer sees a read past the end. */
static char *read_text(size_t *length) {
    int c = getchar();
    if (c == EOF)
        return NULL;
    char *text = NULL;
    size_t capacity = 0;
    for (*length = 0; c != '\n' && c != EOF; c = getchar()) {
        if (*length == capacity)
            text = resize(text, capacity = 2 * capacity + 64);
        int high = hex_digit(c);
        text[(*length)++] = (char)(high << 4 | hex_digit(getchar()));
    }
    return resize(text, *length);
}

static void print_tokens(const llm_tokenizer *tokenizer, const char *text, size_t length,
                         bool parse_special) {
    llm_tokens tokens = {0};
    if (!llm_tokenizer_encode(tokenizer, text, length, parse_special, &tokens))
        die("out of memory");
    for (size_t i = 0; i < tokens.count; i++)
        printf("%d ", (int)tokens.items[i]);
    putchar(':');
    for (size_t i = 0; i < tokens.count; i++) {
        size_t size;
        const char *bytes = llm_tokenizer_bytes(tokenizer, tokens.items[i], &size);
        for (size_t j = 0; j < size; j++)
            printf("%02x", (uint8_t)bytes[j]);
    }
    free(tokens.items);
}

static void print_words(const llm_tokenizer *tokenizer, const char *text, const char *end) {
    while (text < end) {
        const char *word_end = tokenizer->pretokenizer->word_end(text, end);
        printf("%td ", word_end - text);
        text = word_end;
    }
}

/* Also asks about an id on either side of the vocabulary. */
static void print_ids_where(const llm_tokenizer *tokenizer,
                            bool (*holds)(const llm_tokenizer *, int32_t)) {
    for (int32_t id = -1; id <= llm_tokenizer_count(tokenizer); id++) {
        if (holds(tokenizer, id))
            printf("%d ", (int)id);
    }
    putchar('\n');
}

static void print_facts(const llm_tokenizer *tokenizer) {
    printf("%d %d %d\n", (int)llm_tokenizer_bos(tokenizer), (int)llm_tokenizer_eos(tokenizer),
           llm_tokenizer_adds_bos(tokenizer));
    print_ids_where(tokenizer, llm_tokenizer_is_control);
    print_ids_where(tokenizer, llm_tokenizer_ends_generation);
}

static void answer_each_text(const llm_tokenizer *tokenizer, const char *mode) {
    size_t length;
    for (char *text; (text = read_text(&length)); free(text)) {
        if (!strcmp(mode, "plain"))
            print_tokens(tokenizer, text, length, false);
        else if (!strcmp(mode, "special"))
            print_tokens(tokenizer, text, length, true);
        else if (!strcmp(mode, "words"))
            print_words(tokenizer, text, text + length);
        else if (!strcmp(mode, "unfinished"))
            printf("%zu", twi_utf8_unfinished(text, length));
        else
            die("unknown mode");
        putchar('\n');
    }
}

int main(int argc, char **argv) {
    if (argc != 3)
        die("usage: llm_tokenize MODEL.gguf plain|special|words|unfinished|facts");
    twi_error error;
    tnw_file *file = tnw_file_open(argv[1]);
    llm_tokenizer *tokenizer = llm_tokenizer_open(file, &error);
    tnw_file_close(file);
    if (!tokenizer)
        die(error.message);
    if (!strcmp(argv[2], "facts"))
        print_facts(tokenizer);
    else
        answer_each_text(tokenizer, argv[2]);
    llm_tokenizer_close(tokenizer);
    return 0;
}
