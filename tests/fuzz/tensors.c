#include "fuzz.h"

#include "graph/graph.h"

enum { MOST_ELEMENTS = 1 << 14, MOST_PATHS = 2000 };

static tnw_context *context;

static void close_context(void) { tnw_close(context); }

tnw_context *fuzz_context(void) {
    if (!context) {
        tnw_options options = TNW_OPTIONS_INIT;
        options.device = "cpu";
        options.threads = 1;
        context = tnw_open(&options);
        ENSURE(tnw_context_device(context));
        atexit(close_context);
    }
    return context;
}

/* A few bytes can rightly ask for days of work, as ones(10**15).sum() does. */
static bool is_small(const tnw_tensor *t, int *paths) {
    if (t->numel > MOST_ELEMENTS || ++*paths > MOST_PATHS)
        return false;
    for (int i = 0; i < t->input_count; i++)
        if (t->inputs[i] && !is_small(t->inputs[i], paths))
            return false;
    return !t->guard || is_small(t->guard, paths);
}

void fuzz_evaluate(tnw_tensor *t) {
    int paths = 0;
    if (!is_small(t, &paths))
        return;
    if (tnw_dtype_bytes(tnw_tensor_dtype(t), 1) < 0)
        t = tnw_dequantize(t);
    size_t bytes = tnw_nbytes(t);
    void *values = malloc(bytes ? bytes : 1);
    ENSURE(values);
    if (tnw_read(t, values, bytes) != TNW_OK)
        fuzz_check_message(tnw_last_error(context));
    free(values);
}
