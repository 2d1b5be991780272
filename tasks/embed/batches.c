/* Embedding texts. Each is tokenized in its turn, and waits with those of about its length until
 * they fill a batch. So the host tokenizes while the device runs, and few shapes occur. */
#include "base/strings/quote.h"
#include "llm/tokenizer/tokenizer.h"
#include "tasks/embed/embedder.h"
#include "tasks/job.h"

#include <stdlib.h>

/* For a batch: its tokens, and the padding that costs less than another run would. */
enum { GPU_TOKENS = 8192, GPU_SPARE = 512, CPU_TOKENS = 1024, CPU_SPARE = 16 };
enum { MOST_TEXTS = 1 << 24 };

typedef struct row {
    int32_t text;
    tnw_encoding *tokens;
} row;

typedef struct bucket {
    int length;
    TWI_VECTOR(row) rows;
} bucket;

typedef struct embedding {
    tnw_task_job base;
    const embedder *e;
    tnw_embed_options options;
    int most_tokens, spare_tokens;
    int first; /* the first token that is pooled */

    twi_text texts; /* each after the prompt, end to end */
    size_t *starts;
    int32_t count, tokenized, started;
    TWI_VECTOR(bucket) buckets; /* the shortest first */

    int length, rows; /* of the running batch */
    int32_t *ends;    /* the tokens of each started text, in the order of the batches */
    int32_t *places;  /* of each text in that order */
    TWI_VECTOR(tnw_tensor *) pooled;
} embedding;

/* ---- Tokenizing ---- */

/* Multiples of 4, and from 32 on, four lengths to each doubling. */
static int padded_length(const embedder *e, int tokens) {
    if (e->fixed_length || e->runs_alone)
        return e->fixed_length ? e->fixed_length : (int)twi_max(tokens, 1);
    int64_t step = twi_max(4, twi_next_power_of_two(tokens) / 8);
    return (int)twi_min(twi_round_up(twi_max(tokens, 1), step), e->info.max_length);
}

static size_t most_rows(const embedding *job, int length) {
    return job->e->runs_alone ? 1 : (size_t)twi_max(job->most_tokens / length, 1);
}

static bucket *bucket_for(embedding *job, int length) {
    size_t at = 0;
    while (at < job->buckets.count && job->buckets.items[at].length < length)
        at++;
    if (at < job->buckets.count && job->buckets.items[at].length == length)
        return &job->buckets.items[at];
    if (!TWI_RESERVE(job->buckets, job->buckets.count + 1))
        return NULL;
    bucket *b = &job->buckets.items[at];
    memmove(b + 1, b, (job->buckets.count++ - at) * sizeof *b);
    *b = (bucket){length};
    return b;
}

static tnw_encoding *tokenize(const embedding *job, const char *text, size_t bytes) {
    tnw_encode_options options = TNW_ENCODE_OPTIONS_INIT;
    options.max_length = job->options.truncate ? job->e->info.max_length : 0;
    return tnw_tokenizer_encode(job->e->tokenizer, &(tnw_encode_input){text, bytes}, 1, &options);
}

/* Gives the text's bucket, or NULL on failure. */
static bucket *add_next_text(embedding *job) {
    int32_t text = job->tokenized++;
    size_t start = job->starts[text];
    row r = {text, tokenize(job, job->texts.chars + start, job->starts[text + 1] - start)};
    int count = r.tokens->columns;
    job->base.tokens += count;
    if (r.tokens->status != TNW_OK) {
        twi_fail(&job->base.error, r.tokens->status, "text %d: %s", text, r.tokens->error);
    } else if (count > job->e->info.max_length) {
        twi_fail(&job->base.error, TNW_ERROR_VALUE, "text %d has %d tokens, but at most %d fit",
                 text, count, job->e->info.max_length);
    } else {
        bucket *b = bucket_for(job, padded_length(job->e, count));
        if (b && TWI_PUSH(b->rows, r))
            return b;
        twi_out_of_memory(&job->base.error);
    }
    tnw_encoding_free(r.tokens);
    return NULL;
}

/* ---- Batches ---- */

/* At the end: the longest texts that are left, with shorter ones while that wastes little. */
static bucket *gather_rest(embedding *job) {
    bucket *batch = NULL;
    int64_t spare = job->spare_tokens;
    for (size_t i = job->buckets.count; i--;) {
        bucket *b = &job->buckets.items[i];
        if (!batch) {
            batch = b->rows.count ? b : NULL;
            continue;
        }
        spare -= (int64_t)b->rows.count * (batch->length - b->length);
        size_t count = batch->rows.count + b->rows.count;
        if (spare < 0 || count > most_rows(job, batch->length) || !TWI_RESERVE(batch->rows, count))
            break;
        while (b->rows.count)
            batch->rows.items[batch->rows.count++] = b->rows.items[--b->rows.count];
    }
    return batch;
}

/* Padding goes on the right, where it moves no token's position. */
static void fill_row(const embedder *e, const tnw_encoding *tokens, int length, int32_t *cells,
                     size_t plane) {
    int32_t padding = (int32_t)twi_max(tnw_tokenizer_describe(e->tokenizer)->pad, 0);
    for (int i = 0; i < length; i++, cells++) {
        bool is_token = i < tokens->columns;
        cells[EMBED_IDS * plane] = is_token ? tokens->ids[i] : padding;
        cells[EMBED_MASK * plane] = is_token;
        cells[EMBED_TYPES * plane] = is_token ? tokens->type_ids[i] : 0;
        cells[EMBED_POSITIONS * plane] = i;
    }
}

static void run_batch(embedding *job, bucket *b) {
    const embedder *e = job->e;
    size_t plane = b->rows.count * (size_t)b->length;
    int32_t *cells = malloc(plane * EMBED_INPUTS * sizeof *cells);
    if (!cells) {
        twi_out_of_memory(&job->base.error);
        return;
    }
    for (size_t i = 0; i < b->rows.count; i++) {
        row r = b->rows.items[i];
        fill_row(e, r.tokens, b->length, cells + i * (size_t)b->length, plane);
        job->ends[job->started] = r.tokens->columns;
        job->places[r.text] = job->started++;
        tnw_encoding_free(r.tokens);
    }
    const int64_t shape[] = {job->rows = (int)b->rows.count, job->length = b->length};
    b->rows.count = 0;
    tnw_onnx_input inputs[EMBED_INPUTS];
    int count = 0;
    for (size_t i = 0; i < EMBED_INPUTS; i++)
        if (e->inputs[i])
            inputs[count++] =
                (tnw_onnx_input){e->inputs[i], NULL, TNW_I32, shape, 2, cells + i * plane};
    task_job_run(&job->base, e->model, inputs, count, e->output);
    free(cells);
}

static tnw_tensor *all_vectors(const embedding *job) {
    tnw_context *ctx = job->e->base.ctx;
    int dimensions = job->options.dimensions;
    if (!job->count)
        return tnw_zeros(ctx, TNW_F32, TNW_SHAPE(0, dimensions ? dimensions : job->e->info.width));
    tnw_tensor *all = tnw_concat(job->pooled.items, (int)job->pooled.count, 0);
    tnw_tensor *places = tnw_from_host(ctx, TNW_I32, TNW_SHAPE(job->count), job->places);
    return embed_apply_modules(job->e, tnw_take(all, places, 0), dimensions);
}

static void next_batch(tnw_task_job *base) {
    embedding *job = (embedding *)base;
    bucket *batch = NULL;
    while (!batch && job->tokenized < job->count) {
        bucket *b = add_next_text(job);
        if (!b)
            return;
        batch = b->rows.count == most_rows(job, b->length) ? b : NULL;
    }
    batch = batch ? batch : gather_rest(job);
    if (batch)
        run_batch(job, batch);
    else
        task_job_end(base, all_vectors(job));
}

static void take_batch(tnw_task_job *base, tnw_tensor *output) {
    embedding *job = (embedding *)base;
    const embedder *e = job->e;
    bool fits = e->pooling_count ? tnw_rank(output) == 3 && tnw_dim(output, 1) == job->length
                                 : tnw_rank(output) == 2;
    if (!fits || tnw_dim(output, 0) != job->rows || tnw_dim(output, -1) != e->hidden) {
        twi_fail(&base->error, TNW_ERROR_FORMAT, "the model gives no %d numbers for each %s",
                 e->hidden, e->pooling_count ? "token" : "text");
    } else if (!TWI_RESERVE(job->pooled, job->pooled.count + 1)) {
        twi_out_of_memory(&base->error);
    } else {
        const int32_t *ends = job->ends + job->started - job->rows;
        base->latest = task_job_keep(base, embed_pool(e, output, job->first, ends));
        job->pooled.items[job->pooled.count++] = base->latest;
    }
}

static void clear_embedding(tnw_task_job *base) {
    embedding *job = (embedding *)base;
    for (size_t i = 0; i < job->buckets.count; i++) {
        const bucket *b = &job->buckets.items[i];
        for (size_t j = 0; j < b->rows.count; j++)
            tnw_encoding_free(b->rows.items[j].tokens);
        free(b->rows.items);
    }
    for (size_t i = 0; i < job->pooled.count; i++)
        tnw_release(job->pooled.items[i]);
    free((void *)job->pooled.items);
    free(job->buckets.items);
    free(job->starts);
    free(job->ends);
    free(job->places);
    twi_text_free(&job->texts);
}

/* ---- Starting ---- */

/* NULL on failure. */
static const char *find_prompt(const embedder *e, const tnw_embed_options *o, twi_error *failure) {
    if (!o->prompt_name)
        return o->prompt ? o->prompt : e->default_prompt ? e->default_prompt : "";
    for (size_t i = e->prompts.count; i-- && !o->prompt;)
        if (!strcmp(e->prompts.items[i].name, o->prompt_name))
            return e->prompts.items[i].text;
    twi_fail(failure, TNW_ERROR_VALUE,
             o->prompt ? "a prompt is given, and also the name %s"
                       : "the folder has no prompt named %s",
             twi_quote(o->prompt_name).text);
    return NULL;
}

/* Its tokens alone, but for a special one that closes every text. */
static int prompt_length(const embedding *job, const char *prompt) {
    tnw_encoding *tokens = tokenize(job, prompt, strlen(prompt));
    int count = tokens->columns;
    count -= count && llm_tokenizer_is_control(job->e->tokenizer, tokens->ids[count - 1]);
    tnw_encoding_free(tokens);
    return count;
}

static bool copy_texts(embedding *job, const tnw_text *texts, const char *prompt) {
    size_t count = (size_t)job->count;
    job->starts = calloc(count + 1, sizeof *job->starts);
    job->ends = calloc(count + 1, sizeof *job->ends);
    job->places = calloc(count + 1, sizeof *job->places);
    for (size_t i = 0; job->starts && i < count; i++) {
        if (!texts[i].text && texts[i].bytes)
            return twi_reject(&job->base.error, TNW_ERROR_VALUE, "text %zu is NULL", i);
        twi_text_add(&job->texts, prompt);
        twi_text_append(&job->texts, texts[i].text ? texts[i].text : "", texts[i].bytes);
        job->starts[i + 1] = job->texts.length;
    }
    return (job->starts && job->ends && job->places && !job->texts.failed) ||
           twi_reject_no_memory(&job->base.error);
}

static bool start(embedding *job, const tnw_text *texts) {
    twi_error *failure = &job->base.error;
    const embedder *e = job->e;
    if (job->count < 0 || job->count > MOST_TEXTS || (job->count && !texts))
        return twi_reject(failure, TNW_ERROR_VALUE, "embed takes from 0 to %d texts", MOST_TEXTS);
    if (job->options.dimensions < 0 || job->options.dimensions > e->info.width)
        return twi_reject(failure, TNW_ERROR_VALUE, "dimensions must be from 1 to %d",
                          e->info.width);
    const char *prompt = find_prompt(e, &job->options, failure);
    if (!prompt)
        return false;
    const tnw_device_info *device = tnw_context_device(e->base.ctx);
    bool on_cpu = !device || device->kind == TNW_DEVICE_CPU;
    job->most_tokens = on_cpu ? CPU_TOKENS : GPU_TOKENS;
    job->spare_tokens = on_cpu ? CPU_SPARE : GPU_SPARE;
    job->first = e->skips_prompt && *prompt ? prompt_length(job, prompt) : 0;
    return copy_texts(job, texts, prompt);
}

tnw_task_job *tnw_embed(tnw_task *task, const tnw_text *texts, int count,
                        const tnw_embed_options *options) {
    static const task_job_kind kind = {&embed_kind, sizeof(embedding), next_batch, take_batch,
                                       clear_embedding};
    tnw_task_job *base = task_job_new(&kind, task);
    if (base->error.code)
        return base;
    embedding *job = (embedding *)base;
    job->e = (const embedder *)task;
    job->options = options ? *options : (tnw_embed_options)TNW_EMBED_OPTIONS_INIT;
    job->count = count;
    start(job, texts);
    return base;
}
