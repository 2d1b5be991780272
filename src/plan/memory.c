/* Which slots share memory: a copy and its source, or a new value and the one it overwrites. */
#include "plan/access.h"
#include "plan/plan.h"

#include <stdlib.h>

static twi_slot *home_of(twi_plan *plan, uint32_t slot) {
    while (plan->slots.items[slot].home != slot)
        slot = plan->slots.items[slot].home;
    return &plan->slots.items[slot];
}

void twi_find_last_steps(twi_plan *plan) {
    for (size_t s = 0; s < plan->steps.count; s++) {
        const twi_kernel *kernel = plan->steps.items[s].kernel;
        for (int b = 0; kernel && b < kernel->buffer_count; b++)
            home_of(plan, kernel->buffers[b].slot)->last_step = s;
    }
}

static bool dies_at(const twi_slot *slot, size_t s) {
    return slot->last_step == s && !slot->kept && (!slot->is_input || slot->expendable);
}

static void merge_slots(twi_plan *plan, twi_slot *from, twi_slot *to, bool overwrites) {
    from->overwritten |= overwrites && from->is_input;
    plan->consumes_input |= from->overwritten;
    to->home = from->home;
    from->kept |= to->kept;
    from->assigned |= to->assigned;
    from->last_step = to->last_step > from->last_step ? to->last_step : from->last_step;
}

/* Drops a step that copies, if its output can simply be its input. */
static void try_dropping(twi_plan *plan, size_t s) {
    twi_step *step = &plan->steps.items[s];
    twi_slot *to = home_of(plan, step->kernel->buffers[0].slot);
    twi_slot *from = home_of(plan, step->kernel->buffers[1].slot);
    if (from->bytes != to->bytes || (step->seeds && !dies_at(from, s)))
        return;
    merge_slots(plan, from, to, step->seeds);
    step->kernel = NULL;
}

/* Whether the kernel reads a slot only at the elements that it is about to write. */
static bool reads_in_step(twi_plan *plan, const twi_kernel *kernel, const twi_slot *slot) {
    for (int i = 0; i < kernel->instr_count; i++) {
        const twi_instr *load = &kernel->instrs[i];
        if (load->kind == TWI_INSTR_LOAD &&
            home_of(plan, kernel->buffers[load->buffer].slot) == slot &&
            (load->dtype != kernel->buffers[0].dtype ||
             !twi_access_equal(&kernel->accesses[load->access], &kernel->accesses[0])))
            return false;
    }
    return true;
}

/* A GPU reads more slowly from what it also writes, which a product and narrow elements feel. */
static bool saves_much(const twi_kernel *kernel, const twi_slot *output) {
    return output->bytes >= 4 << 20 && kernel->family != TWI_FAMILY_MATMUL &&
           kernel->buffers[0].dtype == TNW_F32;
}

/* Lets a variable's new value overwrite what it is made from, which is most often its old one; and
 * a large result a temporary, as the gradient of a loss does its logits. */
static void try_overwriting(twi_plan *plan, size_t s) {
    const twi_kernel *kernel = plan->steps.items[s].kernel;
    twi_slot *to = home_of(plan, kernel->buffers[0].slot);
    twi_slot *best = NULL;
    bool may = kernel->owns_output && (to->assigned || saves_much(kernel, to));
    for (int b = 1; b < kernel->buffer_count && may; b++) {
        twi_slot *from = home_of(plan, kernel->buffers[b].slot);
        if (from->bytes == to->bytes && dies_at(from, s) && reads_in_step(plan, kernel, from) &&
            (to->assigned || !from->is_input) && (!best || (from->is_input && !best->is_input)))
            best = from;
    }
    if (best)
        merge_slots(plan, best, to, true);
}

/* Makes a kernel name each slot by its home, so that shared memory is bound once. */
static void rebind(twi_plan *plan, twi_kernel *kernel) {
    uint8_t renamed[TWI_MAX_ACCESSES];
    int count = 0;
    for (int b = 0; b < kernel->buffer_count; b++) {
        twi_binding binding = kernel->buffers[b];
        const twi_slot *home = home_of(plan, binding.slot);
        binding.slot = home->home;
        binding.bytes = home->bytes;
        int same = twi_is_opaque(kernel) ? count : 0; /* those take buffers by position */
        while (same < count && kernel->buffers[same].slot != binding.slot)
            same++;
        if (same == count)
            kernel->buffers[count++] = binding;
        renamed[b] = (uint8_t)same;
    }
    kernel->buffer_count = count;
    for (int i = 0; i < kernel->instr_count; i++)
        if (kernel->instrs[i].kind == TWI_INSTR_LOAD)
            kernel->instrs[i].buffer = renamed[kernel->instrs[i].buffer];
}

/* A small update that nothing reads, such as a generator's counter or a running mean. */
static bool can_wait(const twi_plan *plan, size_t s) {
    enum { MOST_PINNED = 1 << 16 };
    const twi_kernel *kernel = plan->steps.items[s].kernel;
    const twi_slot *output = &plan->slots.items[kernel->buffers[0].slot];
    bool waits = output->assigned && output->last_step == s && kernel->owns_output;
    for (int b = 0; waits && b < kernel->buffer_count; b++)
        waits = plan->slots.items[kernel->buffers[b].slot].bytes <= MOST_PINNED;
    return waits;
}

/* Whether the kernel reads another variable's new value, as a weight's update reads its moments.
 * Then it gains nothing by waiting, and can join the kernel before it. */
static bool continues_update(const twi_plan *plan, const twi_kernel *kernel,
                             const twi_kernel *before) {
    uint32_t slot = before->buffers[0].slot;
    bool reads = false;
    for (int b = 1; b < kernel->buffer_count; b++)
        reads |= kernel->buffers[b].slot == slot;
    return reads && plan->slots.items[slot].assigned;
}

/* Work cannot be stopped once it has overwritten a variable, so such updates go last. */
static tnw_status postpone_updates(twi_plan *plan, twi_error *error) {
    TWI_VECTOR(twi_step) waiting = {0};
    size_t count = 0;
    bool ok = true;
    for (size_t s = 0; s < plan->steps.count && ok; s++)
        if (can_wait(plan, s) && !(count && continues_update(plan, plan->steps.items[s].kernel,
                                                             plan->steps.items[count - 1].kernel)))
            ok = TWI_PUSH(waiting, plan->steps.items[s]);
        else
            plan->steps.items[count++] = plan->steps.items[s];
    for (size_t i = 0; i < waiting.count; i++)
        plan->steps.items[count++] = waiting.items[i];
    free(waiting.items);
    return ok ? TNW_OK : twi_out_of_memory(error);
}

tnw_status twi_share_slots(twi_plan *plan, twi_error *error) {
    twi_find_last_steps(plan);
    TWI_TRY(postpone_updates(plan, error));
    twi_find_last_steps(plan);
    for (size_t s = 0; s < plan->steps.count; s++)
        if (twi_kernel_is_copy(plan->steps.items[s].kernel))
            try_dropping(plan, s);
        else
            try_overwriting(plan, s);
    for (size_t s = 0; s < plan->steps.count; s++)
        if (plan->steps.items[s].kernel)
            rebind(plan, plan->steps.items[s].kernel);
    for (size_t i = 0; i < plan->kept.count; i++) {
        twi_slot *home = home_of(plan, plan->kept.items[i].slot);
        plan->kept.items[i].slot = home->home;
        home->per_run |= plan->recorded && !home->is_input;
    }
    return TNW_OK;
}
