/* Format 1 kept an optimiser's state by the position of each parameter, and no master weights. It
 * wrote the parameters in the order that the program gave them, so its header tells which name had
 * which position. */
#include "io/checkpoint.h"

#include <stdlib.h>
#include <string.h>

/* A parameter that both the checkpoint and the optimiser have. */
typedef struct member {
    const twi_entry *entry;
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

static int as_listed(const void *a, const void *b) {
    return (int)(((const member *)a)->entry - ((const member *)b)->entry);
}

static bool is_own(const migration *m, const twi_entry *entry) {
    return entry->state && entry->state->optimizer == m->optimizer;
}

static void find_members(migration *m, const twi_map *places) {
    for (const twi_entry *entry = m->c->entries; entry < m->c->entries + m->c->count; entry++) {
        if (!is_own(m, entry) || !entry->parameter || m->was_at[entry->state->position])
            continue;
        const char *name = entry->parameter->given;
        const int *place = twi_map_get(places, name, strlen(name));
        m->was_at[entry->state->position] = 1; /* met */
        m->by_place[m->count++] =
            (member){entry->parameter, entry->state->position, place ? *place : 0};
    }
    memcpy(m->others, m->by_place, m->count * sizeof(member));
    qsort(m->by_place, m->count, sizeof(member), by_place);
}

/* Supposes that the nth parameter in the header had the position of the nth in that order. Tells
 * whether the shapes in the file agree. */
static bool suppose(migration *m, order sorted, bool *failed) {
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

/* First, that the optimiser's order follows from the checkpoint's as it does now: a program that
 * has not changed then finds each state where it left it. Then, that the two orders were one. Last,
 * that the positions have stayed. */
static tnw_status migrate(migration *m, const twi_map *places) {
    static const order guesses[] = {as_listed, by_position, by_place};
    size_t count = (size_t)m->optimizer->count;
    m->by_place = twi_arena_alloc(&m->c->arena, count * sizeof(member));
    m->others = twi_arena_alloc(&m->c->arena, count * sizeof(member));
    m->was_at = twi_arena_alloc(&m->c->arena, count * sizeof(int));
    bool failed = !m->by_place || !m->others || !m->was_at;
    if (!failed)
        find_members(m, places);
    for (size_t i = 0; i < TWI_COUNT(guesses) && !failed; i++)
        if (suppose(m, guesses[i], &failed))
            break;
    return failed ? twi_out_of_memory(&m->c->error) : TNW_OK;
}

static tnw_status migrate_each(twi_checkpoint *c, const tnw_file *file, twi_map *places) {
    int count = tnw_file_tensor_count(file);
    int *numbers = twi_arena_alloc(&c->arena, ((size_t)count + 1) * sizeof(int));
    for (int i = 0; i < count; i++) {
        const char *name = tnw_file_tensor_at(file, i)->name;
        if (!numbers || !twi_map_put(places, name, strlen(name), &numbers[i]))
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
