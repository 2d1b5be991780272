/* Joins the maps that update a variable and its companions, such as a weight and its moments, into
 * one that has several stores. They are neighbours that range over the same run of elements, and
 * their slots already share memory, so the result is what they give one after another. */
#include "plan/access.h"
#include "plan/oversize/oversize.h"

#include <string.h>

enum { MOST_PARTS = 12, MOST_INSTRS = 128 };

typedef struct joining {
    twi_kernel *parts[MOST_PARTS]; /* the last first */
    size_t steps[MOST_PARTS];
    int count;
    uint8_t results[MOST_PARTS]; /* the instruction that has each part's */
    twi_draft draft;
    twi_binding buffers[TWI_MAX_ACCESSES + MOST_PARTS];
} joining;

static bool is_flat_map(const twi_plan *plan, const twi_kernel *kernel) {
    bool flat = kernel->family == TWI_FAMILY_MAP && kernel->space.count == 1 &&
                kernel->owns_output && twi_binds_whole_slots(plan, kernel) &&
                twi_kernel_fits(plan, kernel);
    for (int a = 0; flat && a < kernel->access_count; a++)
        flat = kernel->accesses[a].index == TWI_NO_INDEX;
    return flat && twi_find_instr(kernel->instrs, kernel->instr_count, TWI_INSTR_BOUND) < 0;
}

/* Whether the reader takes the writer's slot, if at all, just as that is written. */
static bool keeps_step(const twi_kernel *reader, const twi_kernel *writer) {
    for (const twi_instr *at = reader->instrs; at < reader->instrs + reader->instr_count; at++)
        if (at->kind == TWI_INSTR_LOAD &&
            reader->buffers[at->buffer].slot == writer->buffers[0].slot &&
            (at->dtype != writer->buffers[0].dtype ||
             !twi_access_equal(&reader->accesses[at->access], writer->accesses)))
            return false;
    return true;
}

/* Whether the kernel can go before the parts, and one of them reads what it writes. */
static bool belongs(const joining *j, const twi_kernel *kernel) {
    bool feeds = false;
    for (int p = 0; p < j->count; p++) {
        const twi_kernel *part = j->parts[p];
        if (part->space.extent[0] != kernel->space.extent[0] || !keeps_step(part, kernel) ||
            !keeps_step(kernel, part))
            return false;
        for (const twi_instr *at = part->instrs; at < part->instrs + part->instr_count; at++)
            feeds |= at->kind == TWI_INSTR_LOAD &&
                     part->buffers[at->buffer].slot == kernel->buffers[0].slot;
    }
    return feeds;
}

static uint8_t buffer_for(joining *j, twi_binding binding) {
    int b = 0, *count = &j->draft.kernel.buffer_count;
    while (b < *count && j->buffers[b].slot != binding.slot)
        b++;
    if (b == *count)
        j->buffers[(*count)++] = binding;
    return (uint8_t)b;
}

/* The parts repeat much, such as the loads of a gradient. */
static uint8_t add_once(twi_draft *draft, twi_instr instr, const twi_access *access) {
    for (int i = 0; i < draft->kernel.instr_count; i++) {
        instr.access = draft->instrs[i].access;
        if (!memcmp(&instr, &draft->instrs[i], sizeof instr) &&
            (!access || twi_access_equal(access, &draft->accesses[instr.access])))
            return (uint8_t)i;
    }
    instr.access = 0;
    return (uint8_t)twi_draft_add(draft, instr, access);
}

static twi_instr cast_of(uint8_t value, tnw_dtype dtype) {
    return (twi_instr){TWI_INSTR_CAST, .dtype = (uint8_t)dtype, .arg_count = 1, .args = {value}};
}

/* The latest part before `p` that writes the slot, or -1. */
static int writer_before(const joining *j, int p, uint32_t slot) {
    while (++p < j->count)
        if (j->parts[p]->buffers[0].slot == slot)
            return p;
    return -1;
}

static uint8_t add_instr(joining *j, int p, twi_instr instr) {
    const twi_kernel *part = j->parts[p];
    if (instr.kind == TWI_INSTR_LOAD) {
        int writer = writer_before(j, p, part->buffers[instr.buffer].slot);
        if (writer >= 0) /* The store would have rounded it. */
            return twi_computed(instr.dtype) == instr.dtype
                       ? j->results[writer]
                       : add_once(&j->draft, cast_of(j->results[writer], instr.dtype), NULL);
        instr.buffer = buffer_for(j, part->buffers[instr.buffer]);
    }
    return add_once(&j->draft, instr,
                    twi_has_access(&instr) ? &part->accesses[instr.access] : NULL);
}

static bool add_part(joining *j, int p) {
    const twi_kernel *part = j->parts[p], *whole = &j->draft.kernel;
    uint8_t renamed[TWI_MAX_INSTRS];
    for (int i = 0; i < part->instr_count; i++) {
        if (whole->instr_count >= MOST_INSTRS || whole->access_count >= TWI_MAX_ACCESSES)
            return false;
        twi_instr instr = part->instrs[i];
        for (int a = 0; a < instr.arg_count; a++)
            instr.args[a] = renamed[instr.args[a]];
        j->results[p] = renamed[i] = add_instr(j, p, instr);
    }
    return true;
}

/* Whether anything needs a part's result once all the parts have run. */
static bool outlasts(const twi_plan *plan, const joining *j, int p) {
    uint32_t slot = j->parts[p]->buffers[0].slot;
    return writer_before(j, -1, slot) == p &&
           (plan->slots.items[slot].kept || plan->slots.items[slot].last_step > j->steps[0]);
}

/* Makes the draft. False if it is too much for one kernel. */
static bool draft_parts(const twi_plan *plan, joining *j) {
    twi_draft *draft = &j->draft;
    twi_draft_init(draft);
    draft->accesses[0] = j->parts[0]->accesses[0];
    buffer_for(j, j->parts[0]->buffers[0]);
    for (int p = j->count; p-- > 0;) {
        if (!add_part(j, p))
            return false;
        twi_instr store = {TWI_INSTR_STORE, .arg_count = 1, .args = {j->results[p]}};
        if (p && outlasts(plan, j, p)) {
            store.buffer = buffer_for(j, j->parts[p]->buffers[0]);
            twi_draft_add(draft, store, NULL);
        }
    }
    if (j->results[0] != draft->kernel.instr_count - 1)
        twi_draft_add(draft, cast_of(j->results[0], twi_computed(j->buffers[0].dtype)), NULL);
    return draft->kernel.buffer_count <=
           twi_min(plan->backend->info.max_storage_buffers, TWI_MAX_FUSED_BUFFERS);
}

/* The last part becomes the whole. */
static bool replace_parts(twi_plan *plan, const joining *j) {
    twi_kernel *kernel = j->parts[0];
    kernel->instr_count = j->draft.kernel.instr_count;
    kernel->access_count = j->draft.kernel.access_count;
    kernel->buffer_count = j->draft.kernel.buffer_count;
    if (!twi_copy_lists(kernel, j->draft.instrs, j->draft.accesses, j->buffers, &plan->arena))
        return false;
    twi_mark_variance(kernel);
    for (int p = 1; p < j->count; p++)
        plan->steps.items[j->steps[p]].kernel = NULL;
    return true;
}

static void find_parts(const twi_plan *plan, size_t last, joining *j) {
    j->count = 0;
    for (size_t s = last + 1; s-- > 0 && j->count < MOST_PARTS;) {
        twi_kernel *kernel = plan->steps.items[s].kernel;
        if (!kernel)
            continue;
        if (!is_flat_map(plan, kernel) || (j->count && !belongs(j, kernel)))
            return;
        j->steps[j->count] = s;
        j->parts[j->count++] = kernel;
    }
}

tnw_status twi_join_maps(twi_plan *plan, twi_error *error) {
    joining j;
    for (size_t s = plan->steps.count; s-- > 0 && !plan->unfused;) {
        const twi_kernel *kernel = plan->steps.items[s].kernel;
        if (!kernel || !plan->slots.items[kernel->buffers[0].slot].assigned)
            continue;
        find_parts(plan, s, &j);
        while (j.count > 1 && !draft_parts(plan, &j))
            j.count--;
        if (j.count > 1 && !replace_parts(plan, &j))
            return twi_out_of_memory(error);
    }
    return TNW_OK;
}
