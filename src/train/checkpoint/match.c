/* Matches a checkpoint's variables with a file's tensors: none may be missing, and none left over
 * but whole parts, such as the optimiser. */
#include "base/strings/quote.h"
#include "train/checkpoint/checkpoint.h"

#include <stdio.h>
#include <string.h>

#define SEPARATORS "./"
#define RATE "learning_rate"

bool twi_has_shape(const tnw_file_tensor *stored, const twi_shape *shape) {
    bool same = stored->rank == shape->rank;
    for (int axis = 0; same && axis < shape->rank; axis++)
        same = stored->shape[axis] == shape->size[axis];
    return same;
}

static const char *metadata(const tnw_file *file, const char *key) {
    return tnw_metadata_string(tnw_file_find_metadata(file, key), 0, NULL);
}

static tnw_status rename_states(twi_checkpoint *c, const tnw_file *file) {
    const char *version = metadata(file, TWI_CHECKPOINT_KEY);
    if (version && strcmp(version, TWI_CHECKPOINT_VERSION))
        return twi_fail(&c->error, TNW_ERROR_UNSUPPORTED,
                        "checkpoint: the file's format is %s, which needs a later version",
                        twi_quote(version).text);
    /* A file with no aliases in its metadata names an optimiser's state by position, as format 1
     * did. */
    if (!version || tnw_file_metadata_count(file) == 1)
        return twi_checkpoint_migrate(c, file);
    for (twi_entry *entry = c->entries; entry < c->entries + c->count; entry++) {
        const char *name = entry->state && !entry->parameter ? metadata(file, entry->alias) : NULL;
        if (name && !(entry->name = twi_arena_string(&c->arena, name, strlen(name))))
            return twi_out_of_memory(&c->error);
    }
    return TNW_OK;
}

static tnw_status check_present(twi_checkpoint *c, const tnw_file *file) {
    for (const twi_entry *entry = c->entries; entry < c->entries + c->count; entry++)
        if (entry->name && !tnw_file_find_tensor(file, entry->name))
            return twi_fail(&c->error, TNW_ERROR_VALUE, "checkpoint: the file has no tensor %s",
                            twi_quote(entry->name).text);
    return TNW_OK;
}

/* ---- What is left over ---- */

typedef struct name_index {
    twi_checkpoint *c;
    twi_map wanted;     /* names */
    twi_map parts;      /* their first components, such as "model" */
    twi_map patterns;   /* those names without their digits */
    twi_map optimizers; /* the prefixes of optimisers that only the file has */
    bool has_loose;     /* a wanted float has a name of one component */
} name_index;

/* The name without its digits, so that "layer2.w" is of one model with "layer0.w". It ends in a
 * NUL, which `*length` counts. */
static const char *pattern_of(twi_checkpoint *c, const char *name, size_t *length) {
    char *pattern = twi_arena_alloc(&c->arena, strlen(name) + 1);
    *length = 1;
    for (; pattern && *name; name++)
        if (*name < '0' || *name > '9')
            pattern[(*length)++ - 1] = *name;
    return pattern;
}

static bool is_loose(const char *name, tnw_dtype dtype) {
    return !strpbrk(name, SEPARATORS) && twi_dtype(dtype) &&
           twi_is_float(twi_dtype(dtype)->on_device);
}

static bool ends_with(const char *name, const char *ending) {
    return strlen(name) >= strlen(ending) && !strcmp(name + strlen(name) - strlen(ending), ending);
}

static bool is_wanted(const name_index *s, const char *name) {
    return twi_map_get(&s->wanted, name, strlen(name) + 1) != NULL;
}

static bool fill_index(name_index *s, const tnw_file *file) {
    for (const twi_entry *entry = s->c->entries; entry < s->c->entries + s->c->count; entry++) {
        if (!entry->name)
            continue;
        size_t length;
        const char *pattern = pattern_of(s->c, entry->name, &length);
        if (!pattern || !twi_map_put(&s->patterns, pattern, length, s) ||
            !twi_map_put(&s->parts, entry->name, strcspn(entry->name, SEPARATORS), s) ||
            !twi_map_put(&s->wanted, entry->name, strlen(entry->name) + 1, s))
            return false;
        s->has_loose |= is_loose(entry->name, entry->variable->value->dtype);
    }
    for (int i = 0; i < tnw_file_tensor_count(file); i++) {
        const char *name = tnw_file_tensor_at(file, i)->name;
        if (ends_with(name, RATE) && !is_wanted(s, name) &&
            !twi_map_put(&s->optimizers, name, strlen(name) - strlen(RATE), s))
            return false;
    }
    return true;
}

/* The caller may leave out a whole optimiser, however deep in the tree it was saved. */
static bool is_of_an_unwanted_optimizer(const name_index *s, const char *name) {
    enum { DEEPEST = 32 };
    static const char *const roles[] = {"step",     RATE,         "momentum_buffer",
                                        "exp_avg",  "exp_avg_sq", TWI_MASTER_ROLE,
                                        "grad_sum", "loss_scale"};
    bool is_state = false;
    for (size_t i = 0; i < TWI_COUNT(roles); i++)
        is_state |= ends_with(name, roles[i]);
    const char *step = name;
    for (int depth = 0; is_state && step && depth < DEEPEST; depth++) {
        if (twi_map_get(&s->optimizers, name, (size_t)(step - name)))
            return true;
        step = strpbrk(step, SEPARATORS);
        step = step ? step + 1 : NULL;
    }
    return false;
}

static tnw_status find_surplus(name_index *s, const tnw_file *file) {
    const char *first = NULL;
    int count = 0;
    if (!fill_index(s, file))
        return twi_out_of_memory(&s->c->error);
    for (int i = 0; i < tnw_file_tensor_count(file); i++) {
        const tnw_file_tensor *stored = tnw_file_tensor_at(file, i);
        if (is_wanted(s, stored->name) || is_of_an_unwanted_optimizer(s, stored->name))
            continue;
        size_t length;
        const char *pattern = pattern_of(s->c, stored->name, &length);
        if (!pattern)
            return twi_out_of_memory(&s->c->error);
        if (twi_map_get(&s->patterns, pattern, length) ||
            twi_map_get(&s->parts, stored->name, strcspn(stored->name, SEPARATORS)) ||
            (s->has_loose && is_loose(stored->name, stored->dtype)))
            first = count++ ? first : stored->name;
    }
    if (!count)
        return TNW_OK;
    char more[32] = "";
    if (count > 1)
        snprintf(more, sizeof more, " and %d more", count - 1);
    return twi_fail(&s->c->error, TNW_ERROR_VALUE,
                    "checkpoint: the file has %s%s, with no variable to load into; to take only "
                    "some of a model, load its tensors and assign them",
                    twi_quote(first).text, more);
}

tnw_status twi_checkpoint_match(twi_checkpoint *c, const tnw_file *file) {
    if (tnw_file_status(file) != TNW_OK)
        return twi_fail(&c->error, tnw_file_status(file), "checkpoint: %s", tnw_file_error(file));
    TWI_TRY(rename_states(c, file));
    TWI_TRY(check_present(c, file));
    name_index s = {c};
    tnw_status status = find_surplus(&s, file);
    twi_map_free(&s.wanted);
    twi_map_free(&s.parts);
    twi_map_free(&s.patterns);
    twi_map_free(&s.optimizers);
    return status;
}
