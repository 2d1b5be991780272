/* The life of a plan. All that can fail for want of memory comes before the first kernel runs, so
 * that a failed evaluation leaves the graph as it was. */
#include "plan/plan.h"

#include "base/system/float_mode.h"

#include <stdlib.h>

tnw_status twi_plan_add_slot(twi_plan *plan, int64_t bytes, uint32_t *slot, twi_error *error) {
    *slot = (uint32_t)plan->slots.count;
    twi_slot added = {.bytes = twi_max(bytes, 16), .home = *slot};
    return TWI_PUSH(plan->slots, added) ? TNW_OK : twi_out_of_memory(error);
}

tnw_status twi_plan_add_step(twi_plan *plan, twi_kernel *kernel, twi_error *error) {
    twi_step added = {.kernel = kernel};
    return TWI_PUSH(plan->steps, added) ? TNW_OK : twi_out_of_memory(error);
}

static tnw_status build(twi_plan *plan, tnw_tensor *const *roots, size_t count, twi_error *error) {
    TWI_TRY(twi_fuse(plan, roots, count, error));
    TWI_TRY(twi_share_slots(plan, error));
    TWI_TRY(twi_join_maps(plan, error));
    twi_step *fused = plan->steps.items;
    size_t fused_count = plan->steps.count;
    plan->steps.items = NULL;
    plan->steps.count = plan->steps.capacity = 0;
    tnw_status status = TNW_OK;
    for (size_t s = 0; s < fused_count && status == TNW_OK; s++)
        if (fused[s].kernel)
            status = twi_add_steps(plan, fused[s].kernel, error);
    free(fused);
    return status;
}

/* Has the back end heed the plan's interrupt. Gives the one to put back afterwards. */
static twi_interrupt *heed_interrupt(twi_plan *plan) {
    twi_interrupt *outer = plan->backend->interrupt;
    if (!plan->is_trial)
        plan->backend->interrupt = &plan->interrupt;
    return outer;
}

tnw_status twi_plan_build(twi_plan *plan, tnw_tensor *const *roots, size_t count,
                          twi_error *error) {
    tnw_status status;
    twi_interrupt *outer = heed_interrupt(plan);
    TWI_IN_DEFAULT_MODE(status = build(plan, roots, count, error));
    plan->backend->interrupt = outer;
    return status;
}

static tnw_status prepare(twi_plan *plan, twi_error *error) {
    TWI_TRY(twi_place_slots(plan, error));
    for (size_t s = 0; s < plan->steps.count; s++) {
        twi_step *step = &plan->steps.items[s];
        TWI_TRY(twi_check_interrupt(plan->backend->interrupt, error));
        TWI_TRY(plan->backend->ops->prepare(plan->backend, step->kernel, &step->launch, error));
    }
    if (!plan->backend->ops->compile)
        return TNW_OK;
    return plan->backend->ops->compile(plan->backend, plan->steps.items, plan->steps.count, error);
}

tnw_status twi_plan_prepare(twi_plan *plan, twi_error *error) {
    tnw_status status;
    twi_interrupt *outer = heed_interrupt(plan);
    TWI_IN_DEFAULT_MODE(status = prepare(plan, error));
    plan->backend->interrupt = outer;
    return status;
}

static bool overwrites_input(const twi_plan *plan, const twi_kernel *kernel) {
    int outputs = kernel->call ? kernel->call->output_count : 1;
    unsigned written = twi_written_buffers(kernel->instrs, kernel->instr_count);
    for (int b = 0; b < kernel->buffer_count; b++)
        if ((b < outputs || written >> b & 1) &&
            plan->slots.items[kernel->buffers[b].slot].overwritten)
            return true;
    return false;
}

/* The caller still gets its pauses, but a yes comes too late. */
static bool ask_and_go_on(void *user) {
    twi_interrupt *asked = user;
    asked->stopped = asked->stopped || asked->should_stop(asked->user);
    return false;
}

typedef struct progress {
    bool overwriting;
    twi_interrupt asked, unheeded;
} progress;

static tnw_status run_step(twi_plan *plan, const twi_step *step, progress *p, twi_error *error) {
    twi_interrupt **interrupt = &plan->backend->interrupt;
    TWI_TRY(twi_check_interrupt(*interrupt, error));
    /* Once an old value is gone, the only way out is forward. */
    if (plan->consumes_input && !p->overwriting && overwrites_input(plan, step->kernel)) {
        p->overwriting = true;
        if (*interrupt && (*interrupt)->should_stop) {
            p->asked = **interrupt;
            p->unheeded = (twi_interrupt){ask_and_go_on, &p->asked, p->asked.next_time};
            *interrupt = &p->unheeded;
        }
    }
    twi_storage *buffers[TWI_MAX_BUFFERS];
    for (int b = 0; b < step->kernel->buffer_count; b++)
        buffers[b] = plan->slots.items[step->kernel->buffers[b].slot].storage;
    const twi_observer *observer = &plan->backend->observer;
    if (observer->run)
        return observer->run(observer->user, step->kernel, step->launch, buffers, error);
    return plan->backend->ops->run(plan->backend, step->launch, buffers, error);
}

tnw_status twi_plan_run(twi_plan *plan, twi_error *error) {
    twi_backend *backend = plan->backend;
    tnw_status status = TNW_OK;
    progress p = {0};
    twi_interrupt *outer = heed_interrupt(plan);
    twi_float_mode mode = twi_float_mode_enter();
    for (size_t s = 0; s < plan->steps.count && status == TNW_OK; s++)
        status = run_step(plan, &plan->steps.items[s], &p, error);
    twi_float_mode_leave(mode);
    backend->interrupt = outer;
    if (status != TNW_OK && p.overwriting && !backend->failure.code)
        twi_fail(&backend->failure, TNW_ERROR_DEVICE,
                 "the context is lost: an update in place failed part way: %s", error->message);
    return status;
}

void twi_plan_commit(twi_plan *plan) {
    for (size_t i = 0; i < plan->passed.count; i++)
        plan->passed.items[i]->computed = true;
    /* Inputs first: dropping a node's history may free those that it was made from. */
    for (size_t i = plan->kept.count; i-- > 0;) {
        twi_result_slot result = plan->kept.items[i];
        result.tensor->storage = twi_storage_retain(plan->slots.items[result.slot].storage);
        twi_drop_history(result.tensor);
    }
}

void twi_plan_unbind(twi_plan *plan) {
    for (size_t i = 0; i < plan->slots.count; i++) {
        twi_slot *slot = &plan->slots.items[i];
        if (slot->per_run || slot->buffer) {
            twi_storage_release(slot->storage);
            slot->storage = NULL;
        }
    }
}

void twi_plan_free(twi_plan *plan) {
    for (size_t s = 0; s < plan->steps.count; s++)
        if (plan->steps.items[s].launch)
            plan->backend->ops->discard(plan->backend, plan->steps.items[s].launch);
    for (size_t i = 0; i < plan->slots.count; i++)
        twi_storage_release(plan->slots.items[i].storage);
    for (size_t i = 0; i < plan->buffers.count; i++)
        twi_storage_release(plan->buffers.items[i].storage);
    for (size_t i = 0; i < plan->calls.count; i++)
        twi_call_release(plan->calls.items[i]);
    free((void *)plan->calls.items);
    free(plan->stand_ins.items);
    free(plan->slots.items);
    free(plan->buffers.items);
    free(plan->steps.items);
    free(plan->kept.items);
    free((void *)plan->passed.items);
    twi_arena_free(&plan->arena);
    *plan = (twi_plan){0};
}
