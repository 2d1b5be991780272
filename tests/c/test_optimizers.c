/* Optimisers against a host model in double, and checkpoints. */
#include "support.h"

#include <math.h>
#include <stdio.h>
#include <tenweft/optim.h>

enum { N = 4099, PARAMETERS = 2, STEPS = 12 };

typedef struct recipe {
    bool is_adamw;
    tnw_sgd_options sgd;
    tnw_adamw_options adamw;
} recipe;

static const recipe recipes[] = {{false, TNW_SGD_OPTIONS_INIT},
                                 {false, {false, 0.9, 0.1}},
                                 {false, {true, 0.8, 0}},
                                 {true, .adamw = {0, 0.9, 0.1, 0.3}},
                                 {true, .adamw = TNW_ADAMW_OPTIONS_INIT}};
static const recipe *const plain_adamw = &recipes[COUNT(recipes) - 1];

/* It minimises sum(a * b * b) / 2, in which each gradient reads the other parameter. */
typedef struct trainer {
    tnw_context *ctx;
    const recipe *recipe;
    tnw_variable *parameters[PARAMETERS];
    tnw_optimizer *optimizer;
    int steps;
    double values[PARAMETERS][N], first[PARAMETERS][N], second[PARAMETERS][N];
} trainer;

static void release_program(void *program) { tnw_program_release(program); }

static void release_trainer(void *data) {
    trainer *t = data;
    for (int p = 0; p < PARAMETERS; p++)
        tnw_variable_release(t->parameters[p]);
    tnw_optimizer_release(t->optimizer);
}

static trainer *trainer_for(tnw_context *ctx, const recipe *r) {
    trainer *t = check_alloc(1, sizeof *t);
    t->ctx = ctx;
    t->recipe = r;
    tnw_scope scope = tnw_scope_begin(ctx);
    for (int p = 0; p < PARAMETERS; p++) {
        for (int n = 0; n < N; n++)
            t->values[p][n] = (float)random_real(1, 2);
        t->parameters[p] = tnw_variable_new(upload_vector(ctx, TNW_F32, t->values[p], N));
    }
    tnw_scope_end(scope);
    t->optimizer = r->is_adamw ? tnw_adamw_new(ctx, t->parameters, PARAMETERS, 0.01, &r->adamw)
                               : tnw_sgd_new(ctx, t->parameters, PARAMETERS, 0.01, &r->sgd);
    check_defer(release_trainer, t);
    return t;
}

static void model_update(trainer *t, int p, int n, double grad, double rate) {
    const tnw_sgd_options *s = &t->recipe->sgd;
    const tnw_adamw_options *a = &t->recipe->adamw;
    double *x = &t->values[p][n], *m = &t->first[p][n], *v = &t->second[p][n];
    if (t->recipe->is_adamw) {
        *m = a->beta1 * *m + (1 - a->beta1) * grad;
        *v = a->beta2 * *v + (1 - a->beta2) * grad * grad;
        *x -= rate * a->weight_decay * *x;
        *x -= rate * *m / (1 - pow(a->beta1, t->steps)) /
              (sqrt(*v / (1 - pow(a->beta2, t->steps))) + a->eps);
    } else {
        grad += s->weight_decay * *x;
        *m = s->momentum * *m + grad;
        *x -= rate * (s->nesterov ? grad + s->momentum * *m : *m);
    }
}

static void model_step(trainer *t, double rate) {
    t->steps++;
    for (int n = 0; n < N; n++) {
        double a = t->values[0][n], b = t->values[1][n];
        model_update(t, 0, n, b * b / 2, rate);
        model_update(t, 1, n, a * b, rate);
    }
}

static void device_step(const trainer *t) {
    tnw_scope scope = tnw_scope_begin(t->ctx);
    tnw_tensor *a = tnw_value(t->parameters[0]), *b = tnw_value(t->parameters[1]);
    tnw_tensor *grads[] = {tnw_mul(tnw_square(b), tnw_scalar(t->ctx, 0.5)), tnw_mul(a, b)};
    CHECK_INT(tnw_optimizer_step(t->optimizer, grads, PARAMETERS), TNW_OK);
    tnw_scope_end(scope);
}

static tnw_program *record_step(const trainer *t) {
    tnw_program *program = tnw_record_begin(t->ctx);
    check_defer(release_program, program);
    device_step(t);
    CHECK_INT(tnw_record_end(program, NULL, 0), TNW_OK);
    return program;
}

/* Steps both the model and the device; eagerly if `program` is NULL. */
static void train(trainer *t, tnw_program *program, int steps, double rate) {
    for (int i = 0; i < steps; i++) {
        model_step(t, rate);
        if (!program)
            device_step(t);
        CHECK_INT(program ? tnw_run(program, NULL, 0, NULL, 0) : tnw_optimizer_eval(t->optimizer),
                  TNW_OK);
    }
}

static void expect_model(const trainer *t, const trainer *model) {
    tnw_scope scope = tnw_scope_begin(t->ctx);
    for (int p = 0; p < PARAMETERS; p++)
        EXPECT_CLOSE(tnw_value(t->parameters[p]), model->values[p], N, 0, 1e-5);
    EXPECT_VALUES(tnw_value(tnw_optimizer_state(t->optimizer, 0)), model->steps);
    tnw_scope_end(scope);
}

static void the_rules_hold_eagerly_and_replayed(void) {
    for (size_t i = 0; i < 2 * COUNT(recipes); i++) {
        check_note("recipe %zu, %s", i / 2, i % 2 ? "replayed" : "eager");
        trainer *t = trainer_for(test_context(), &recipes[i / 2]);
        tnw_program *program = i % 2 ? record_step(t) : NULL;
        train(t, program, STEPS / 2, 0.01);
        CHECK_INT(tnw_optimizer_set_learning_rate(t->optimizer, 0.003), TNW_OK);
        train(t, program, STEPS / 2, 0.003);
        expect_model(t, t);
    }
}

static void memory_stays_flat(void) {
    for (int replayed = 0; replayed < 2; replayed++) {
        trainer *t = trainer_for(test_open(test_options()), plain_adamw);
        tnw_program *program = replayed ? record_step(t) : NULL;
        train(t, program, 3, 0.01);
        uint64_t peak = tnw_context_stats(t->ctx)->bytes_peak;
        train(t, program, 40, 0.01);
        CHECK_INT(tnw_context_stats(t->ctx)->bytes_peak, peak);
        /* Three arrays for each parameter and its gradient, but no second copy of the three. */
        CHECK(peak < sizeof(float) * N * (4 * PARAMETERS + 1));
    }
}

static void expect_refusal(tnw_context *ctx, tnw_optimizer *optimizer, const char *part) {
    CHECK_INT(tnw_optimizer_status(optimizer), TNW_ERROR_VALUE);
    CHECK_INT(tnw_optimizer_step(optimizer, NULL, 0), TNW_ERROR_VALUE);
    CHECK_CONTAINS(tnw_last_error(ctx), part);
    tnw_optimizer_release(optimizer);
}

static void bad_arguments_change_nothing(void) {
    tnw_context *ctx = test_context();
    trainer *t = trainer_for(ctx, plain_adamw);
    tnw_variable *twice[] = {t->parameters[0], t->parameters[0]};
    tnw_adamw_options options = TNW_ADAMW_OPTIONS_INIT;
    options.beta2 = 1;
    tnw_parameter_group groups[] = {{0.1}, {0.2}};
    expect_refusal(ctx,
                   tnw_optimizer_new(ctx, TNW_UPDATE_SGD, twice, (int[]){0, 1}, 2, groups, 2, NULL),
                   "the same variable");
    expect_refusal(ctx,
                   tnw_optimizer_new(ctx, TNW_UPDATE_SGD, twice, (int[]){2}, 1, groups, 2, NULL),
                   "no group 2");
    groups[0].beta1 = 0.9;
    expect_refusal(ctx, tnw_optimizer_new(ctx, TNW_UPDATE_SGD, twice, NULL, 1, groups, 1, NULL),
                   "SGD has no beta1");
    expect_refusal(ctx, tnw_sgd_new(ctx, twice, 1, -1, NULL), "learning rate");
    expect_refusal(ctx, tnw_adamw_new(ctx, twice, 1, 0.1, &options), "beta2");
    tnw_tensor *grads[] = {tnw_ones(ctx, TNW_F32, TNW_SHAPE(N)),
                           tnw_ones(ctx, TNW_F32, TNW_SHAPE(1))};
    CHECK_INT(tnw_optimizer_step(t->optimizer, grads, 1), TNW_ERROR_VALUE);
    CHECK_INT(tnw_optimizer_step(t->optimizer, grads, 2), TNW_ERROR_VALUE);
    CHECK_CONTAINS(tnw_last_error(ctx), "gradient 1 has shape [1]");
    CHECK_INT(tnw_optimizer_set_learning_rate(t->optimizer, NAN), TNW_ERROR_VALUE);
    expect_model(t, t);
}

/* The gradient, 2^-30 for each element, is 0 in f16 unless the loss is scaled. */
static void a_scaled_loss_gives_true_gradients(void) {
    tnw_context *ctx = test_context();
    tnw_variable *weight = tnw_variable_new(tnw_zeros(ctx, TNW_F16, TNW_SHAPE(4)));
    tnw_step_options options = TNW_STEP_OPTIONS_INIT;
    options.loss_scale = 65536;
    tnw_optimizer *optimizer =
        tnw_optimizer_new(ctx, TNW_UPDATE_SGD, (tnw_variable *[]){weight, weight}, NULL, 2,
                          &(tnw_parameter_group){0x1p30}, 1, &options);
    tnw_tensor *w = tnw_value(weight), *grads[2] = {w, NULL}, *clipped, *norm;
    CHECK_INT(tnw_optimizer_step(optimizer, grads, 2), TNW_ERROR_VALUE);
    tnw_tensor *tiny = tnw_full(ctx, TNW_F32, TNW_RANK_0, 0x1p-30);
    tnw_tensor *loss = tnw_mul(tnw_sum(tnw_cast(w, TNW_F32), TNW_SHAPE(0), false), tiny);
    CHECK_INT(tnw_optimizer_grad(optimizer, loss, &w, 1, grads), TNW_OK);
    CHECK_INT(tnw_clip_by_global_norm(grads, 1, 1, &clipped, &norm), TNW_OK);
    CHECK_INT(tnw_optimizer_step(optimizer, (tnw_tensor *[]){clipped, NULL}, 2), TNW_OK);
    tnw_tensor *results[] = {tnw_max(tnw_value(weight), TNW_SHAPE(0), false), norm,
                             tnw_optimizer_grad_norm(optimizer)};
    const double wanted[] = {-1, 0x1p-29, 0x1p-29};
    for (int i = 0; i < 3; i++) {
        double value = 0;
        CHECK_INT(tnw_item(results[i], &value), TNW_OK);
        CHECK(fabs(value / wanted[i] - 1) < 1e-6);
    }
    CHECK_INT(tnw_clip_by_global_norm(grads, 1, 0, &clipped, &norm), TNW_ERROR_VALUE);
    CHECK_INT(tnw_tensor_status(norm), TNW_ERROR_VALUE);
    tnw_optimizer_release(optimizer);
    tnw_variable_release(weight);
}

static const char *const names[] = {"a", "b"};

static void remove_file(void *path) { remove(path); }

static const char *scratch_path(void) {
    static char path[] = "checkpoint.safetensors";
    check_defer(remove_file, path);
    return path;
}

static void training_resumes_from_a_checkpoint(void) {
    tnw_context *ctx = test_context();
    const char *path = scratch_path();
    trainer *first = trainer_for(ctx, plain_adamw);
    CHECK_INT(tnw_optimizer_set_learning_rate(first->optimizer, 0.02), TNW_OK);
    train(first, NULL, 3, 0.02);
    CHECK_INT(tnw_checkpoint_save(ctx, path, names, first->parameters, 2, first->optimizer),
              TNW_OK);
    trainer *second = trainer_for(ctx, plain_adamw);
    tnw_program *program = record_step(second);
    CHECK_INT(tnw_checkpoint_load(ctx, path, names, second->parameters, 2, second->optimizer),
              TNW_OK);
    train(first, program, 3, 0.02);
    expect_model(second, first);
    CHECK_TEXT(tnw_optimizer_state_name(second->optimizer, 5), "optimizer.1.exp_avg_sq");
    CHECK(!tnw_optimizer_state(second->optimizer, 6));
}

static void a_failed_load_changes_nothing(void) {
    tnw_context *ctx = test_context();
    const char *path = scratch_path();
    trainer *t = trainer_for(ctx, plain_adamw);
    CHECK_INT(tnw_checkpoint_load(ctx, path, names, t->parameters, 2, NULL), TNW_ERROR_IO);
    tnw_tensor *saved[] = {tnw_zeros(ctx, TNW_F32, TNW_SHAPE(N)),
                           tnw_zeros(ctx, TNW_F32, TNW_SHAPE(1))};
    REQUIRE(tnw_save_safetensors(ctx, path, names, saved, 2, NULL) == TNW_OK);
    CHECK_INT(tnw_checkpoint_load(ctx, path, names, t->parameters, 2, NULL), TNW_ERROR_VALUE);
    CHECK_CONTAINS(tnw_last_error(ctx), "'b' is f32 [1] in the file");
    CHECK_INT(tnw_checkpoint_load(ctx, path, names, t->parameters, 1, t->optimizer),
              TNW_ERROR_VALUE);
    CHECK_CONTAINS(tnw_last_error(ctx), "no tensor 'optimizer.step'");
    expect_model(t, t);
}

CHECK_MAIN(CASE(the_rules_hold_eagerly_and_replayed), CASE(memory_stays_flat),
           CASE(bad_arguments_change_nothing), CASE(training_resumes_from_a_checkpoint),
           CASE(a_failed_load_changes_nothing), CASE(a_scaled_loss_gives_true_gradients))
