/* The names in a checkpoint. An optimiser knows its parameters by position, which changes with the
 * order in which a model is built; the file ties their state to their names instead. */
#include "train/checkpoint/checkpoint.h"

#include <stdio.h>
#include <string.h>

static char *state_name(twi_checkpoint *c, const twi_entry *entry, const char *parameter) {
    const char *role = entry->state->role;
    size_t bytes = (size_t)entry->prefix_length + strlen(parameter) + strlen(role) + 2;
    char *name = twi_arena_alloc(&c->arena, bytes);
    if (name)
        snprintf(name, bytes, "%.*s%s.%s", entry->prefix_length, entry->given, parameter, role);
    return name;
}

const char *twi_name_at_position(twi_checkpoint *c, const twi_entry *entry, int position) {
    char digits[16];
    snprintf(digits, sizeof digits, "%d", position);
    return state_name(c, entry, digits);
}

/* The length of what precedes the state's position and role in `name`, or -1. */
static int find_prefix(const char *name, const twi_state *state) {
    const char *ending = strchr(state->name, '.') + 1;
    size_t length = strlen(name), own = strlen(ending);
    if (length < own || length > INT32_MAX || strcmp(name + length - own, ending))
        return -1;
    bool more_digits = length > own && strchr("0123456789", name[length - own - 1]);
    return more_digits ? -1 : (int)(length - own);
}

static tnw_status name_state(twi_checkpoint *c, twi_entry *entry, const twi_map *by_variable) {
    const twi_state *state = entry->variable->state;
    if (!state || (entry->prefix_length = find_prefix(entry->given, state)) < 0)
        return TNW_OK;
    const tnw_optimizer *o = state->optimizer;
    entry->state = state;
    entry->parameter = twi_map_get(by_variable, (const void *)&o->variables[state->position],
                                   sizeof(tnw_variable *));
    entry->alias = o->keys ? state_name(c, entry, o->keys[state->position]) : entry->given;
    entry->name = entry->parameter ? state_name(c, entry, entry->parameter->given) : entry->alias;
    return entry->name && entry->alias ? TNW_OK : twi_out_of_memory(&c->error);
}

static tnw_status name_states(twi_checkpoint *c, twi_map *by_variable) {
    for (twi_entry *entry = c->entries; entry < c->entries + c->count; entry++) {
        const void *key = (const void *)&entry->variable;
        /* Of a tied parameter's names, take the alphabetically first, whatever their order. */
        const twi_entry *earlier = twi_map_get(by_variable, key, sizeof(tnw_variable *));
        if ((!earlier || strcmp(entry->given, earlier->given) < 0) &&
            !twi_map_put(by_variable, key, sizeof(tnw_variable *), entry))
            return twi_out_of_memory(&c->error);
    }
    for (twi_entry *entry = c->entries; entry < c->entries + c->count; entry++)
        TWI_TRY(name_state(c, entry, by_variable));
    return TNW_OK;
}

static tnw_status add_entry(twi_checkpoint *c, const char *name, tnw_variable *variable) {
    tnw_context *own;
    if (!name || !variable)
        return twi_fail(&c->error, TNW_ERROR_VALUE, "checkpoint: name or variable %d is NULL",
                        c->count);
    TWI_TRY(twi_check_tensors("checkpoint", &variable->value, 1, &own, &c->error));
    if (own != c->ctx)
        return twi_fail(&c->error, TNW_ERROR_VALUE,
                        "checkpoint: the variables belong to a different context");
    char *copy = twi_arena_string(&c->arena, name, strlen(name));
    if (!copy)
        return twi_out_of_memory(&c->error);
    c->entries[c->count++] = (twi_entry){copy, copy, variable};
    return TNW_OK;
}

tnw_status twi_checkpoint_list(twi_checkpoint *c, const char *const *names,
                               tnw_variable *const *variables, int count,
                               const tnw_optimizer *optimizer) {
    if (!c->ctx || count < 0 || count > INT32_MAX / 128 || (count && (!names || !variables)))
        return twi_fail(&c->error, TNW_ERROR_VALUE,
                        "checkpoint: it needs a context, and lists of names and variables");
    if (c->ctx->recording)
        return twi_fail(&c->error, TNW_ERROR_VALUE, "checkpoint: a program is being recorded");
    if (optimizer && tnw_optimizer_status(optimizer) != TNW_OK)
        return twi_fail(&c->error, TNW_ERROR_VALUE, "checkpoint: the optimizer could not be made");
    int states = tnw_optimizer_state_count(optimizer);
    c->entries =
        twi_arena_alloc(&c->arena, ((size_t)count + (size_t)states + 1) * sizeof(twi_entry));
    if (!c->entries)
        return twi_out_of_memory(&c->error);
    for (int i = 0; i < count; i++)
        TWI_TRY(add_entry(c, names[i], variables[i]));
    for (int i = 0; i < states; i++)
        TWI_TRY(add_entry(c, tnw_optimizer_state_name(optimizer, i),
                          tnw_optimizer_state(optimizer, i)));
    twi_map by_variable = {0};
    tnw_status status = name_states(c, &by_variable);
    twi_map_free(&by_variable);
    return status;
}
