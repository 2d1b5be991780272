#include "llm/generate/generator.h"

#include "base/system/clock.h"
#include "runtime/front_end.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A browser takes milliseconds to hand over a read, so enough steps are queued to fill this time.
 */
enum { MOST_AHEAD = TWI_NATIVE ? 1 : 8 };
static const double AHEAD_SECONDS = 10e-3;

/* A token on its way to the host. */
typedef struct flight {
    tnw_tensor *logits; /* kept for another draw */
    int attempt;
    tnw_tensor *token, *seen; /* NULL until it is drawn */
    tnw_future *future;
    void *data; /* the token; or with log-probabilities, what `scores` gives */
} flight;

struct llm_generator {
    llm_engine *engine;
    tnw_context *ctx;
    llm_generator_options options;
    tnw_tensor *seen;    /* the tokens so far, if there is a repetition penalty */
    tnw_tensor *allowed; /* for the next token, or NULL */
    flight queue[1 + MOST_AHEAD];
    int queued;
    double taken_at, token_seconds; /* the latter is a running mean */
    int64_t prompt_count, count, most;
    int32_t tokens[];
};

llm_generator *llm_generator_new(llm_engine *engine, const int32_t *prompt, int64_t count,
                                 const llm_generator_options *options, twi_error *failure) {
    if (!llm_engine_check(engine, prompt, count, failure))
        return NULL;
    /* The last token is drawn but never run, so it needs no room in the context. */
    int64_t most = count + twi_min(options->limit, engine->sequence->options.context - count + 1);
    llm_generator *g = malloc(sizeof *g + (size_t)most * sizeof *prompt);
    if (!g) {
        twi_reject_no_memory(failure);
        return NULL;
    }
    *g = (llm_generator){engine,
                         engine->sampler.ctx,
                         *options,
                         .token_seconds = AHEAD_SECONDS,
                         .prompt_count = count,
                         .count = count,
                         .most = most};
    memcpy(g->tokens, prompt, (size_t)count * sizeof *prompt);
    return g;
}

static void forget_draw(flight *f) {
    if (f->future)
        twi_front_abandon(f->future, f->data);
    tnw_release(f->token);
    tnw_release(f->seen);
    *f = (flight){f->logits, f->attempt};
}

static void drop(flight *f) {
    forget_draw(f);
    tnw_release(f->logits);
}

static void keep_queued(llm_generator *g, int count) {
    while (g->queued > count)
        drop(&g->queue[--g->queued]);
}

void llm_generator_free(llm_generator *g) {
    if (!g)
        return;
    if (g->engine->user == g)
        g->engine->user = NULL;
    keep_queued(g, 0);
    tnw_release(g->seen);
    tnw_release(g->allowed);
    free(g);
}

bool llm_generator_done(const llm_generator *g) { return g->count == g->most; }

const int32_t *llm_generator_tokens(const llm_generator *g) { return g->tokens; }

/* Sets `*kept` to a tensor with a flag for each token. */
static bool upload_flags(llm_generator *g, const bool *flags, tnw_tensor **kept,
                         twi_error *failure) {
    tnw_scope scope = tnw_scope_begin(g->ctx);
    tnw_release(*kept);
    *kept = tnw_retain(
        tnw_from_host(g->ctx, TNW_BOOL, TNW_SHAPE(g->engine->sampler.vocabulary), flags));
    tnw_scope_end(scope);
    return !tnw_tensor_error(*kept) ||
           twi_reject(failure, tnw_tensor_status(*kept), "%s", tnw_tensor_error(*kept));
}

/* Throws away the next token's draw, and the steps that went on from it. */
static void draw_again(llm_generator *g, int attempt) {
    keep_queued(g, 1);
    forget_draw(&g->queue[0]);
    g->queue[0].attempt = attempt;
    if (g->engine->user == g)
        g->engine->sequence->position = g->count;
}

bool llm_generator_allow(llm_generator *g, const bool *allowed, twi_error *failure) {
    if (g->queued)
        draw_again(g, 0);
    return upload_flags(g, allowed, &g->allowed, failure);
}

/* ---- Queueing ---- */

static bool note_prompt_seen(llm_generator *g, twi_error *failure) {
    if (g->seen || g->options.sampling.repetition_penalty == 1)
        return true;
    bool *seen = calloc((size_t)g->engine->sampler.vocabulary, sizeof *seen);
    if (!seen)
        return twi_reject_no_memory(failure);
    for (int64_t i = 0; i < g->count; i++)
        seen[g->tokens[i]] = true;
    bool ok = upload_flags(g, seen, &g->seen, failure);
    free(seen);
    return ok;
}

static llm_draw draw_of(const llm_generator *g, int place) {
    const flight *f = &g->queue[place];
    return (llm_draw){g->options.sampling, g->options.seed, g->count - g->prompt_count + place,
                      f->attempt, place ? f[-1].seen : g->seen};
}

/* All in f32, for one read: the token and the likeliest ones, and then their log-probabilities. */
static tnw_tensor *scores(const llm_generator *g, const flight *f) {
    tnw_tensor *logits = tnw_squeeze(f->logits, 0), *tokens[] = {f->token, NULL};
    if (g->options.top_count)
        tnw_topk(logits, g->options.top_count, 0, true, NULL, &tokens[1]);
    tnw_tensor *all = tnw_concat(tokens, tokens[1] ? 2 : 1, 0);
    tnw_tensor *logprobs =
        tnw_sub(tnw_take(logits, all, 0), tnw_logsumexp(logits, TNW_AXES(0), false));
    return tnw_concat((tnw_tensor *[]){tnw_cast(all, TNW_F32), logprobs}, 2, 0);
}

static bool begin_reading(const llm_generator *g, flight *f, twi_error *failure) {
    tnw_tensor *result = g->options.logprobs ? scores(g, f) : f->token;
    if (!(f->data = malloc(tnw_nbytes(result) + 1)))
        return twi_reject_no_memory(failure);
    f->future = tnw_read_async(result, f->data, tnw_nbytes(result));
    return true;
}

static bool run_model(llm_generator *g, int place, twi_error *failure) {
    flight *f = &g->queue[place];
    f->logits = place ? llm_step(g->engine->sequence, f[-1].token, failure)
                      : llm_engine_run(g->engine, g, g->tokens, g->count, 1, failure);
    return f->logits != NULL;
}

static bool draw(llm_generator *g, flight *f, const llm_draw *d, tnw_tensor *options,
                 twi_error *failure) {
    tnw_tensor *logits = f->logits, *token = NULL, *seen = NULL;
    if (g->allowed)
        logits = tnw_where(g->allowed, logits, tnw_scalar(g->ctx, -INFINITY));
    bool ok = llm_sample(&g->engine->sampler, d, options, logits, &token, &seen, failure);
    f->token = tnw_retain(token);
    f->seen = tnw_retain(seen);
    return ok && begin_reading(g, f, failure);
}

/* Queues all that a place's token still needs. The place may be the first past the queue's end. */
static bool launch(llm_generator *g, int place, twi_error *failure) {
    flight *f = &g->queue[place];
    if (place == g->queued)
        g->queue[g->queued++] = (flight){0};
    llm_draw d = draw_of(g, place);
    tnw_scope scope = tnw_scope_begin(g->ctx);
    tnw_tensor *options = llm_draw_options(&g->engine->sampler, &d);
    bool ok = (f->logits || run_model(g, place, failure)) && draw(g, f, &d, options, failure);
    tnw_scope_end(scope);
    return ok;
}

/* The CPU computes as work is queued, so there a step ahead would only delay each token. A caller
 * that masks this token will mask the next, and so have it drawn again. */
static int64_t wanted_ahead(const llm_generator *g) {
    if (g->allowed || g->engine->user != g || tnw_context_device(g->ctx)->kind == TNW_DEVICE_CPU)
        return 0;
    int64_t filling = (int64_t)ceil(fmin(AHEAD_SECONDS / g->token_seconds, MOST_AHEAD));
    return twi_min(filling, g->most - g->count - 1);
}

static bool fill_queue(llm_generator *g, twi_error *failure) {
    bool ok = note_prompt_seen(g, failure);
    if (ok && !(g->queued && g->queue[0].token))
        ok = launch(g, 0, failure);
    while (ok && g->queued <= wanted_ahead(g))
        ok = launch(g, g->queued, failure);
    return ok;
}

/* ---- Taking ---- */

static int32_t token_of(const llm_generator *g, const flight *f) {
    return g->options.logprobs ? (int32_t)*(const float *)f->data : *(const int32_t *)f->data;
}

tnw_future *llm_generator_step(llm_generator *g, twi_error *failure) {
    const flight *next = &g->queue[0];
    while (fill_queue(g, failure)) {
        if (!twi_front_is_complete(next->future))
            return next->future;
        tnw_status status = tnw_future_status(next->future);
        if (status == TNW_OK && token_of(g, next) >= 0)
            return NULL;
        llm_draw d = draw_of(g, 0);
        if (status == TNW_OK && llm_may_retry(&g->engine->sampler, &d)) {
            draw_again(g, next->attempt + 1);
            continue;
        }
        twi_reject(failure, status ? status : TNW_ERROR_VALUE, "%s",
                   status ? tnw_future_error(next->future) : "the model's logits are not finite");
        /* The device may have failed to write the cache. */
        if (status != TNW_ERROR_INTERRUPTED) {
            g->engine->cached_count = 0;
            g->engine->user = NULL;
        }
        break;
    }
    return NULL;
}

static void read_choice(const llm_generator *g, const flight *f, llm_choice *choice) {
    choice->token = token_of(g, f);
    if (!g->options.logprobs)
        return;
    const float *tokens = f->data, *logprobs = tokens + 1 + g->options.top_count;
    choice->logprob = logprobs[0];
    for (int i = 0; i < g->options.top_count; i++) {
        choice->top_tokens[i] = (int32_t)tokens[1 + i];
        choice->top_logprobs[i] = logprobs[1 + i];
    }
}

void llm_generator_take(llm_generator *g, llm_choice *choice) {
    flight *f = &g->queue[0];
    read_choice(g, f, choice);
    g->tokens[g->count++] = choice->token;
    if (g->engine->user == g && g->queued > 1)
        g->engine->cached[g->engine->cached_count++] = choice->token;
    tnw_release(g->seen);
    tnw_release(g->allowed);
    g->seen = tnw_retain(f->seen);
    g->allowed = NULL;
    drop(f);
    memmove(f, f + 1, (size_t)--g->queued * sizeof *f);

    double now = twi_now();
    if (g->taken_at)
        g->token_seconds += (now - g->taken_at - g->token_seconds) / 8;
    g->taken_at = now;
}
