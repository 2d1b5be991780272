/* Binds a kernel to just the parts of large slots that it reaches. */
#include "plan/oversize/oversize.h"

twi_span twi_box_span(const twi_space *space, const twi_access *access) {
    twi_span span = {access->offset, 1};
    for (int d = 0; d < space->count; d++) {
        int64_t reach = access->stride[d] * (space->extent[d] - 1);
        span.first += twi_min(reach, 0);
        span.count += twi_abs(reach);
    }
    return span;
}

int64_t twi_index_reach(const twi_access *access) {
    return access->index == TWI_NO_INDEX ? 0 : access->index_stride * (access->index_size - 1);
}

int64_t twi_binding_limit(const twi_plan *plan) {
    return twi_aligned_limit(plan->backend->info.max_binding_bytes);
}

/* A window starts at a multiple of this: whole groups, at an offset that can be bound. */
static int64_t start_unit(const twi_dtype_info *info) {
    int64_t bytes = info->group_bytes;
    while (bytes % TWI_WINDOW_ALIGNMENT)
        bytes *= 2;
    return bytes;
}

int64_t twi_window_elements(const twi_plan *plan, tnw_dtype dtype) {
    const twi_dtype_info *info = twi_dtype(dtype);
    int64_t groups = (twi_binding_limit(plan) - start_unit(info)) / info->group_bytes;
    return twi_max(groups * info->group_elements, 1);
}

static bool is_oversize(const twi_plan *plan, uint32_t slot) {
    return plan->slots.items[slot].bytes > twi_binding_limit(plan);
}

bool twi_binds_whole_slots(const twi_plan *plan, const twi_kernel *kernel) {
    for (int b = 0; b < kernel->buffer_count; b++)
        if (is_oversize(plan, kernel->buffers[b].slot))
            return false;
    return true;
}

static twi_binding window_of(const twi_plan *plan, const twi_kernel *kernel, int access,
                             int buffer) {
    twi_binding window = kernel->buffers[buffer];
    if (!is_oversize(plan, window.slot))
        return window;
    const twi_dtype_info *info = twi_dtype(window.dtype);
    twi_span span = twi_box_span(&kernel->space, &kernel->accesses[access]);
    int64_t reach = twi_index_reach(&kernel->accesses[access]);
    /* A masked load reaches past the ends of its slot, or misses it altogether. */
    int64_t elements = twi_elements_in(window.dtype, plan->slots.items[window.slot].bytes);
    int64_t first = twi_clamp(span.first + twi_min(reach, 0), 0, elements - 1);
    int64_t past = twi_clamp(span.first + span.count + twi_max(reach, 0), first + 1, elements);
    int64_t start = first / info->group_elements * info->group_bytes;
    int64_t end = twi_device_bytes(window.dtype, past);
    window.offset = start - start % start_unit(info);
    window.bytes = end - window.offset;
    return window;
}

bool twi_access_fits(const twi_plan *plan, const twi_kernel *kernel, int access, int buffer) {
    return window_of(plan, kernel, access, buffer).bytes <= twi_binding_limit(plan);
}

static void rebase(twi_access *access, twi_binding window) {
    const twi_dtype_info *info = twi_dtype(window.dtype);
    access->offset -= window.offset / info->group_bytes * info->group_elements;
}

static bool same_window(twi_binding a, twi_binding b) {
    return a.slot == b.slot && a.offset == b.offset && a.bytes == b.bytes;
}

/* Fusion counts a buffer for each load, so each may have a window of its own. A load of the output
 * is at the store's access, and so shares its window. */
static bool bind_windows(twi_plan *plan, twi_kernel *kernel) {
    twi_binding *windows =
        twi_arena_alloc(&plan->arena, (size_t)kernel->access_count * sizeof *windows);
    if (!windows)
        return false;
    int count = 1;
    windows[0] = window_of(plan, kernel, 0, 0);
    rebase(&kernel->accesses[0], windows[0]);
    for (int i = 0; i < kernel->instr_count; i++) {
        twi_instr *load = &kernel->instrs[i];
        if (load->kind != TWI_INSTR_LOAD)
            continue;
        twi_binding window = window_of(plan, kernel, load->access, load->buffer);
        rebase(&kernel->accesses[load->access], window);
        int b = 0;
        while (b < count && !same_window(windows[b], window))
            b++;
        if (b == count)
            windows[count++] = window;
        load->buffer = (uint8_t)b;
    }
    kernel->buffers = windows;
    kernel->buffer_count = count;
    return true;
}

/* The bytes of the window that lie in the buffer where it starts. */
static int64_t head_bytes(const twi_plan *plan, twi_binding window) {
    int64_t buffer = twi_aligned_limit(plan->backend->info.max_buffer_bytes);
    return twi_min(window.bytes, buffer - window.offset % buffer);
}

/* Copies a window that straddles two buffers to a slot of its own, or back. */
static tnw_status add_relay(twi_plan *plan, twi_binding window, uint32_t relay, bool back,
                            twi_error *error) {
    int64_t bounds[] = {0, head_bytes(plan, window) / 4, window.bytes / 4};
    for (int part = 0; part < 2; part++) {
        twi_place home = {window.slot, window.offset / 4 + bounds[part]};
        twi_place away = {relay, bounds[part]};
        TWI_TRY(twi_add_copy(plan, TNW_U32, back ? home : away, back ? away : home,
                             bounds[part + 1] - bounds[part], error));
    }
    return TNW_OK;
}

tnw_status twi_add_windowed_step(twi_plan *plan, twi_kernel *kernel, twi_error *error) {
    if (!bind_windows(plan, kernel))
        return twi_out_of_memory(error);
    twi_binding output = kernel->buffers[0];
    for (int b = 0; b < kernel->buffer_count; b++) {
        twi_binding window = kernel->buffers[b];
        if (head_bytes(plan, window) == window.bytes)
            continue;
        kernel->buffers[b].offset = 0;
        TWI_TRY(twi_plan_add_slot(plan, window.bytes, &kernel->buffers[b].slot, error));
        /* The output too, as the kernel need not write all of its window. */
        TWI_TRY(add_relay(plan, window, kernel->buffers[b].slot, false, error));
    }
    TWI_TRY(twi_plan_add_step(plan, kernel, error));
    uint32_t written = kernel->buffers[0].slot;
    return written == output.slot ? TNW_OK : add_relay(plan, output, written, true, error);
}
