/* What a binary that was built for 0.1.0 holds: its own layouts and values, and no header. It
 * resumes the checkpoint that argv[1] names. */
#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum { OK = 0, ERROR_VALUE = 1, F32 = 1, DEVICE_CPU = 4 };

typedef struct open_options {
    size_t size;
    const char *device;
    int power;
    uint64_t bytes[2];
    uint32_t limits[4];
    int threads;
    const char *preset;
} open_options;

typedef struct adamw_options {
    size_t size;
    double beta1, beta2, eps, weight_decay;
} adamw_options;

typedef struct device_info {
    const char *name, *driver, *api;
    int kind;
} device_info;

typedef struct scope {
    void *words[3];
} scope;

void *tnw_open(const open_options *options);
void tnw_close(void *ctx);
const char *tnw_last_error(const void *ctx);
const device_info *tnw_context_device(const void *ctx);
scope tnw_scope_begin(void *ctx);
void tnw_scope_end(scope inner);
void *tnw_zeros(void *ctx, int dtype, const int64_t *shape, int rank);
void *tnw_sub(void *a, void *b);
int tnw_read(void *t, void *out, size_t bytes);
void *tnw_variable_new(void *initial);
void tnw_variable_release(void *variable);
void *tnw_value(void *variable);
void *tnw_generator_new(void *ctx, uint64_t seed);
void *tnw_random_normal(void *generator, const int64_t *shape, int rank);
void *tnw_adamw_new(void *ctx, void *const *parameters, int count, double learning_rate,
                    const adamw_options *options);
int tnw_optimizer_step(void *optimizer, void *const *grads, int count);
void tnw_optimizer_release(void *optimizer);
int tnw_checkpoint_load(void *ctx, const char *path, const char *const *names,
                        void *const *variables, int count, void *optimizer);

static bool resumes(void *ctx, const char *path) {
    const int64_t size = 4;
    const float expected[] = {0.793047f, -1.42398f, 2.390124f, -3.404373f};
    const char *names[] = {"weight", "generator"};
    void *state[] = {tnw_variable_new(tnw_zeros(ctx, F32, &size, 1)), tnw_generator_new(ctx, 0)};
    adamw_options options = {sizeof options, 0.9, 0.999, 1e-8, 0.01};
    void *optimizer = tnw_adamw_new(ctx, state, 1, 1, &options);
    bool right = tnw_checkpoint_load(ctx, path, names, state, 2, optimizer) == OK;
    for (int step = 0; step < 3; step++) {
        void *grad = tnw_sub(tnw_value(state[0]), tnw_random_normal(state[1], &size, 1));
        right = right && tnw_optimizer_step(optimizer, &grad, 1) == OK;
    }
    float found[4];
    right = right && tnw_read(tnw_value(state[0]), found, sizeof found) == OK;
    for (int i = 0; i < size; i++)
        right = right && fabsf(found[i] - expected[i]) < 1e-5f;
    right = right && tnw_read(tnw_value(state[0]), found, 1) == ERROR_VALUE;
    tnw_optimizer_release(optimizer);
    tnw_variable_release(state[0]);
    tnw_variable_release(state[1]);
    return right;
}

int main(int argc, char **argv) {
    /* A library that has more options must not take what follows the struct for them. */
    struct {
        open_options options;
        char rubbish[256];
    } memory = {{sizeof(open_options), "cpu", .threads = 2, .preset = "portable"}, {0}};
    memset(memory.rubbish, 0xff, sizeof memory.rubbish);
    void *ctx = tnw_open(&memory.options);
    scope all = tnw_scope_begin(ctx);
    bool right = argc == 2 && resumes(ctx, argv[1]) && tnw_context_device(ctx)->kind == DEVICE_CPU;
    if (!right)
        fprintf(stderr, "wrong result. %s\n", tnw_last_error(ctx));
    tnw_scope_end(all);
    tnw_close(ctx);
    return !right;
}
