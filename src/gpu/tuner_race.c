/* A race: every candidate is timed once, and the fastest that are right meet in a final. */
#include "base/clock.h"
#include "gpu/timer.h"
#include "gpu/tuning.h"

#include <math.h>
#include <stdlib.h>

enum { CHALLENGERS = 3, ROUNDS = 7, SLOW_ROUNDS = 3, MOST_REPEATS = 500 };

static const double SAMPLE_SECONDS = 3e-3; /* long beside the cost of a submit and a wait */
static const double SLOW_SECONDS = 0.1;
static const double CLEARLY_FASTER = 0.95;

typedef struct waiter {
    bool done;
    twi_error *error;
    tnw_status status;
} waiter;

static void on_done(void *user, const twi_error *error) {
    waiter *w = user;
    w->done = true;
    if (error) {
        *w->error = *error;
        w->status = error->code;
    }
}

tnw_status twi_tuner_wait(twi_gpu *gpu, twi_storage *from, void *out, size_t bytes,
                          twi_error *error) {
    twi_backend *backend = &gpu->base;
    waiter w = {false, error, TNW_OK};
    if (from)
        backend->ops->read(backend, from, out, bytes, (twi_done){on_done, &w});
    else
        backend->ops->finish(backend, (twi_done){on_done, &w});
    while (!w.done)
        backend->ops->poll(backend, true);
    return w.status;
}

typedef struct track {
    twi_gpu *gpu;
    twi_race *race;
    twi_error *error;
    double seconds[TWI_MAX_VARIANTS]; /* infinite once a candidate is out */
    double on_device;                 /* of the latest sample */
} track;

static void on_timed(void *user, twi_span span) { ((track *)user)->on_device = span.seconds; }

/* The time of one run, by timestamps if the device gives them; infinity on failure. */
static double time_runs(track *t, int candidate, int repeats) {
    twi_error ignored;
    bool stamped = t->gpu->base.info.has_timestamps && twi_timer_begin(t->gpu, &ignored) == TNW_OK;
    double start = twi_now();
    tnw_status status = TNW_OK;
    t->on_device = NAN;
    for (int i = 0; i < repeats && status == TNW_OK; i++)
        status = t->race->record(t->race->user, candidate, t->error);
    if (stamped) {
        twi_timer_end(t->gpu, (twi_timed){on_timed, t});
        twi_timer_flush(t->gpu);
    }
    if (twi_tuner_wait(t->gpu, NULL, NULL, 0, t->error) != TNW_OK) {
        twi_timer_close(t->gpu); /* No result may come after the race. */
        return INFINITY;
    }
    double seconds = t->on_device > 0 ? t->on_device : twi_now() - start;
    return status == TNW_OK ? fmax(seconds, 1e-9) / repeats : INFINITY;
}

static int repeats_for(double seconds) {
    return (int)fmin(fmax(SAMPLE_SECONDS / seconds, 1), MOST_REPEATS);
}

/* Repeats grow until a sample is long enough to trust, or the candidate is plainly behind. */
static double first_time(track *t, int candidate, double best) {
    t->gpu->base.stats.tuning_trials++;
    if (isinf(time_runs(t, candidate, 1))) /* It compiles. */
        return INFINITY;
    int repeats = 1;
    double seconds = time_runs(t, candidate, repeats);
    while (repeats_for(seconds) > 2 * repeats && (repeats < 16 || seconds < 3 * best)) {
        repeats = repeats_for(seconds);
        seconds = time_runs(t, candidate, repeats);
    }
    return seconds;
}

static int by_value(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Takes turns, so that a change of clock speed or load falls on all alike; keeps the medians. */
static void run_final(track *t, const int *finalists, int count) {
    double samples[1 + CHALLENGERS][ROUNDS];
    double pace = t->seconds[finalists[0]];
    int rounds = pace > SLOW_SECONDS ? SLOW_ROUNDS : ROUNDS;
    for (int round = 0; round < rounds; round++)
        for (int turn = 0; turn < count; turn++) {
            int f = (turn + round) % count;
            time_runs(t, finalists[f], 1); /* A change of candidate may allocate or compile. */
            samples[f][round] = time_runs(t, finalists[f], repeats_for(pace));
        }
    for (int f = 0; f < count; f++) {
        qsort(samples[f], (size_t)rounds, sizeof(double), by_value);
        t->seconds[finalists[f]] = samples[f][rounds / 2];
    }
}

/* Only these are checked, since a check reads the whole result back. */
static int pick_finalists(track *t, int *finalists) {
    const twi_race *race = t->race;
    bool seen[TWI_MAX_VARIANTS] = {true};
    int count = 1;
    finalists[0] = race->incumbent;
    seen[race->incumbent] = true;
    while (count <= CHALLENGERS) {
        int next = race->incumbent;
        for (int c = 0; c < race->count; c++)
            if (!seen[c] && t->seconds[c] < t->seconds[next])
                next = c;
        if (next == race->incumbent)
            break;
        seen[next] = true;
        if (race->verify(race->user, next, t->error) == TNW_OK)
            finalists[count++] = next;
    }
    return count;
}

/* The best of many noisy times flatters, so the winner has to show its lead a second time. */
static int find_winner(track *t) {
    int finalists[1 + CHALLENGERS];
    int count = pick_finalists(t, finalists);
    int incumbent = finalists[0];
    for (int pass = 0; pass < 2; pass++) {
        run_final(t, finalists, count);
        int fastest = incumbent;
        for (int f = 1; f < count; f++)
            if (t->seconds[finalists[f]] < t->seconds[fastest])
                fastest = finalists[f];
        if (!(t->seconds[fastest] < CLEARLY_FASTER * t->seconds[incumbent]))
            return incumbent;
        finalists[1] = fastest;
        count = 2;
    }
    return finalists[1];
}

static tnw_status run_race(twi_gpu *gpu, twi_race *race, twi_error *error) {
    track t = {gpu, race, error};
    TWI_TRY(race->verify(race->user, 0, error));
    if (race->incumbent)
        TWI_TRY(race->verify(race->user, race->incumbent, error));
    double best = INFINITY;
    for (int c = 0; c < race->count; c++) {
        t.seconds[c] = first_time(&t, c, best);
        if (isinf(t.seconds[c]) && (c <= race->incumbent || gpu->base.failure.code))
            return error->code;
        best = fmin(best, t.seconds[c]);
    }
    race->winner = find_winner(&t);
    race->seconds = t.seconds[race->winner];
    race->start_seconds = t.seconds[0];
    return isinf(race->seconds) || isinf(race->start_seconds) ? error->code : TNW_OK;
}

tnw_status twi_run_race(twi_gpu *gpu, twi_race *race, twi_error *error) {
    /* Trials are no part of a profile, whose spans could not lie inside theirs. */
    twi_observer observer = gpu->base.observer;
    gpu->base.observer = (twi_observer){0};
    tnw_status status = twi_tuner_wait(gpu, NULL, NULL, 0, error);
    if (status == TNW_OK)
        status = run_race(gpu, race, error);
    gpu->base.observer = observer;
    return status;
}
