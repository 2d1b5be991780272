#include "llm/generator.h"

#include <stdlib.h>

/* A prediction on its way to the host. */
typedef struct reading {
    tnw_tensor *prediction; /* NULL if there is none */
    tnw_future *future;
    void *data;
} reading;

struct llm_generator {
    llm_sequence *sequence;
    llm_sampler *sampler;  /* NULL if the sequence is greedy */
    const int32_t *prompt; /* NULL once it has been run */
    int64_t prompt_count;
    int64_t left;  /* tokens to come */
    int32_t token; /* the latest */
    bool runs_ahead;
    reading current, ahead;
    twi_error ahead_failure; /* set if the step ahead could not be queued */
};

llm_generator *llm_generator_new(llm_sequence *sequence, const int32_t *prompt, int64_t count,
                                 int64_t limit, llm_sampling sampling, twi_error *failure) {
    const llm_model *model = sequence->model;
    bool greedy = sequence->options.greedy;
    /* The last token is predicted but never run, so it needs no room. */
    int64_t room = sequence->options.context - sequence->position - count + 1;
    llm_generator *g = calloc(1, sizeof *g);
    llm_sampler *sampler =
        greedy ? NULL : llm_sampler_new(sampling, (int32_t)model->config.vocabulary);
    if (!g || (!greedy && !sampler)) {
        free(g);
        llm_sampler_free(sampler);
        twi_reject_no_memory(failure);
        return NULL;
    }
    /* Without room the first request fails, and says why. */
    *g = (llm_generator){sequence, sampler, prompt, count, room > 0 && room < limit ? room : limit};
    /* The CPU back end computes as work is queued, so running a step ahead would only delay each
     * token. */
    g->runs_ahead = greedy && tnw_context_device(model->ctx)->kind != TNW_DEVICE_CPU;
    return g;
}

/* Takes over `prediction`, which is NULL after a failure. */
static bool begin_reading(reading *r, tnw_tensor *prediction, twi_error *failure) {
    if (!prediction)
        return false;
    void *data = malloc(tnw_nbytes(prediction));
    if (!data) {
        tnw_release(prediction);
        return twi_reject_no_memory(failure);
    }
    *r = (reading){prediction, tnw_read_async(prediction, data, tnw_nbytes(prediction)), data};
    return true;
}

static void end_reading(reading *r) {
    tnw_future_release(r->future);
    tnw_release(r->prediction);
    free(r->data);
    *r = (reading){0};
}

static void free_data(tnw_future *future, void *data) {
    (void)future;
    free(data);
}

void llm_generator_free(llm_generator *generator) {
    if (!generator)
        return;
    reading *ahead = &generator->ahead;
    if (ahead->prediction && tnw_future_then(ahead->future, free_data, ahead->data) == TNW_OK)
        ahead->data = NULL;
    end_reading(ahead);
    end_reading(&generator->current);
    llm_sampler_free(generator->sampler);
    free(generator);
}

bool llm_generator_done(const llm_generator *generator) { return generator->left <= 0; }

static tnw_tensor *next_prediction(llm_generator *g, twi_error *failure) {
    const int32_t *prompt = g->prompt;
    g->prompt = NULL;
    if (prompt && g->prompt_count != 1)
        return llm_prefill(g->sequence, prompt, g->prompt_count, 1, failure);
    return llm_step_with(g->sequence, prompt ? prompt[0] : g->token, failure);
}

tnw_future *llm_generator_request(llm_generator *generator, twi_error *failure) {
    llm_generator *g = generator;
    g->current = g->ahead;
    g->ahead = (reading){0};
    if (!g->current.prediction && !begin_reading(&g->current, next_prediction(g, failure), failure))
        return NULL;
    /* The next step is submitted while the device runs this one, so that it never waits for the
     * host. A failure is kept for the take, as the read above is pending. */
    if (g->runs_ahead && g->left > 1)
        begin_reading(&g->ahead, llm_step(g->sequence, g->current.prediction, &g->ahead_failure),
                      &g->ahead_failure);
    return g->current.future;
}

static bool choose_token(llm_generator *g, twi_error *failure) {
    const tnw_future *read = g->current.future;
    if (g->ahead_failure.code)
        return twi_reject(failure, g->ahead_failure.code, "%s", g->ahead_failure.message);
    if (tnw_future_error(read))
        return twi_reject(failure, tnw_future_status(read), "%s", tnw_future_error(read));
    const void *data = g->current.data;
    g->token = g->sampler ? llm_sample(g->sampler, data) : *(const int32_t *)data;
    return g->token >= 0 ||
           twi_reject(failure, TNW_ERROR_VALUE, "the model's logits are not finite");
}

bool llm_generator_take(llm_generator *generator, int32_t *token, twi_error *failure) {
    llm_generator *g = generator;
    bool ok = choose_token(g, failure);
    *token = g->token;
    end_reading(&g->current);
    g->left = ok ? g->left - 1 : 0;
    return ok;
}
