/* Format 1 kept an optimiser's state by the position of each parameter, and no master weights. It
 * wrote the parameters in the order that the program gave them, so its header tells which name had
 * which position. */
#include "train/checkpoint/checkpoint.h"

#include <stdlib.h>
#include <string.h>

/* A parameter of the optimiser that the file has. */
typedef struct member {
    int listed;   /* where the checkpoint has it now; -1 if it leaves it out */
    int position; /* in the optimiser, now */
    int place;    /* in the file's header */
} member;

typedef struct migration {
    twi_checkpoint *c;
    const tnw_file *file;
    const tnw_optimizer *optimizer;
    member *by_place, *others;
    size_t count;
    int *was_at; /* for each position now, the one in the file */
} migration;

typedef int (*order)(const void *, const void *);

static int by_place(const void *a, const void *b) {
    return ((const member *)a)->place - ((const member *)b)->place;
}

static int by_position(const void *a, const void *b) {
    return ((const member *)a)->position - ((const member *)b)->position;
}

static bool is_own(const migration *m, const twi_entry *entry) {
    return entry->state && entry->state->optimizer == m->optimizer;
}

/* Whether the optimiser has names for its parameters other than their positions. */
static bool has_keys(const migration *m) {
    for (const twi_entry *entry = m->c->entries; entry < m->c->entries + m->c->count; entry++)
        if (is_own(m, entry) && strcmp(entry->alias, entry->given))
            return true;
    return false;
}

static void find_members(migration *m, const twi_map *places) {
    const char *const *keys = has_keys(m) ? m->optimizer->keys : NULL;
    for (const twi_entry *entry = m->c->entries; entry < m->c->entries + m->c->count; entry++) {
        if (!is_own(m, entry) || !(entry->parameter || keys))
            continue;
        const char *name =
            entry->parameter ? entry->parameter->given : keys[entry->state->position];
        const int *place = twi_map_get(places, name, strlen(name));
        if (!place || m->was_at[entry->state->position])
            continue;
        m->was_at[entry->state->position] = 1; /* marks it as seen */
        int listed = entry->parameter ? (int)(entry->parameter - m->c->entries) : -1;
        m->by_place[m->count++] = (member){listed, entry->state->position, *place};
    }
    memcpy(m->others, m->by_place, m->count * sizeof(member));
    qsort(m->by_place, m->count, sizeof(member), by_place);
}

static bool is_listed_as_saved(const migration *m) {
    for (size_t i = 1; i < m->count; i++)
        if (m->by_place[i].listed <= m->by_place[i - 1].listed)
            return false;
    return true;
}

/* Names the states as if the header's nth parameter had the position of the nth in the order
 * `sorted`. Returns whether the shapes in the file then match. */
static bool try_order(migration *m, order sorted, bool *failed) {
    qsort(m->others, m->count, sizeof(member), sorted);
    for (int position = 0; position < m->optimizer->count; position++)
        m->was_at[position] = position;
    for (size_t i = 0; i < m->count; i++)
        m->was_at[m->by_place[i].position] = m->others[i].position;
    bool fits = true;
    for (twi_entry *entry = m->c->entries; entry < m->c->entries + m->c->count; entry++) {
        if (!is_own(m, entry))
            continue;
        entry->name = twi_name_at_position(m->c, entry, m->was_at[entry->state->position]);
        *failed |= !entry->name;
        const tnw_file_tensor *found =
            entry->name ? tnw_file_find_tensor(m->file, entry->name) : NULL;
        if (!found && !strcmp(entry->state->role, TWI_MASTER_ROLE))
            entry->name = NULL;
        else
            fits &= found && twi_has_shape(found, &entry->variable->value->shape);
    }
    return fits;
}

/* If the program lists its parameters in the header's order, assume that their positions have not
 * changed. Else assume that the header's order was the optimiser's. If the shapes contradict the
 * assumption, take the other one. */
static tnw_status migrate(migration *m, const twi_map *places) {
    size_t count = (size_t)m->optimizer->count;
    m->by_place = twi_arena_alloc(&m->c->arena, count * sizeof(member));
    m->others = twi_arena_alloc(&m->c->arena, count * sizeof(member));
    m->was_at = twi_arena_alloc(&m->c->arena, count * sizeof(int));
    bool failed = !m->by_place || !m->others || !m->was_at;
    if (failed)
        return twi_out_of_memory(&m->c->error);
    find_members(m, places);
    bool unchanged = is_listed_as_saved(m);
    if (!try_order(m, unchanged ? by_place : by_position, &failed))
        try_order(m, unchanged ? by_position : by_place, &failed);
    return failed ? twi_out_of_memory(&m->c->error) : TNW_OK;
}

/* An optimiser's key may be a suffix of its parameter's name, as "q" is of "model.q". */
static bool note_endings(twi_map *places, const char *name, int *place) {
    enum { DEEPEST = 32 };
    for (int depth = 0; depth < DEEPEST && (name = strchr(name, '.')) != NULL; depth++) {
        name++;
        if (!twi_map_get(places, name, strlen(name)) &&
            !twi_map_put(places, name, strlen(name), place))
            return false;
    }
    return true;
}

static tnw_status migrate_each(twi_checkpoint *c, const tnw_file *file, twi_map *places) {
    int count = tnw_file_tensor_count(file);
    int *numbers = twi_arena_alloc(&c->arena, ((size_t)count + 1) * sizeof(int));
    for (int i = 0; i < count; i++) {
        const char *name = tnw_file_tensor_at(file, i)->name;
        if (!numbers || !twi_map_put(places, name, strlen(name), &numbers[i]) ||
            !note_endings(places, name, &numbers[i]))
            return twi_out_of_memory(&c->error);
        numbers[i] = i;
    }
    for (twi_entry *entry = c->entries; entry < c->entries + c->count; entry++)
        entry->name = entry->given;
    /* Migrating an optimiser renames all its entries. */
    for (twi_entry *entry = c->entries; entry < c->entries + c->count; entry++)
        if (entry->state && entry->name == entry->given)
            TWI_TRY(migrate(&(migration){c, file, entry->state->optimizer}, places));
    return TNW_OK;
}

tnw_status twi_checkpoint_migrate(twi_checkpoint *c, const tnw_file *file) {
    twi_map places = {0};
    tnw_status status = migrate_each(c, file, &places);
    twi_map_free(&places);
    return status;
}
