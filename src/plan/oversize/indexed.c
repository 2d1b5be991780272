/* Runs a gather or a scatter once for each window of an index range that no binding holds. */
#include "plan/oversize/oversize.h"

bool twi_index_is_too_wide(const twi_plan *plan, const twi_kernel *kernel, int access, int buffer) {
    return !twi_access_fits(plan, kernel, access, buffer) &&
           twi_abs(twi_index_reach(&kernel->accesses[access])) >
               twi_window_elements(plan, kernel->buffers[buffer].dtype) / 2;
}

static int constant(twi_draft *draft, tnw_dtype dtype, int64_t bits) {
    twi_instr instr = {TWI_INSTR_CONST, .dtype = (uint8_t)dtype, .bits = (uint32_t)bits};
    return twi_draft_add(draft, instr, NULL);
}

/* An op on a u32 value and a number. */
static int with_number(twi_draft *draft, twi_op op, int value, int64_t number) {
    tnw_dtype dtype = op == TWI_OP_LESS ? TNW_BOOL : TNW_U32;
    return twi_draft_op(draft, op, dtype, value, constant(draft, TNW_U32, number));
}

static int where(twi_draft *draft, int condition, int a, int b) {
    twi_instr instr = {TWI_INSTR_OP, TWI_OP_WHERE, (uint8_t)twi_computed(draft->instrs[a].dtype),
                       .arg_count = 3, .args = {(uint8_t)condition, (uint8_t)a, (uint8_t)b}};
    return twi_draft_add(draft, instr, NULL);
}

/* Narrows an access to `count` indices from `first`, and gives the value that says whether its
 * index is among them. */
static int narrow(twi_draft *draft, twi_access *access, int64_t first, int64_t count) {
    twi_instr cast = {TWI_INSTR_CAST, .dtype = TNW_U32, .arg_count = 1,
                      .args = {(uint8_t)access->index}};
    int clamped = with_number(draft, TWI_OP_MINIMUM, twi_draft_add(draft, cast, NULL),
                              twi_min(access->index_size - 1, UINT32_MAX));
    access->index = with_number(draft, TWI_OP_SUB, clamped, first);
    access->offset += first * access->index_stride;
    access->index_size = twi_min(count, access->index_size - first);
    return with_number(draft, TWI_OP_LESS, access->index, access->index_size);
}

/* The first window writes every result; each later one replaces those that are its own. */
static twi_kernel *gather_window(twi_plan *plan, const twi_kernel *kernel, int64_t first,
                                 int64_t count) {
    twi_draft draft;
    twi_draft_from(&draft, kernel);
    int inside = narrow(&draft, &draft.accesses[draft.instrs[draft.result].access], first, count);
    if (first)
        draft.result = where(&draft, inside, draft.result, twi_draft_load_output(&draft));
    return twi_bound_kernel(plan, &draft);
}

tnw_status twi_add_wide_gather(twi_plan *plan, const twi_kernel *kernel, int load,
                               twi_error *error) {
    int anchor = twi_kernel_anchor(kernel);
    if (anchor >= 0 && anchor < load)
        return twi_add_hoisted(plan, kernel, anchor, error);
    if (load != kernel->instr_count - 1 || kernel->adds || twi_output_loads(kernel) ||
        kernel->accesses[0].index != TWI_NO_INDEX)
        return twi_add_hoisted(plan, kernel, load, error);
    const twi_access *access = &kernel->accesses[kernel->instrs[load].access];
    int64_t room = twi_window_elements(plan, kernel->instrs[load].dtype) / 2;
    int64_t count = room / twi_abs(access->index_stride) + 1;
    for (int64_t first = 0; first < access->index_size; first += count)
        TWI_TRY(twi_add_steps(plan, gather_window(plan, kernel, first, count), error));
    return TNW_OK;
}

/* A store cannot be skipped, so those outside the window go to a dump: the elements next to the
 * window, whose first is left in `*dump`. */
static twi_kernel *scatter_window(twi_plan *plan, const twi_kernel *kernel, int64_t first,
                                  int64_t count, int64_t *dump) {
    twi_draft draft;
    twi_draft_from(&draft, kernel);
    twi_access *store = &draft.accesses[0];
    int inside = narrow(&draft, store, first, count);
    twi_span box = twi_box_span(&kernel->space, store);
    int64_t reach = twi_index_reach(store);
    int64_t front = box.first >= box.count ? box.count : 0; /* before it, if there is room */
    int64_t last = reach + box.count;
    *dump = front ? box.first - front : box.first + last;
    int scaled = with_number(&draft, TWI_OP_MUL, store->index, reach ? store->index_stride : 0);
    int place = with_number(&draft, TWI_OP_ADD, scaled, front);
    store->index = where(&draft, inside, place, constant(&draft, TNW_U32, front ? 0 : last));
    store->offset -= front;
    store->index_stride = 1;
    store->index_size = last + 1;
    /* Adding 0 never has to be retried, however many threads do it at once. */
    if (kernel->adds)
        draft.result = where(&draft, inside, draft.result,
                             constant(&draft, twi_computed(draft.output.dtype), 0));
    return twi_bound_kernel(plan, &draft);
}

tnw_status twi_add_wide_scatter(twi_plan *plan, const twi_kernel *kernel, twi_error *error) {
    const twi_access *store = &kernel->accesses[0];
    tnw_dtype dtype = kernel->buffers[0].dtype;
    int64_t room = twi_window_elements(plan, dtype) / 4;
    int64_t box = twi_box_span(&kernel->space, store).count;
    if (box > room)
        return twi_add_halves(plan, kernel, 0, error);
    int64_t count = room / store->index_stride + 1;
    twi_place saved = {0, 0};
    TWI_TRY(twi_plan_add_slot(plan, twi_device_bytes(dtype, box), &saved.slot, error));
    for (int64_t first = 0; first < store->index_size; first += count) {
        twi_place dump = {kernel->buffers[0].slot, 0};
        twi_kernel *window = scatter_window(plan, kernel, first, count, &dump.element);
        TWI_TRY(twi_add_copy(plan, dtype, saved, dump, box, error));
        TWI_TRY(twi_add_steps(plan, window, error));
        TWI_TRY(twi_add_copy(plan, dtype, dump, saved, box, error));
    }
    return TNW_OK;
}
