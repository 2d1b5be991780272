/* Eight threads, with a context each, run the whole program at once. */
#include "support.h"
#include "workloads.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

enum { THREADS = 8, MOST_PARTS = 32 };

typedef struct worker {
    pthread_t thread;
    size_t number;
    char path[32];
    bool ran[MOST_PARTS];
    outcome outcomes[MOST_PARTS];
} worker;

static pthread_barrier_t start;

/* On a GPU, where compiling takes most of the time, each part goes to only two of the threads. */
static bool takes_part(const worker *self, size_t part) {
    if (strcmp(test_options().device, "cpu") == 0)
        return !workloads[part].needs_gpu;
    return part % (THREADS / 2) == self->number % (THREADS / 2);
}

static void *work(void *user) {
    worker *self = user;
    tnw_options options = test_options();
    options.max_invocations = 32; /* leaves the tuner few variants */
    pthread_barrier_wait(&start);
    tnw_context *ctx = tnw_open(&options);
    for (size_t i = 0; i < workload_count; i++) {
        self->ran[i] = takes_part(self, i);
        self->outcomes[i] = (outcome){ctx, self->path};
        if (self->ran[i])
            run_workload(&workloads[i], &self->outcomes[i]);
    }
    /* These fail without a context, and so with objects that all threads share. */
    tnw_release(tnw_retain(tnw_neg(tnw_scalar(NULL, 1))));
    tnw_future_release(tnw_synchronize_async(NULL));
    tnw_program_release(tnw_record_begin(NULL));
    tnw_close(ctx);
    remove(self->path);
    return NULL;
}

static void expect_agreement(const worker *workers, size_t part) {
    const outcome *first = NULL;
    int compared = 0;
    for (int i = 0; i < THREADS; i++) {
        const outcome *o = &workers[i].outcomes[part];
        check_note("%s on thread %d", workloads[part].name, i);
        if (!workers[i].ran[part] || !CHECK_TEXT(o->message, "") || !CHECK(o->count > 0))
            continue;
        if (first)
            compared += CHECK_INT(first_difference(o, first), -1);
        first = first ? first : o;
    }
    CHECK(compared > 0 || workloads[part].needs_gpu);
}

static void contexts_are_independent(void) {
    REQUIRE(workload_count <= MOST_PARTS);
    worker *workers = check_alloc(THREADS, sizeof *workers);
    build_tiny_model();
    build_tiny_onnx();
    pthread_barrier_init(&start, NULL, THREADS);
    for (size_t i = 0; i < THREADS; i++) {
        workers[i].number = i;
        snprintf(workers[i].path, sizeof workers[i].path, "saved-%zu", i);
        REQUIRE(pthread_create(&workers[i].thread, NULL, work, &workers[i]) == 0);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(workers[i].thread, NULL);
    pthread_barrier_destroy(&start);
    for (size_t part = 0; part < workload_count; part++)
        expect_agreement(workers, part);
}

CHECK_MAIN(CASE(contexts_are_independent))
