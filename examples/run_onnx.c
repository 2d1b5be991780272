/* Runs a classifier from an ONNX file, on handwritten digits that it was not trained on.
 *
 *     run_onnx examples/data/digits.onnx examples/data/digits.npy
 */
#include <stdio.h>

#include <tenweft/tenweft.h>

enum { PIXELS = 64, HELD_OUT = 450 };

/* Each row of the table holds the pixels, and then the label. */
static bool classify(tnw_onnx *model, tnw_tensor *table, double *right) {
    tnw_tensor *rows = tnw_slice(table, 0, 0, HELD_OUT, 1), *probabilities;
    tnw_onnx_input input = {.name = "pixels", .tensor = tnw_slice(rows, 1, 0, PIXELS, 1)};
    if (tnw_onnx_run(model, &input, 1, &probabilities, 1) != TNW_OK)
        return false;
    tnw_tensor *guesses = tnw_argmax(probabilities, TNW_AXES(1), true);
    tnw_tensor *labels = tnw_slice(rows, 1, PIXELS, PIXELS + 1, 1);
    return tnw_item(tnw_sum(tnw_equal(guesses, labels), TNW_ALL_AXES, false), right) == TNW_OK;
}

int main(int argc, char **argv) {
    if (argc != 3) {
        fputs("usage: run_onnx MODEL.onnx DIGITS.npy\n", stderr);
        return 2;
    }
    tnw_context *ctx = tnw_open(NULL);
    tnw_scope scope = tnw_scope_begin(ctx);
    tnw_onnx *model = tnw_onnx_load(ctx, argv[1], NULL);
    const char *error = tnw_onnx_error(model);
    double right = 0;
    if (!error && !classify(model, tnw_load(ctx, argv[2], NULL), &right))
        error = tnw_last_error(ctx);
    if (error)
        fprintf(stderr, "run_onnx: %s\n", error);
    else
        printf("An ONNX model gets %.0f of %d held-out digits right (%.1f%%), on %s\n", right,
               HELD_OUT, 100 * right / HELD_OUT, tnw_context_device(ctx)->name);
    tnw_onnx_close(model);
    tnw_scope_end(scope);
    tnw_close(ctx);
    return error ? 1 : 0;
}
