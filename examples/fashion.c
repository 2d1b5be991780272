/* Trains a convolutional network on Fashion-MNIST (Zalando Research, MIT licence).
 *
 *     fashion DATA CHECKPOINT [EPOCHS [ROWS]]
 *
 * scripts/fashion_data.py writes DATA. Each epoch saves CHECKPOINT, and a later run goes on from it
 * until EPOCHS are done. fashion.py is the same in Python, and the two share checkpoints.
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include <tenweft/tenweft.h>

enum { BATCH = 128, EPOCHS = 12, ROWS = 60000, FEATURES = 64 * 7 * 7, PROGRESS_STEPS = 50 };

/* The parameters come first, and then the rest of what a checkpoint holds. */
enum { CONV1, SCALE1, SHIFT1, CONV2, SCALE2, SHIFT2, HIDDEN, HIDDEN_BIAS, OUTPUT, OUTPUT_BIAS };
enum { PARAMETERS = OUTPUT_BIAS + 1 };
enum { MEAN1 = PARAMETERS, VARIANCE1, MEAN2, VARIANCE2, GENERATOR, EPOCH, VARIABLES };
static const char *const names[VARIABLES] = {
    "conv1.weight",       "norm1.weight",      "norm1.bias",         "conv2.weight",
    "norm2.weight",       "norm2.bias",        "hidden.weight",      "hidden.bias",
    "output.weight",      "output.bias",       "norm1.running_mean", "norm1.running_var",
    "norm2.running_mean", "norm2.running_var", "generator",          "epoch"};

typedef struct model {
    tnw_context *ctx;
    tnw_variable *v[VARIABLES];
    tnw_optimizer *optimizer;
} model;

typedef struct dataset {
    tnw_tensor *images; /* [n, 28, 28] of u8 */
    tnw_tensor *labels; /* [n] */
} dataset;

/* ---- The network ---- */

static tnw_variable *new_weight(const model *m, const int64_t *shape, int rank) {
    tnw_tensor *noise = tnw_random_normal(m->v[GENERATOR], shape, rank);
    double inputs = (double)tnw_numel(noise) / (double)shape[0];
    return tnw_variable_new(tnw_mul(noise, tnw_scalar(m->ctx, 1 / sqrt(3 * inputs))));
}

static tnw_variable *new_vector(const model *m, int64_t size, double value) {
    return tnw_variable_new(tnw_full(m->ctx, TNW_F32, TNW_SHAPE(size), value));
}

static void add_block(model *m, int conv, int mean, int64_t inputs, int64_t outputs) {
    m->v[conv] = new_weight(m, TNW_SHAPE(outputs, inputs, 3, 3));
    m->v[conv + 1] = new_vector(m, outputs, 1);
    m->v[conv + 2] = new_vector(m, outputs, 0);
    m->v[mean] = new_vector(m, outputs, 0);
    m->v[mean + 1] = new_vector(m, outputs, 1);
}

static model new_model(tnw_context *ctx) {
    tnw_scope scope = tnw_scope_begin(ctx);
    model m = {.ctx = ctx, .v[GENERATOR] = tnw_generator_new(ctx, 0)};
    add_block(&m, CONV1, MEAN1, 1, 32);
    add_block(&m, CONV2, MEAN2, 32, 64);
    m.v[HIDDEN] = new_weight(&m, TNW_SHAPE(128, FEATURES));
    m.v[HIDDEN_BIAS] = new_vector(&m, 128, 0);
    m.v[OUTPUT] = new_weight(&m, TNW_SHAPE(10, 128));
    m.v[OUTPUT_BIAS] = new_vector(&m, 10, 0);
    m.v[EPOCH] = tnw_variable_new(tnw_zeros(ctx, TNW_I32, NULL, 0));
    m.optimizer = tnw_adamw_new(ctx, m.v, PARAMETERS, 1e-3, NULL);
    tnw_scope_end(scope);
    return m;
}

static void release_model(const model *m) {
    tnw_optimizer_release(m->optimizer);
    for (int i = 0; i < VARIABLES; i++)
        tnw_variable_release(m->v[i]);
}

/* The convolution has no bias, as the norm would cancel it. */
static tnw_tensor *block(tnw_tensor *x, tnw_tensor **p, tnw_variable *const *stats, bool training) {
    tnw_conv_options options = TNW_CONV_OPTIONS_INIT;
    options.padding[0] = options.padding[1] = 1;
    x = tnw_conv2d(x, p[0], NULL, &options);
    x = training ? tnw_batch_norm_training(x, stats[0], stats[1], p[1], p[2], 0.1, 1e-5)
                 : tnw_batch_norm(x, tnw_value(stats[0]), tnw_value(stats[1]), p[1], p[2], 1e-5);
    return tnw_max_pool2d(tnw_relu(x), 2, 2, NULL);
}

/* Gives the logits, and in `p` the values of the parameters that they came from. */
static tnw_tensor *forward(const model *m, tnw_tensor *images, tnw_tensor **p, bool training) {
    for (int i = 0; i < PARAMETERS; i++)
        p[i] = tnw_value(m->v[i]);
    tnw_tensor *x = tnw_div(tnw_cast(images, TNW_F32), tnw_scalar(m->ctx, 255));
    x = block(tnw_expand_dims(x, 1), p + CONV1, m->v + MEAN1, training);
    x = block(x, p + CONV2, m->v + MEAN2, training);
    x = tnw_relu(tnw_linear(tnw_reshape(x, TNW_SHAPE(-1, FEATURES)), p[HIDDEN], p[HIDDEN_BIAS]));
    if (training)
        x = tnw_dropout(m->v[GENERATOR], x, 0.3);
    return tnw_linear(x, p[OUTPUT], p[OUTPUT_BIAS]);
}

/* ---- Training ---- */

/* The data stays on the device: a step's only input is the numbers of its rows. */
static bool record_step(const model *m, dataset data, tnw_program *step) {
    tnw_tensor *p[PARAMETERS], *grads[PARAMETERS];
    tnw_tensor *rows = tnw_record_input(step, TNW_I32, TNW_SHAPE(BATCH));
    tnw_tensor *logits = forward(m, tnw_take(data.images, rows, 0), p, true);
    tnw_tensor *loss = tnw_cross_entropy(logits, tnw_take(data.labels, rows, 0), NULL);
    return tnw_grad(loss, p, PARAMETERS, grads) == TNW_OK &&
           tnw_optimizer_step(m->optimizer, grads, PARAMETERS) == TNW_OK &&
           tnw_record_end(step, &loss, 1) == TNW_OK;
}

/* Reading the loss waits for the device, so only the progress line does it. */
static bool run_step(tnw_program *step, tnw_tensor *order, int64_t index) {
    tnw_scope scope = tnw_scope_begin(tnw_tensor_context(order));
    tnw_tensor *rows = tnw_slice(order, 0, index * BATCH, (index + 1) * BATCH, 1), *loss = NULL;
    bool ok = tnw_run(step, &rows, 1, &loss, 1) == TNW_OK;
    if (ok && index % PROGRESS_STEPS == 0) {
        double value = 0;
        ok = tnw_item(loss, &value) == TNW_OK;
        fprintf(stderr, "step %d of %d, loss %.3f\r", (int)index + 1,
                (int)(tnw_numel(order) / BATCH), value);
    }
    tnw_scope_end(scope);
    return ok;
}

static bool train_epoch(const model *m, tnw_program *step, int64_t rows, int epoch) {
    tnw_tensor *order = tnw_argsort(tnw_random_uniform(m->v[GENERATOR], TNW_SHAPE(rows)), 0, false);
    bool ok = tnw_eval(&order, 1) == TNW_OK &&
              tnw_optimizer_set_learning_rate(m->optimizer, 1e-3 * pow(0.8, epoch)) == TNW_OK;
    for (int64_t i = 0; ok && i < rows / BATCH; i++)
        ok = run_step(step, order, i);
    return ok && tnw_assign(m->v[EPOCH], tnw_integer(m->ctx, epoch + 1)) == TNW_OK;
}

static bool report(const model *m, dataset data, int epochs) {
    int64_t rows = tnw_numel(data.labels);
    double total = 0, right = 0;
    for (int64_t i = 0; i < rows; i += BATCH) {
        tnw_scope scope = tnw_scope_begin(m->ctx);
        tnw_tensor *p[PARAMETERS];
        tnw_tensor *logits = forward(m, tnw_slice(data.images, 0, i, i + BATCH, 1), p, false);
        tnw_tensor *hits = tnw_equal(tnw_argmax(logits, TNW_AXES(1), false),
                                     tnw_slice(data.labels, 0, i, i + BATCH, 1));
        tnw_status status = tnw_item(tnw_sum(hits, TNW_ALL_AXES, false), &right);
        tnw_scope_end(scope);
        if (status != TNW_OK)
            return false;
        total += right;
    }
    printf("After epoch %d: test accuracy %.2f%%\n", epochs, 100 * total / (double)rows);
    return fflush(stdout) == 0;
}

/* Leaves a new model as it is if there is no checkpoint yet. */
static bool resume(const model *m, const char *path, double *epoch) {
    FILE *file = fopen(path, "rb");
    if (!file)
        return true;
    fclose(file);
    printf("Resuming from %s\n", path);
    return tnw_checkpoint_load(m->ctx, path, names, m->v, VARIABLES, m->optimizer) == TNW_OK &&
           tnw_item(tnw_value(m->v[EPOCH]), epoch) == TNW_OK;
}

static bool train(const model *m, dataset data, dataset test, const char *checkpoint, int epochs) {
    double done = 0;
    if (!resume(m, checkpoint, &done) || (done > 0 && !report(m, test, (int)done)))
        return false;
    tnw_program *step = tnw_record_begin(m->ctx);
    bool ok = record_step(m, data, step);
    for (int epoch = (int)done; ok && epoch < epochs; epoch++) {
        tnw_scope scope = tnw_scope_begin(m->ctx);
        ok = train_epoch(m, step, tnw_numel(data.labels), epoch) &&
             tnw_checkpoint_save(m->ctx, checkpoint, names, m->v, VARIABLES, m->optimizer) ==
                 TNW_OK &&
             report(m, test, epoch + 1);
        tnw_scope_end(scope);
    }
    tnw_program_release(step);
    return ok;
}

/* ---- The command ---- */

static tnw_tensor *load_rows(tnw_context *ctx, const char *path, const char *name, int rows) {
    return tnw_slice(tnw_load(ctx, path, name), 0, 0, rows, 1);
}

static bool run(const model *m, const char *path, const char *checkpoint, int epochs, int rows) {
    dataset data = {load_rows(m->ctx, path, "train_images", rows),
                    load_rows(m->ctx, path, "train_labels", rows)};
    dataset test = {load_rows(m->ctx, path, "test_images", rows),
                    load_rows(m->ctx, path, "test_labels", rows)};
    if (tnw_eval((tnw_tensor *[]){data.images, data.labels, test.images, test.labels}, 4) != TNW_OK)
        return false;
    printf("Training on %d images, on %s\n", (int)tnw_numel(data.labels),
           tnw_context_device(m->ctx)->name);
    fflush(stdout);
    return train(m, data, test, checkpoint, epochs);
}

/* 0 if the text is not a count. */
static int parse_count(const char *text) {
    char *end = NULL;
    long count = strtol(text, &end, 10);
    return *end || count < 0 || count > INT32_MAX ? 0 : (int)count;
}

int main(int argc, char **argv) {
    int epochs = argc > 3 ? parse_count(argv[3]) : EPOCHS;
    int rows = argc > 4 ? parse_count(argv[4]) : ROWS;
    if (argc < 3 || argc > 5 || epochs < 1 || rows < BATCH) {
        fprintf(stderr, "usage: fashion DATA CHECKPOINT [EPOCHS [ROWS, at least %d]]\n", BATCH);
        return 2;
    }
    tnw_context *ctx = tnw_open(NULL);
    tnw_scope scope = tnw_scope_begin(ctx);
    model m = new_model(ctx);
    bool ok =
        tnw_optimizer_status(m.optimizer) == TNW_OK && run(&m, argv[1], argv[2], epochs, rows);
    if (!ok)
        fprintf(stderr, "fashion: %s\n", tnw_last_error(ctx));
    release_model(&m);
    tnw_scope_end(scope);
    tnw_close(ctx);
    return ok ? 0 : 1;
}
