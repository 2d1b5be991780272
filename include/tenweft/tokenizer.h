/* Text to token ids and back, as a model's own tokenizer does it. See docs/guide/tokenizers.md.
 */
#ifndef TENWEFT_TOKENIZER_H
#define TENWEFT_TOKENIZER_H

#include "file.h"

/* ---- Opening ----
 *
 * Check tnw_tokenizer_status, and close the tokenizer even if it failed. It belongs to no context,
 * keeps nothing of its source and never changes, so threads may share it. */

typedef struct tnw_tokenizer tnw_tokenizer;

/* From the UTF-8 path of a GGUF file, of a Hugging Face folder, or of a tokenizer.json alone. */
TNW_API tnw_tokenizer *tnw_tokenizer_open(const char *path);

/* From a GGUF file's metadata. A file that failed to open passes its error on. */
TNW_API tnw_tokenizer *tnw_tokenizer_from_file(const tnw_file *file);

/* The contents of a folder's files. All but the first may be NULL. */
typedef struct tnw_tokenizer_json {
    const char *tokenizer; /* tokenizer.json */
    size_t tokenizer_bytes;
    const char *config; /* tokenizer_config.json */
    size_t config_bytes;
    const char *special_tokens; /* special_tokens_map.json */
    size_t special_tokens_bytes;
} tnw_tokenizer_json;

TNW_API tnw_tokenizer *tnw_tokenizer_from_json(const tnw_tokenizer_json *json);

/* One more reference, to close in its turn. It outlives the model that the tokenizer came from. */
TNW_API tnw_tokenizer *tnw_tokenizer_retain(const tnw_tokenizer *tokenizer);
TNW_API void tnw_tokenizer_close(tnw_tokenizer *tokenizer); /* NULL is allowed */

TNW_API tnw_status tnw_tokenizer_status(const tnw_tokenizer *tokenizer);
TNW_API const char *tnw_tokenizer_error(const tnw_tokenizer *tokenizer); /* NULL if none */

/* ---- The vocabulary. An id of -1 means that there is no such token. ---- */

typedef struct tnw_tokenizer_info {
    int32_t vocab_size; /* one more than the highest id */
    int32_t bos, eos, pad, unknown;
    int32_t max_length; /* in tokens, of the model's input; 0 if the files do not say */
} tnw_tokenizer_info;

/* A report that the tokenizer owns. NULL if it failed to open. */
TNW_API const tnw_tokenizer_info *tnw_tokenizer_describe(const tnw_tokenizer *tokenizer);

/* The id of a token as the vocabulary spells it, such as "[CLS]" or "##ing". */
TNW_API int32_t tnw_tokenizer_find(const tnw_tokenizer *tokenizer, const char *token, size_t bytes);

/* That spelling, with no NUL after it. NULL if the id is out of range. */
TNW_API const char *tnw_tokenizer_token(const tnw_tokenizer *tokenizer, int32_t id, size_t *bytes);

/* Likewise, what the token adds in the middle of a text, which may start or end inside a character.
 * A control token is markup or padding, which a job leaves out of its text. */
TNW_API const char *tnw_tokenizer_bytes(const tnw_tokenizer *tokenizer, int32_t id, size_t *bytes,
                                        bool *is_control);

/* ---- Encoding ---- */

/* A UTF-8 text, or two if `pair` is not NULL. */
typedef struct tnw_encode_input {
    const char *text;
    size_t text_bytes;
    const char *pair;
    size_t pair_bytes;
} tnw_encode_input;

/* Start from TNW_ENCODE_OPTIONS_INIT. */
typedef struct tnw_encode_options {
    bool add_special;   /* the tokens that the model expects around a text, such as [CLS] */
    bool parse_special; /* whether a text that spells a special token becomes that token */
    int32_t max_length; /* a longer row is cut, the longer of a pair first; 0 cuts nothing */
} tnw_encode_options;
#define TNW_ENCODE_OPTIONS_INIT {true, true, 0}

/* A report. Each array is [rows, columns], padded to the longest row. */
typedef struct tnw_encoding {
    tnw_status status;
    const char *error; /* NULL if none */
    int32_t rows, columns;
    const int32_t *ids;
    const int32_t *mask;     /* 1 for a token, 0 for padding */
    const int32_t *type_ids; /* which text of a pair a token is from, as the model counts them */
} tnw_encoding;

/* Check the result's status, and free it even if it failed. */
TNW_API tnw_encoding *tnw_tokenizer_encode(const tnw_tokenizer *tokenizer,
                                           const tnw_encode_input *inputs, int count,
                                           const tnw_encode_options *options);
TNW_API void tnw_encoding_free(tnw_encoding *encoding); /* NULL is allowed */

/* ---- Decoding ---- */

/* Turns ids into UTF-8 text, at once or as they come. It keeps its tokenizer alive. */
typedef struct tnw_decoder tnw_decoder;

TNW_API tnw_decoder *tnw_decoder_open(const tnw_tokenizer *tokenizer, bool skip_special);
TNW_API void tnw_decoder_close(tnw_decoder *decoder); /* NULL is allowed */

/* The text that these ids add, in whole characters, with a NUL after it; valid until the next call.
 * `last` ends the text, with U+FFFD if that is inside a character, and the next call starts
 * another. NULL on failure, as for an id out of range. `bytes` may be NULL. */
TNW_API const char *tnw_decoder_write(tnw_decoder *decoder, const int32_t *ids, size_t count,
                                      bool last, size_t *bytes);

/* Of opening, or of the latest write. */
TNW_API tnw_status tnw_decoder_status(const tnw_decoder *decoder);
TNW_API const char *tnw_decoder_error(const tnw_decoder *decoder); /* NULL if none */

#endif
