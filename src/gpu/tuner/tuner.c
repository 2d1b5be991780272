/* Which variant a kernel gets, and when it is raced. */
#include "gpu/tuner/tuning.h"

#include "base/system/environment.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

tnw_status twi_tuner_open(twi_gpu *gpu, twi_error *error) {
    twi_tuner *tuner = gpu->tuner = calloc(1, sizeof *tuner);
    if (!tuner)
        return twi_out_of_memory(error);
    const char *strategy = twi_getenv("TENWEFT_STRATEGY");
    const char *tune = twi_getenv("TENWEFT_TUNE");
    if (strategy && *strategy)
        TWI_TRY(twi_strategy_from(strategy, &tuner->strategy, error));
    if (tune && *tune && strcmp(tune, "0") != 0 && strcmp(tune, "1") != 0)
        return twi_fail(error, TNW_ERROR_VALUE, "open: TENWEFT_TUNE must be 0 or 1, not '%s'",
                        tune);
    tuner->active = tune && *tune == '1';
    tuner->strategy_serial = 1;
    TWI_TRY(twi_tuned_locate(gpu, error));
    twi_tuned_load(gpu);
    return TNW_OK;
}

void twi_tuner_close(twi_gpu *gpu) {
    if (!gpu->tuner)
        return;
    twi_tuned_forget(gpu);
    twi_text_free(&gpu->tuner->identity);
    twi_text_free(&gpu->tuner->path);
    free(gpu->tuner);
    gpu->tuner = NULL;
}

/* ---- Generated kernels ---- */

/* A kernel that needs a variant, under the strategy in force. */
typedef struct request {
    const twi_kernel *kernel;
    const tnw_device_info *device;
    twi_strategy strategy; /* best, if the one in force does not apply */
    twi_variant start;
} request;

static request request_for(const twi_gpu *gpu, const twi_kernel *kernel) {
    request s = {kernel, &gpu->base.info, gpu->tuner->strategy};
    twi_variant allowed[TWI_MAX_VARIANTS];
    if (s.strategy != TWI_STRATEGY_BEST &&
        twi_list_variants(s.strategy, kernel, s.device, allowed)) {
        s.start = allowed[0];
    } else {
        s.strategy = TWI_STRATEGY_BEST;
        s.start = twi_default_variant(kernel, s.device);
    }
    return s;
}

static void name_class(const request *s, char *out) {
    twi_kernel_class(s->kernel, s->device, s->strategy == TWI_STRATEGY_WORKGROUP, out);
}

static int list_variants(const request *s, twi_variant *out) {
    bool restricts = s->strategy == TWI_STRATEGY_WORKGROUP;
    return twi_list_variants(restricts ? s->strategy : TWI_STRATEGY_BEST, s->kernel, s->device,
                             out);
}

static twi_variant untuned(const request *s) {
    return s->strategy == TWI_STRATEGY_WORKGROUP ? s->start
                                                 : twi_default_variant(s->kernel, s->device);
}

static double factor_between(double a, double b) { return a > b ? a / b : b / a; }

/* As a factor, over the fields that follow from the sizes; infinite if any other differs. */
static double distance(twi_variant listed, const twi_variant *wanted) {
    double apart = factor_between(listed.lanes + 1.0, wanted->lanes + 1.0) *
                   factor_between(listed.splits, fmax(wanted->splits, 1));
    listed.lanes = wanted->lanes;
    listed.splits = wanted->splits;
    return memcmp(&listed, wanted, sizeof listed) ? INFINITY : apart;
}

/* A result only ever picks from the kernel's own list, so no file can bring in a bad variant. */
static twi_variant nearest_listed(const request *s, const twi_variant *wanted) {
    twi_variant listed[TWI_MAX_VARIANTS];
    twi_variant nearest = untuned(s);
    double least = 2.01;
    for (int i = 0, count = list_variants(s, listed); i < count; i++)
        if (distance(listed[i], wanted) < least) {
            least = distance(listed[i], wanted);
            nearest = listed[i];
        }
    return nearest;
}

static twi_variant choose_variant(twi_gpu *gpu, const twi_kernel *kernel) {
    const twi_tuner *tuner = gpu->tuner;
    request s = request_for(gpu, kernel);
    if (!tuner->results.count && !tuner->trial_class)
        return s.start;
    char shape_class[TWI_CLASS_SIZE];
    name_class(&s, shape_class);
    if (tuner->trial_class && !strcmp(shape_class, tuner->trial_class))
        return tuner->trial;
    const twi_tuned *result = twi_tuned_find(tuner, shape_class);
    bool forced = s.strategy != TWI_STRATEGY_BEST && s.strategy != TWI_STRATEGY_WORKGROUP;
    if (!result || (forced && result->adopted != tuner->strategy_serial))
        return s.start;
    return result->variant.threads ? nearest_listed(&s, &result->variant) : untuned(&s);
}

/* Of all that the choice can depend on. */
static uint64_t memo_key(const twi_tuner *tuner, const twi_kernel *kernel) {
    uint64_t key = twi_mix(twi_mix(1, (int64_t)tuner->changes), (int64_t)tuner->strategy_serial);
    key =
        twi_mix(key, kernel->family << 2 | kernel->half_precision << 1 | kernel->int8_activations);
    for (int b = 0; b < kernel->buffer_count; b++)
        key = twi_mix(key, kernel->buffers[b].dtype);
    for (size_t i = 0; twi_is_opaque(kernel) && i < TWI_COUNT(kernel->attributes.integer); i++)
        key = twi_mix(key, kernel->attributes.integer[i]);
    for (int d = 0; d < kernel->space.count; d++) {
        key = twi_mix(key, kernel->space.extent[d] * 4 + kernel->space.role[d]);
        for (int a = 0; a < kernel->access_count; a++)
            key = twi_mix(key, kernel->accesses[a].stride[d]);
    }
    for (int a = 0; a < kernel->access_count; a++)
        key = twi_mix(twi_mix(key, kernel->accesses[a].offset % 32), kernel->accesses[a].index);
    for (int i = 0; i < kernel->instr_count; i++) {
        int64_t head; /* the kind, the op, the dtype and the arguments */
        memcpy(&head, &kernel->instrs[i], sizeof head);
        key = twi_mix(twi_mix(key, head), kernel->instrs[i].access);
    }
    return key;
}

twi_variant twi_tuner_variant(twi_gpu *gpu, const twi_kernel *kernel) {
    twi_tuner *tuner = gpu->tuner;
    if (!tuner)
        return twi_default_variant(kernel, &gpu->base.info);
    if (tuner->trial_class)
        return choose_variant(gpu, kernel);
    uint64_t key = memo_key(tuner, kernel);
    twi_memo *set = tuner->memos[key % TWI_COUNT(tuner->memos)];
    for (size_t i = 0; i < TWI_COUNT(*tuner->memos); i++)
        if (set[i].key == key)
            return set[i].variant;
    memmove(set + 1, set, sizeof *tuner->memos - sizeof *set);
    *set = (twi_memo){key, choose_variant(gpu, kernel)};
    return set->variant;
}

/* Random indices would collide in an indexed store, and leave no one right result. */
static bool can_race(const twi_kernel *kernel, const tnw_device_info *device) {
    bool can = kernel->splits <= 1 && kernel->accesses[0].index == TWI_NO_INDEX;
    for (int b = 0; b < kernel->buffer_count; b++)
        can &= (uint64_t)kernel->buffers[b].bytes <= device->max_binding_bytes;
    return can;
}

static int add_candidate(twi_race *race, twi_variant *candidates, twi_variant v) {
    int at = 0;
    while (at < race->count && memcmp(&candidates[at], &v, sizeof v) != 0)
        at++;
    if (at == race->count && at < TWI_MAX_VARIANTS)
        candidates[race->count++] = v;
    return at;
}

static twi_race list_candidates(const request *s, twi_variant *candidates) {
    twi_variant listed[TWI_MAX_VARIANTS];
    twi_race race = {0};
    add_candidate(&race, candidates, s->start);
    race.incumbent = add_candidate(&race, candidates, untuned(s));
    for (int i = 0, count = list_variants(s, listed); i < count; i++)
        add_candidate(&race, candidates, listed[i]);
    return race;
}

/* A race under way, among a kernel's variants or a choice's values. */
typedef struct contest {
    twi_gpu *gpu;
    twi_done done;
    twi_race race;
    twi_tuned result;
    twi_work work;
    const twi_choice *choice;     /* either this */
    const twi_gpu_family *family; /* or this */
    twi_variant candidates[TWI_MAX_VARIANTS];
    int values[TWI_MAX_VARIANTS];
} contest;

/* Without memory it calls `done`, and gives NULL. */
static contest *new_contest(twi_gpu *gpu, const char *shape_class, twi_done done) {
    contest *c = calloc(1, sizeof *c);
    if (!c) {
        done.call(done.user, &twi_no_memory);
        return NULL;
    }
    c->gpu = gpu;
    c->done = done;
    snprintf(c->result.shape_class, sizeof c->result.shape_class, "%s", shape_class);
    return c;
}

static void name_winner(contest *c) {
    twi_tuned *result = &c->result;
    int winner = c->race.winner;
    if (c->choice) {
        result->value = c->values[winner];
        snprintf(result->name, sizeof result->name, "%d", result->value);
        return;
    }
    c->family->name_variant(&c->candidates[winner],
                            &(twi_label){result->name, sizeof result->name});
    if (winner != c->race.incumbent)
        result->variant = c->candidates[winner];
}

static bool remember(contest *c) {
    twi_tuner *tuner = c->gpu->tuner;
    name_winner(c);
    c->result.report = (tnw_tuned){.seconds = c->race.seconds,
                                   .start_seconds = c->race.start_seconds,
                                   .flops_per_second = c->work.flops / c->race.seconds,
                                   .bytes_per_second = c->work.bytes / c->race.seconds};
    c->result.adopted = tuner->strategy_serial;
    tuner->latest = twi_tuned_put(c->gpu, &c->result);
    if (tuner->latest)
        twi_tuned_save(c->gpu);
    return tuner->latest != NULL;
}

static void end_contest(void *user, const twi_error *error) {
    contest *c = user;
    twi_done done = c->done;
    bool no_memory = !error && !remember(c);
    free(c);
    done.call(done.user, no_memory ? &twi_no_memory : error);
}

static void race_kernel(twi_gpu *gpu, const request *s, const char *shape_class, twi_done done) {
    contest *c = new_contest(gpu, shape_class, done);
    if (!c)
        return;
    c->result.start = s->strategy;
    c->family = twi_gpu_family_of(s->kernel);
    c->work = twi_kernel_work(s->kernel);
    c->race = list_candidates(s, c->candidates);
    twi_race_variants(gpu, s->kernel, c->result.shape_class, c->candidates, &c->race,
                      (twi_done){end_contest, c});
}

void twi_tuner_tune_async(twi_gpu *gpu, const twi_kernel *kernel, twi_done done) {
    twi_tuner *tuner = gpu->tuner;
    if (!tuner->trial_class && can_race(kernel, &gpu->base.info)) {
        request s = request_for(gpu, kernel);
        char shape_class[TWI_CLASS_SIZE];
        name_class(&s, shape_class);
        twi_tuned *known = twi_tuned_find(tuner, shape_class);
        if (!known || (s.strategy != TWI_STRATEGY_BEST && s.strategy != known->start)) {
            race_kernel(gpu, &s, shape_class, done);
            return;
        }
        tuner->changes += known->adopted != tuner->strategy_serial;
        known->adopted = tuner->strategy_serial;
        tuner->latest = known;
    }
    done.call(done.user, NULL);
}

/* ---- Choices among integers ---- */

static tnw_status record_option(void *user, int candidate, twi_error *error) {
    const contest *c = user;
    return c->choice->record(c->choice->user, c->values[candidate], error);
}

static void verify_option(void *user, int candidate, twi_done done) {
    const contest *c = user;
    c->choice->verify(c->choice->user, c->values[candidate], done);
}

bool twi_tuner_recall(twi_gpu *gpu, const twi_choice *choice) {
    char shape_class[TWI_CLASS_SIZE];
    twi_choice_class(choice->key, &gpu->base.info, shape_class);
    gpu->tuner->latest = twi_tuned_find(gpu->tuner, shape_class);
    return gpu->tuner->latest != NULL;
}

void twi_tuner_race_choice(twi_gpu *gpu, const twi_choice *choice, twi_done done) {
    if (twi_tuner_recall(gpu, choice)) {
        done.call(done.user, NULL);
        return;
    }
    char shape_class[TWI_CLASS_SIZE];
    twi_choice_class(choice->key, &gpu->base.info, shape_class);
    contest *c = new_contest(gpu, shape_class, done);
    if (!c)
        return;
    c->choice = choice;
    c->values[0] = choice->fallback;
    c->race = (twi_race){1, 0, record_option, verify_option, c};
    for (int i = 0; i < choice->count && c->race.count < TWI_MAX_VARIANTS; i++)
        if (choice->values[i] != choice->fallback)
            c->values[c->race.count++] = choice->values[i];
    twi_run_race(gpu, &c->race, (twi_done){end_contest, c});
}

/* ---- Tuning on first use, which has to block ---- */

typedef struct waiter {
    bool done;
    twi_error error;
} waiter;

static void wake(void *user, const twi_error *error) {
    waiter *w = user;
    w->done = true;
    if (error)
        w->error = *error;
}

static tnw_status wait_for(twi_gpu *gpu, const waiter *w, twi_error *error) {
    while (!w->done)
        gpu->base.ops->poll(&gpu->base, true);
    *error = w->error;
    return error->code;
}

tnw_status twi_tuner_tune(twi_gpu *gpu, const twi_kernel *kernel, twi_error *error) {
    waiter w = {0};
    twi_tuner_tune_async(gpu, kernel, (twi_done){wake, &w});
    return wait_for(gpu, &w, error);
}

tnw_status twi_tuner_choose(twi_gpu *gpu, const twi_choice *choice, int *value, twi_error *error) {
    twi_tuner *tuner = gpu->tuner;
    *value = choice->fallback;
    if (!tuner)
        return TNW_OK;
    if (TWI_NATIVE && tuner->active && choice->record) {
        waiter w = {0};
        twi_tuner_race_choice(gpu, choice, (twi_done){wake, &w});
        TWI_TRY(wait_for(gpu, &w, error));
    }
    char shape_class[TWI_CLASS_SIZE];
    twi_choice_class(choice->key, &gpu->base.info, shape_class);
    const twi_tuned *result = twi_tuned_find(tuner, shape_class);
    for (int i = 0; result && i < choice->count; i++)
        if (choice->values[i] == result->value)
            *value = choice->values[i];
    return TNW_OK;
}
