/* A representative program, in short parts. Each leaves the numbers that it read in its outcome. */
#ifndef TESTS_WORKLOADS_H
#define TESTS_WORKLOADS_H

#include <tenweft/tenweft.h>

enum { MOST_VALUES = 512 };

typedef struct outcome {
    tnw_context *ctx;
    const char *path;         /* of a file that the part may write */
    void (*on_failure)(void); /* is called before a call that failed is tried again; may be NULL */

    tnw_status first; /* the first failure, even if the call then succeeded */
    char message[256];
    bool gave_up; /* a call failed for good, so the values are not all there */
    int count;
    float values[MOST_VALUES];
} outcome;

typedef struct workload {
    const char *name;
    void (*run)(outcome *o);
    bool needs_gpu;
    uint64_t max_buffer_bytes, max_binding_bytes; /* to open its context with */
    int stride; /* if it is long, a sweep on a GPU fails only every so many calls */
} workload;

extern const workload workloads[];
extern const size_t workload_count;

/* Runs it in a scope. */
void run_workload(const workload *w, outcome *o);

/* The index of the first value that differs by more than rounding, or -1. */
int first_difference(const outcome *got, const outcome *want);

/* ---- For the parts themselves ---- */

/* Notes a failure. A NULL message is the context's last error. */
bool succeeded(outcome *o, tnw_status status, const char *message);

/* For a call that cannot be tried again. */
bool needed(outcome *o, tnw_status status, const char *message);

/* A call that fails must change nothing: so if a second try succeeds, the values must be right. */
#define TRY_TWICE(o, call) (succeeded(o, call, NULL) || needed(o, call, NULL))

void note_value(outcome *o, double value);
void note_tensor(outcome *o, tnw_tensor *t); /* of f32 */

/* workload_model.c. The file is built once, in the running case, before any part runs. */
void build_tiny_model(void);
void load_model(outcome *o);
void generate_text(outcome *o);

/* workload_onnx.c, likewise. */
void build_tiny_onnx(void);
void load_onnx(outcome *o);
void run_onnx(outcome *o);
void pause_onnx(outcome *o);

#endif
