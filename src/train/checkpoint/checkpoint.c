/* Named variables to and from a safetensors file. */
#include "train/checkpoint/checkpoint.h"

#include "base/strings/quote.h"
#include "ops/ops.h"

#include <stdlib.h>
#include <string.h>

static tnw_status report(twi_checkpoint *c, tnw_status status) {
    return status == TNW_OK ? TNW_OK : twi_report(c->ctx, &c->error);
}

/* A zeroed array of pointers: one for each entry, and one more. */
static void *list_for(twi_checkpoint *c) {
    return twi_arena_alloc(&c->arena, ((size_t)c->count + 1) * sizeof(void *));
}

/* A variable is valid even if the device skipped an update for a bad index, so that error must not
 * stop a save. The result shares the value's storage without the error, which the next read
 * reports. */
tnw_tensor *twi_checkpoint_value(twi_checkpoint *c, int index) {
    tnw_tensor *value = c->entries[index].variable->value;
    if (!value->updates.last || !value->numel)
        return twi_result(value);
    if (!value->storage && twi_evaluate(c->ctx, &value, 1, &c->error) != TNW_OK)
        return twi_error_tensor(c->ctx, &c->error);
    tnw_tensor *same = twi_node(c->ctx, TWI_NODE_DATA, value->dtype, &value->shape, NULL, 0);
    if (!twi_failed(same)) {
        same->storage = twi_storage_retain(value->storage);
        same->guard = twi_ref(value->guard);
    }
    return same;
}

static tnw_status save(twi_checkpoint *c, const char *path) {
    const char **names = (const char **)list_for(c);
    const char **keys = (const char **)list_for(c), **texts = (const char **)list_for(c);
    tnw_tensor **values = (tnw_tensor **)list_for(c);
    if (!names || !keys || !texts || !values)
        return twi_report_no_memory(c->ctx);
    for (int i = 0; i < c->count; i++)
        values[i] = c->entries[i].variable->value;
    TWI_TRY(tnw_eval(values, c->count));
    tnw_save_options options = {1, keys, texts};
    keys[0] = TWI_CHECKPOINT_KEY;
    texts[0] = TWI_CHECKPOINT_VERSION;
    for (int i = 0; i < c->count; i++) {
        names[i] = c->entries[i].name;
        values[i] = twi_checkpoint_value(c, i);
        if (c->entries[i].alias) {
            keys[options.metadata_count] = c->entries[i].alias;
            texts[options.metadata_count++] = names[i];
        }
    }
    return tnw_save_safetensors(c->ctx, path, names, values, c->count, &options);
}

tnw_status tnw_checkpoint_save(tnw_context *ctx, const char *path, const char *const *names,
                               tnw_variable *const *variables, int count,
                               const tnw_optimizer *optimizer) {
    twi_checkpoint c = {ctx};
    tnw_scope scope = tnw_scope_begin(ctx);
    tnw_status status = report(&c, twi_checkpoint_list(&c, names, variables, count, optimizer));
    if (status == TNW_OK)
        status = save(&c, path);
    tnw_scope_end(scope);
    twi_arena_free(&c.arena);
    return status;
}

static tnw_status check_value(twi_checkpoint *c, const twi_entry *entry, tnw_tensor *t) {
    tnw_context *ctx;
    const tnw_tensor *old = entry->variable->value;
    TWI_TRY(twi_check_tensors("checkpoint", &t, 1, &ctx, &c->error));
    if (t->dtype == old->dtype && twi_shape_equal(&t->shape, &old->shape))
        return TNW_OK;
    return twi_fail(&c->error, t->dtype != old->dtype ? TNW_ERROR_TYPE : TNW_ERROR_VALUE,
                    "checkpoint: %s is %s %s in the file, but its variable is %s %s",
                    twi_quote(entry->name).text, tnw_dtype_name(t->dtype), TWI_SHOW(&t->shape),
                    tnw_dtype_name(old->dtype), TWI_SHOW(&old->shape));
}

static bool is_master(const twi_entry *entry) {
    return entry->state && !strcmp(entry->state->role, TWI_MASTER_ROLE);
}

/* Makes a master weight from its parameter, for a file that has none. */
static tnw_tensor *new_master(const twi_checkpoint *c, const twi_entry *entry,
                              tnw_tensor **values) {
    const twi_state *state = entry->state;
    return tnw_cast(entry->parameter ? values[entry->parameter - c->entries]
                                     : state->optimizer->variables[state->position]->value,
                    TNW_F32);
}

/* Sets all the variables, or none. Each value has passed check_value, or is NULL for a master
 * weight that the file lacks. */
static tnw_status assign_all(twi_checkpoint *c, tnw_tensor **values) {
    tnw_context *ctx;
    for (int i = 0; i < c->count; i++)
        if (!values[i])
            values[i] = new_master(c, &c->entries[i], values);
    TWI_TRY(twi_check_tensors("checkpoint", values, c->count, &ctx, &c->error));
    for (int i = 0; i < c->count; i++)
        twi_variable_set(c->entries[i].variable, values[i]);
    return TNW_OK;
}

static tnw_status restore(twi_checkpoint *c, tnw_tensor **values) {
    for (int i = 0; i < c->count; i++)
        if (values[i] || !is_master(&c->entries[i]))
            TWI_TRY(check_value(c, &c->entries[i], values[i]));
    return assign_all(c, values);
}

tnw_status twi_checkpoint_restore(twi_checkpoint *c, tnw_tensor **values) {
    tnw_scope scope = tnw_scope_begin(c->ctx);
    tnw_status status = restore(c, values);
    tnw_scope_end(scope);
    return report(c, status);
}

static tnw_status load(twi_checkpoint *c, const tnw_file *file) {
    TWI_TRY(twi_checkpoint_match(c, file));
    tnw_tensor **values = (tnw_tensor **)list_for(c);
    if (!values)
        return twi_out_of_memory(&c->error);
    for (int i = 0; i < c->count; i++)
        if (c->entries[i].name) {
            values[i] = tnw_file_load(c->ctx, file, c->entries[i].name);
            TWI_TRY(check_value(c, &c->entries[i], values[i]));
        }
    return assign_all(c, values);
}

tnw_status tnw_checkpoint_load(tnw_context *ctx, const char *path, const char *const *names,
                               tnw_variable *const *variables, int count,
                               tnw_optimizer *optimizer) {
    twi_checkpoint c = {ctx};
    tnw_scope scope = tnw_scope_begin(ctx);
    tnw_status status = twi_checkpoint_list(&c, names, variables, count, optimizer);
    if (status == TNW_OK) {
        tnw_file *file = tnw_file_open(path);
        status = load(&c, file);
        tnw_file_close(file);
    }
    tnw_scope_end(scope);
    twi_arena_free(&c.arena);
    return report(&c, status);
}

twi_checkpoint *twi_checkpoint_open(tnw_context *ctx, const char *const *names,
                                    tnw_variable *const *variables, int count) {
    twi_checkpoint *c = calloc(1, sizeof *c);
    if (!c) {
        twi_report_no_memory(ctx);
        return NULL;
    }
    c->ctx = ctx;
    if (report(c, twi_checkpoint_list(c, names, variables, count, NULL)) == TNW_OK)
        return c;
    twi_checkpoint_close(c);
    return NULL;
}

void twi_checkpoint_close(twi_checkpoint *c) {
    twi_arena_free(&c->arena);
    free(c);
}

tnw_status twi_checkpoint_find(twi_checkpoint *c, const tnw_file *file) {
    return report(c, twi_checkpoint_match(c, file));
}

const char *twi_checkpoint_name(twi_checkpoint *c, int index) { return c->entries[index].name; }
const char *twi_checkpoint_alias(twi_checkpoint *c, int index) { return c->entries[index].alias; }
