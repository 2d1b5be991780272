/* Recognises handwritten digits by their nearest neighbours, from f32 and from 4-bit references.
 *
 *     demo examples/data/digits.npy
 */
#include <stdio.h>
#include <time.h>

#include <tenweft/tenweft.h>

enum { PIXELS = 64, REFERENCES = 1000, REPEATS = 20 };

typedef struct digits {
    tnw_tensor *images; /* [n, 64] */
    tnw_tensor *labels; /* [n] */
} digits;

/* Each row of the table holds 64 pixels from 0 to 16, and then the label. */
static digits take_rows(tnw_tensor *table, int64_t start, int64_t stop) {
    tnw_tensor *rows = tnw_slice(table, 0, start, stop, 1);
    tnw_tensor *pixels = tnw_cast(tnw_slice(rows, 1, 0, PIXELS, 1), TNW_F32);
    return (digits){tnw_sub(pixels, tnw_scalar(tnw_tensor_context(table), 8)),
                    tnw_squeeze(tnw_slice(rows, 1, PIXELS, PIXELS + 1, 1), 1)};
}

/* The r nearest to q has the greatest q.r - r.r / 2. These calls only describe the work: it runs,
 * fused into a few kernels, when tnw_item asks for the count. */
static tnw_status count_right(tnw_context *ctx, digits known, digits queries, double *right) {
    tnw_scope scope = tnw_scope_begin(ctx);
    tnw_tensor *dots = tnw_matmul(queries.images, tnw_transpose(known.images, 0, 1));
    tnw_tensor *norms = tnw_sum(tnw_square(known.images), TNW_AXES(1), false);
    tnw_tensor *scores = tnw_sub(dots, tnw_mul(norms, tnw_scalar(ctx, 0.5)));
    tnw_tensor *guesses = tnw_take(known.labels, tnw_argmax(scores, TNW_AXES(1), false), 0);
    tnw_tensor *hits = tnw_equal(guesses, queries.labels);
    tnw_status status = tnw_item(tnw_sum(hits, TNW_ALL_AXES, false), right);
    tnw_scope_end(scope);
    return status;
}

static double seconds(void) {
#ifdef _WIN32 /* MinGW lacks timespec_get, but there clock() tells the time that has passed. */
    return (double)clock() / CLOCKS_PER_SEC;
#else
    struct timespec now;
    timespec_get(&now, TIME_UTC);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
#endif
}

static bool report(tnw_context *ctx, digits known, digits queries) {
    double right = 0, start = 0;
    for (int i = 0; i <= REPEATS; i++) {
        if (i == 1) /* the first round compiled the kernels */
            start = seconds();
        if (count_right(ctx, known, queries, &right) != TNW_OK)
            return false;
    }
    double each = (seconds() - start) / REPEATS, count = (double)tnw_numel(queries.labels);
    printf("%-4s  %.0f of %.0f right (%.1f%%) in %.2f ms, %.0f digits a second\n",
           tnw_dtype_name(tnw_tensor_dtype(known.images)), right, count, 100 * right / count,
           each * 1e3, count / each);
    return true;
}

/* A failure anywhere, a missing file too, travels along the calls and comes out at the read. */
static bool run(tnw_context *ctx, const char *path) {
    tnw_tensor *table = tnw_load(ctx, path, NULL);
    digits known = take_rows(table, 0, REFERENCES),
           queries = take_rows(table, REFERENCES, TNW_NONE);
    if (tnw_eval((tnw_tensor *[]){known.images, queries.images}, 2) != TNW_OK)
        return false;
    printf("Nearest neighbours among %d digits, on %s\n", REFERENCES,
           tnw_context_device(ctx)->name);
    if (!report(ctx, known, queries))
        return false;
    known.images = tnw_quantize(known.images, TNW_Q4_0);
    return report(ctx, known, queries);
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fputs("usage: demo DIGITS.npy\n", stderr);
        return 2;
    }
    tnw_context *ctx = tnw_open(NULL);
    tnw_scope scope = tnw_scope_begin(ctx); /* owns every tensor made from here on */
    bool ok = tnw_context_status(ctx) == TNW_OK && run(ctx, argv[1]);
    if (!ok)
        fprintf(stderr, "demo: %s\n", tnw_last_error(ctx));
    tnw_scope_end(scope);
    tnw_close(ctx);
    return ok ? 0 : 1;
}
