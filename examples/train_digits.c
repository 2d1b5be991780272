/* Trains a network with one hidden layer on handwritten digits, and tests it on rows it never saw.
 *
 *     train_digits examples/data/digits.npy
 */
#include <stdio.h>

#include <tenweft/tenweft.h>

enum { PIXELS = 64, HIDDEN = 128, CLASSES = 10, HELD_OUT = 450, STEPS = 200 };
enum { HIDDEN_WEIGHT, HIDDEN_BIAS, OUTPUT_WEIGHT, OUTPUT_BIAS, PARAMETERS };

typedef struct digits {
    tnw_tensor *images; /* [n, 64] */
    tnw_tensor *labels; /* [n] */
} digits;

typedef struct model {
    tnw_context *ctx;
    tnw_variable *generator;
    tnw_variable *parameters[PARAMETERS];
    tnw_optimizer *optimizer;
} model;

/* Each row of the table holds 64 pixels from 0 to 16, and then the label. */
static digits take_rows(tnw_tensor *table, int64_t start, int64_t stop) {
    tnw_tensor *rows = tnw_slice(table, 0, start, stop, 1);
    tnw_tensor *pixels = tnw_cast(tnw_slice(rows, 1, 0, PIXELS, 1), TNW_F32);
    return (digits){tnw_div(pixels, tnw_scalar(tnw_tensor_context(table), 16)),
                    tnw_cast(tnw_squeeze(tnw_slice(rows, 1, PIXELS, PIXELS + 1, 1), 1), TNW_I32)};
}

static tnw_variable *new_parameter(const model *m, const int64_t *shape, int rank) {
    tnw_tensor *noise = tnw_random_normal(m->generator, shape, rank);
    return tnw_variable_new(tnw_mul(noise, tnw_scalar(m->ctx, 0.1)));
}

static model new_model(tnw_context *ctx) {
    model m = {.ctx = ctx, .generator = tnw_generator_new(ctx, 0)};
    m.parameters[HIDDEN_WEIGHT] = new_parameter(&m, TNW_SHAPE(HIDDEN, PIXELS));
    m.parameters[HIDDEN_BIAS] = new_parameter(&m, TNW_SHAPE(HIDDEN));
    m.parameters[OUTPUT_WEIGHT] = new_parameter(&m, TNW_SHAPE(CLASSES, HIDDEN));
    m.parameters[OUTPUT_BIAS] = new_parameter(&m, TNW_SHAPE(CLASSES));
    m.optimizer = tnw_adamw_new(ctx, m.parameters, PARAMETERS, 0.01, NULL);
    return m;
}

static void release_model(const model *m) {
    tnw_optimizer_release(m->optimizer);
    for (int i = 0; i < PARAMETERS; i++)
        tnw_variable_release(m->parameters[i]);
    tnw_variable_release(m->generator);
}

/* Gives the logits, and in `p` the values of the parameters that they came from. */
static tnw_tensor *forward(const model *m, tnw_tensor *images, tnw_tensor **p) {
    for (int i = 0; i < PARAMETERS; i++)
        p[i] = tnw_value(m->parameters[i]);
    tnw_tensor *hidden = tnw_relu(tnw_linear(images, p[HIDDEN_WEIGHT], p[HIDDEN_BIAS]));
    return tnw_linear(hidden, p[OUTPUT_WEIGHT], p[OUTPUT_BIAS]);
}

/* The data is small, so each step sees all of it, and the program needs no inputs. */
static bool train(const model *m, digits data) {
    tnw_cross_entropy_options options = TNW_CROSS_ENTROPY_OPTIONS_INIT;
    options.label_smoothing = 0.1;
    tnw_tensor *p[PARAMETERS], *grads[PARAMETERS];
    tnw_program *step = tnw_record_begin(m->ctx);
    tnw_tensor *loss = tnw_cross_entropy(forward(m, data.images, p), data.labels, &options);
    bool ok = tnw_grad(loss, p, PARAMETERS, grads) == TNW_OK &&
              tnw_optimizer_step(m->optimizer, grads, PARAMETERS) == TNW_OK &&
              tnw_record_end(step, NULL, 0) == TNW_OK;
    for (int i = 0; ok && i < STEPS; i++)
        ok = tnw_run(step, NULL, 0, NULL, 0) == TNW_OK;
    tnw_program_release(step);
    return ok;
}

static bool report(const model *m, digits data) {
    tnw_tensor *p[PARAMETERS];
    tnw_tensor *guesses = tnw_argmax(forward(m, data.images, p), TNW_AXES(1), false);
    double right = 0;
    if (tnw_item(tnw_sum(tnw_equal(guesses, data.labels), TNW_ALL_AXES, false), &right) != TNW_OK)
        return false;
    printf("%.0f of %d held-out digits right (%.1f%%)\n", right, HELD_OUT, 100 * right / HELD_OUT);
    return true;
}

static bool run(const model *m, const char *path) {
    tnw_tensor *table = tnw_load(m->ctx, path, NULL);
    if (tnw_eval(&table, 1) != TNW_OK)
        return false;
    tnw_tensor *keys = tnw_random_uniform(m->generator, TNW_SHAPE(tnw_dim(table, 0)));
    table = tnw_take(table, tnw_argsort(keys, 0, false), 0); /* so that the split is random */
    digits held_out = take_rows(table, 0, HELD_OUT), known = take_rows(table, HELD_OUT, TNW_NONE);
    if (tnw_eval((tnw_tensor *[]){table, known.images, known.labels}, 3) != TNW_OK)
        return false;
    printf("Training a %d-%d-%d network on %d digits for %d steps, on %s\n", PIXELS, HIDDEN,
           CLASSES, (int)tnw_numel(known.labels), STEPS, tnw_context_device(m->ctx)->name);
    return train(m, known) && report(m, held_out);
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fputs("usage: train_digits DIGITS.npy\n", stderr);
        return 2;
    }
    tnw_context *ctx = tnw_open(NULL);
    tnw_scope scope = tnw_scope_begin(ctx);
    model m = new_model(ctx);
    bool ok = tnw_optimizer_status(m.optimizer) == TNW_OK && run(&m, argv[1]);
    if (!ok)
        fprintf(stderr, "train_digits: %s\n", tnw_last_error(ctx));
    release_model(&m);
    tnw_scope_end(scope);
    tnw_close(ctx);
    return ok ? 0 : 1;
}
