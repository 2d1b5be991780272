/* Named variables to and from a safetensors file. */
#include "io/unicode.h"
#include "runtime/program.h"

#include <stdlib.h>
#include <tenweft/file.h>
#include <tenweft/optim.h>

/* The caller's variables, then the optimiser's. Everything in the lists is borrowed. */
typedef struct checkpoint {
    tnw_context *ctx;
    int count;
    const char **names;
    tnw_variable **variables;
    tnw_tensor **values;
} checkpoint;

static tnw_status list_entries(checkpoint *c, const char *const *names,
                               tnw_variable *const *variables, int count,
                               const tnw_optimizer *optimizer, twi_error *error) {
    if (!c->ctx || count < 0 || count > INT32_MAX / 4 || (count && (!names || !variables)))
        return twi_fail(error, TNW_ERROR_VALUE,
                        "checkpoint: it needs a context, and lists of names and variables");
    if (c->ctx->recording)
        return twi_fail(error, TNW_ERROR_VALUE, "checkpoint: a program is being recorded");
    if (optimizer && tnw_optimizer_status(optimizer) != TNW_OK)
        return twi_fail(error, TNW_ERROR_VALUE, "checkpoint: the optimizer could not be made");
    c->count = count + tnw_optimizer_state_count(optimizer);
    size_t room = (size_t)c->count + 1;
    c->names = (const char **)calloc(room, sizeof(const char *));
    c->variables = (tnw_variable **)calloc(room, sizeof(tnw_variable *));
    c->values = (tnw_tensor **)calloc(room, sizeof(tnw_tensor *));
    if (!c->names || !c->variables || !c->values)
        return twi_out_of_memory(error);
    for (int i = 0; i < c->count; i++) {
        c->names[i] = i < count ? names[i] : tnw_optimizer_state_name(optimizer, i - count);
        c->variables[i] = i < count ? variables[i] : tnw_optimizer_state(optimizer, i - count);
        if (!c->names[i] || !c->variables[i])
            return twi_fail(error, TNW_ERROR_VALUE, "checkpoint: name or variable %d is NULL", i);
        c->values[i] = c->variables[i]->value;
    }
    tnw_context *own;
    TWI_TRY(twi_check_tensors("checkpoint", c->values, c->count, &own, error));
    if (c->count && own != c->ctx)
        return twi_fail(error, TNW_ERROR_VALUE,
                        "checkpoint: the variables belong to a different context");
    return TNW_OK;
}

static void free_entries(checkpoint *c) {
    free((void *)c->names);
    free((void *)c->variables);
    free((void *)c->values);
}

tnw_status tnw_checkpoint_save(tnw_context *ctx, const char *path, const char *const *names,
                               tnw_variable *const *variables, int count,
                               const tnw_optimizer *optimizer) {
    checkpoint c = {ctx};
    twi_error error;
    tnw_status status = list_entries(&c, names, variables, count, optimizer, &error) == TNW_OK
                            ? tnw_save_safetensors(ctx, path, c.names, c.values, c.count, NULL)
                            : twi_report(ctx, &error);
    free_entries(&c);
    return status;
}

/* Replaces an entry's value by the file's. */
static tnw_status load_entry(const checkpoint *c, int i, const tnw_file *file, twi_error *error) {
    const tnw_tensor *old = c->values[i];
    if (!tnw_file_find_tensor(file, c->names[i]))
        return twi_fail(error, TNW_ERROR_VALUE, "checkpoint: the file has no tensor %s",
                        twi_quote(c->names[i]).text);
    tnw_tensor *t = tnw_file_load(c->ctx, file, c->names[i]);
    tnw_context *ctx;
    TWI_TRY(twi_check_tensors("checkpoint", &t, 1, &ctx, error));
    if (t->dtype != old->dtype || !twi_shape_equal(&t->shape, &old->shape))
        return twi_fail(error, t->dtype != old->dtype ? TNW_ERROR_TYPE : TNW_ERROR_VALUE,
                        "checkpoint: %s is %s %s in the file, but its variable is %s %s",
                        twi_quote(c->names[i]).text, tnw_dtype_name(t->dtype), TWI_SHOW(&t->shape),
                        tnw_dtype_name(old->dtype), TWI_SHOW(&old->shape));
    c->values[i] = t;
    return TNW_OK;
}

/* Loads everything first; setting a variable then cannot fail. */
static tnw_status restore(const checkpoint *c, const char *path, twi_error *error) {
    tnw_scope scope = tnw_scope_begin(c->ctx);
    tnw_file *file = tnw_file_open(path);
    tnw_status status = tnw_file_status(file);
    if (status != TNW_OK)
        twi_fail(error, status, "checkpoint: %s", tnw_file_error(file));
    for (int i = 0; i < c->count && status == TNW_OK; i++)
        status = load_entry(c, i, file, error);
    for (int i = 0; i < c->count && status == TNW_OK; i++)
        twi_variable_set(c->variables[i], c->values[i]);
    tnw_file_close(file);
    tnw_scope_end(scope);
    return status;
}

tnw_status tnw_checkpoint_load(tnw_context *ctx, const char *path, const char *const *names,
                               tnw_variable *const *variables, int count,
                               tnw_optimizer *optimizer) {
    checkpoint c = {ctx};
    twi_error error;
    tnw_status status = list_entries(&c, names, variables, count, optimizer, &error);
    if (status == TNW_OK)
        status = restore(&c, path, &error);
    free_entries(&c);
    return status == TNW_OK ? TNW_OK : twi_report(ctx, &error);
}
