/* Gives slots buffers. Sizes are settled before any memory is taken, so the buffer of a dead slot
 * can grow to serve a larger one. */
#include "plan/plan.h"

#include <stdlib.h>

typedef TWI_VECTOR(uint32_t) buffer_list;

/* The smallest dead buffer that will do, else the largest that is too small; or NULL. A kept result
 * must not pin much more than it needs. */
static uint32_t *choose_dead(const twi_plan *plan, const buffer_list *dead, const twi_slot *slot) {
    enum { MOST_SEARCHED = 256 };
    int64_t most = 512 + (slot->kept ? slot->bytes + slot->bytes / 4 : slot->bytes * 8);
    uint32_t *best = NULL;
    int64_t least_misfit = INT64_MAX;
    for (size_t i = dead->count; i-- > 0 && dead->count - i <= MOST_SEARCHED;) {
        int64_t bytes = plan->buffers.items[dead->items[i]].bytes;
        int64_t misfit = bytes >= slot->bytes ? bytes - slot->bytes : most + slot->bytes - bytes;
        if (bytes <= most && misfit < least_misfit) {
            best = &dead->items[i];
            least_misfit = misfit;
        }
    }
    return best;
}

static bool give_buffer(twi_plan *plan, buffer_list *dead, twi_slot *slot) {
    uint32_t *chosen = choose_dead(plan, dead, slot);
    uint32_t number = chosen ? *chosen : (uint32_t)plan->buffers.count;
    if (chosen)
        *chosen = dead->items[--dead->count];
    else if (!TWI_PUSH(plan->buffers, ((twi_buffer){.number = number})))
        return false;
    twi_buffer *buffer = &plan->buffers.items[number];
    buffer->bytes = twi_max(buffer->bytes, slot->bytes);
    slot->buffer = number + 1;
    return true;
}

static bool place_step(twi_plan *plan, size_t s, buffer_list *dead) {
    const twi_kernel *kernel = plan->steps.items[s].kernel;
    for (int b = 0; b < kernel->buffer_count; b++) {
        twi_slot *slot = &plan->slots.items[kernel->buffers[b].slot];
        if (!slot->per_run && !slot->storage && !slot->buffer && !give_buffer(plan, dead, slot))
            return false;
    }
    for (int b = 0; b < kernel->buffer_count; b++) {
        twi_slot *slot = &plan->slots.items[kernel->buffers[b].slot];
        if (slot->last_step != s || slot->kept || !slot->buffer)
            continue;
        slot->last_step = SIZE_MAX; /* it may be bound twice */
        if (!TWI_PUSH(*dead, slot->buffer - 1))
            return false;
    }
    return true;
}

static int by_size(const void *a, const void *b) {
    const twi_buffer *first = a, *second = b;
    if (first->bytes != second->bytes)
        return first->bytes > second->bytes ? -1 : 1;
    return (first->number > second->number) - (first->number < second->number);
}

/* In this order, the buffers of two recordings can be matched one for one. */
static bool sort_buffers(twi_plan *plan) {
    size_t count = plan->buffers.count;
    if (count < 2)
        return true;
    uint32_t *places = malloc(count * sizeof *places);
    if (!places)
        return false;
    qsort(plan->buffers.items, count, sizeof(twi_buffer), by_size);
    for (size_t i = 0; i < count; i++)
        places[plan->buffers.items[i].number] = (uint32_t)i;
    for (size_t i = 0; i < plan->slots.count; i++) {
        twi_slot *slot = &plan->slots.items[i];
        if (slot->buffer)
            slot->buffer = places[slot->buffer - 1] + 1;
    }
    free(places);
    return true;
}

void twi_plan_bind_buffers(twi_plan *plan) {
    for (size_t i = 0; i < plan->slots.count; i++) {
        twi_slot *slot = &plan->slots.items[i];
        if (slot->buffer)
            slot->storage = twi_storage_retain(plan->buffers.items[slot->buffer - 1].storage);
    }
    for (size_t i = 0; i < plan->buffers.count; i++) {
        twi_storage_release(plan->buffers.items[i].storage);
        plan->buffers.items[i].storage = NULL;
    }
}

static tnw_status allocate_buffers(twi_plan *plan, twi_error *error) {
    for (size_t i = 0; i < plan->buffers.count; i++) {
        twi_buffer *buffer = &plan->buffers.items[i];
        TWI_TRY(
            plan->backend->ops->allocate(plan->backend, buffer->bytes, &buffer->storage, error));
    }
    twi_plan_bind_buffers(plan);
    return TNW_OK;
}

tnw_status twi_place_slots(twi_plan *plan, twi_error *error) {
    buffer_list dead = {0};
    bool placed = true;
    twi_find_last_steps(plan);
    for (size_t s = 0; s < plan->steps.count && placed; s++)
        placed = place_step(plan, s, &dead);
    free(dead.items);
    if (!placed || (plan->recorded && !sort_buffers(plan)))
        return twi_out_of_memory(error);
    return plan->recorded ? TNW_OK : allocate_buffers(plan, error);
}
