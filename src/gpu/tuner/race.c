/* A race: every candidate is timed once, and the fastest that are right meet in a final.
 * Nothing waits: each step starts some work, and names the step that follows it. */
#include "base/system/clock.h"
#include "gpu/timing/timer.h"
#include "gpu/tuner/tuning.h"

#include <math.h>
#include <stdlib.h>

enum { CHALLENGERS = 3, ROUNDS = 7, SLOW_ROUNDS = 3, MOST_REPEATS = 500 };

static const double SAMPLE_SECONDS = 3e-3; /* long beside the cost of a submit and a wait */
static const double SLOW_SECONDS = 0.1;
static const double CLEARLY_FASTER = 0.95;

typedef struct track track;
typedef void (*step)(track *t);

struct track {
    twi_gpu *gpu;
    twi_race *race;
    twi_done done;
    int refs; /* the race's, and one for each span owed, which after a failure may come late */
    step next;
    twi_error error;                  /* the latest */
    double seconds[TWI_MAX_VARIANTS]; /* infinite once a candidate is out */
    double best;

    /* The latest sample or check. */
    int candidate, repeats;
    bool failed;
    double started, on_device;
    double sample; /* the time of one run; infinite on failure */

    bool seen[TWI_MAX_VARIANTS];
    int finalists[1 + CHALLENGERS]; /* the incumbent is first */
    int count, turn;
    bool rematch;
    double samples[1 + CHALLENGERS][ROUNDS];
};

static void release(track *t) {
    if (!--t->refs)
        free(t);
}

static void end(track *t, bool failed) {
    t->done.call(t->done.user, failed ? &t->error : NULL);
    release(t);
}

/* ---- Samples and checks ---- */

static void on_timed(void *user, twi_time_span span) {
    ((track *)user)->on_device = span.seconds;
    release(user);
}

static void on_done(void *user, const twi_error *error) {
    track *t = user;
    if (twi_check_interrupt(t->gpu->base.interrupt, &t->error) != TNW_OK) {
        end(t, true);
        return;
    }
    if (error) {
        t->error = *error;
        t->failed = true;
    }
    double seconds = t->on_device > 0 ? t->on_device : twi_now() - t->started;
    t->sample = t->failed ? INFINITY : fmax(seconds, 1e-9) / t->repeats;
    t->next(t);
}

static void aim(track *t, int candidate, int repeats, step next) {
    t->candidate = candidate;
    t->repeats = repeats;
    t->next = next;
    t->failed = false;
    t->on_device = NAN;
    t->started = twi_now();
}

/* By timestamps if the device gives sound ones, else by the host's clock. */
static void time_runs(track *t, int candidate, int repeats, step next) {
    twi_backend *backend = &t->gpu->base;
    twi_error ignored;
    bool stamped = backend->info.has_timestamps && twi_timer_begin(t->gpu, &ignored) == TNW_OK;
    aim(t, candidate, repeats, next);
    for (int i = 0; i < repeats && !t->failed; i++)
        t->failed = t->race->record(t->race->user, candidate, &t->error) != TNW_OK;
    if (stamped) {
        t->refs++;
        twi_timer_end(t->gpu, (twi_timed){on_timed, t});
        twi_timer_flush(t->gpu);
    }
    backend->ops->finish(backend, (twi_done){on_done, t});
}

static void check(track *t, int candidate, step next) {
    aim(t, candidate, 1, next);
    t->race->verify(t->race->user, candidate, (twi_done){on_done, t});
}

static int repeats_for(double seconds) {
    return (int)fmin(fmax(SAMPLE_SECONDS / seconds, 1), MOST_REPEATS);
}

/* ---- The final: turns are taken, so that a change of clock speed or load falls on all alike ----
 */

static void start_turn(track *t);

static int by_value(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void declare(track *t, int winner) {
    twi_race *race = t->race;
    race->winner = winner;
    race->seconds = t->seconds[winner];
    race->start_seconds = t->seconds[0];
    end(t, isinf(race->seconds) || isinf(race->start_seconds));
}

/* The best of many noisy times flatters, so the winner has to show its lead a second time. */
static void judge(track *t, int rounds) {
    int incumbent = t->finalists[0], fastest = incumbent;
    for (int f = 0; f < t->count; f++) {
        qsort(t->samples[f], (size_t)rounds, sizeof(double), by_value);
        t->seconds[t->finalists[f]] = t->samples[f][rounds / 2];
        if (t->seconds[t->finalists[f]] < t->seconds[fastest])
            fastest = t->finalists[f];
    }
    bool leads = t->seconds[fastest] < CLEARLY_FASTER * t->seconds[incumbent];
    if (!leads || t->rematch) {
        declare(t, leads ? fastest : incumbent);
        return;
    }
    t->rematch = true;
    t->finalists[1] = fastest;
    t->count = 2;
    t->turn = 0;
    start_turn(t);
}

static int whose_turn(const track *t) { return (t->turn + t->turn / t->count) % t->count; }

static void end_turn(track *t) {
    int rounds = t->seconds[t->finalists[0]] > SLOW_SECONDS ? SLOW_ROUNDS : ROUNDS;
    t->samples[whose_turn(t)][t->turn / t->count] = t->sample;
    if (++t->turn < rounds * t->count)
        start_turn(t);
    else
        judge(t, rounds);
}

static void time_turn(track *t) {
    time_runs(t, t->candidate, repeats_for(t->seconds[t->finalists[0]]), end_turn);
}

/* A change of candidate may allocate or compile, so the first run does not count. */
static void start_turn(track *t) { time_runs(t, t->finalists[whose_turn(t)], 1, time_turn); }

/* Admits the candidate that was just checked. Only the fastest are, as that reads a whole result.
 */
static void admit(track *t) {
    const twi_race *race = t->race;
    t->seen[t->candidate] = true;
    if (!t->failed)
        t->finalists[t->count++] = t->candidate;
    int next = race->incumbent;
    for (int c = 1; c < race->count; c++)
        if (!t->seen[c] && t->seconds[c] < t->seconds[next])
            next = c;
    if (next == race->incumbent || t->count > CHALLENGERS)
        start_turn(t);
    else
        check(t, next, admit);
}

/* ---- The heats ---- */

static void start_heat(track *t, int candidate);

static void end_heat(track *t) {
    t->seconds[t->candidate] = t->sample;
    t->best = fmin(t->best, t->sample);
    if (t->failed && (t->candidate <= t->race->incumbent || t->gpu->base.failure.code)) {
        end(t, true);
    } else if (t->candidate + 1 < t->race->count) {
        start_heat(t, t->candidate + 1);
    } else {
        aim(t, t->race->incumbent, 1, NULL);
        admit(t);
    }
}

/* Repeats grow until a sample is long enough to trust, or the candidate is plainly behind. */
static void lengthen_heat(track *t) {
    int repeats = repeats_for(t->sample);
    if (repeats > 2 * t->repeats && (t->repeats < 16 || t->sample < 3 * t->best))
        time_runs(t, t->candidate, repeats, lengthen_heat);
    else
        end_heat(t);
}

static void time_heat(track *t) {
    if (t->failed)
        end_heat(t);
    else
        time_runs(t, t->candidate, 1, lengthen_heat);
}

/* The first run compiles. */
static void start_heat(track *t, int candidate) {
    t->gpu->base.stats.tuning_trials++;
    time_runs(t, candidate, 1, time_heat);
}

/* Checks the start, then the incumbent. */
static void qualify(track *t) {
    if (t->failed)
        end(t, true);
    else if (t->candidate == t->race->incumbent)
        start_heat(t, 0);
    else
        check(t, t->candidate < 0 ? 0 : t->race->incumbent, qualify);
}

void twi_run_race(twi_gpu *gpu, twi_race *race, twi_done done) {
    track *t = malloc(sizeof *t);
    if (!t) {
        done.call(done.user, &twi_no_memory);
        return;
    }
    *t = (track){gpu, race, done, .refs = 1, .best = INFINITY};
    aim(t, -1, 1, qualify);
    gpu->base.ops->finish(&gpu->base, (twi_done){on_done, t});
}
