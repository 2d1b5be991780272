/* Questions about a kernel description. */
#include "plan/family.h"

unsigned twi_role_mask(const twi_space *space, twi_role role) {
    unsigned mask = 0;
    for (int d = 0; d < space->count; d++)
        mask |= (unsigned)(space->role[d] == role) << d;
    return mask;
}

int64_t twi_volume(const twi_space *space, unsigned mask) {
    int64_t volume = 1;
    for (int d = 0; d < space->count; d++)
        if (mask >> d & 1)
            volume *= space->extent[d];
    return volume;
}

int64_t twi_result_count(const twi_space *space) {
    return twi_volume(space, ~twi_role_mask(space, TWI_ROLE_INNER));
}

int twi_last_dim(const twi_space *space, twi_role role) {
    int d = space->count - 1;
    while (d >= 0 && space->role[d] != role)
        d--;
    return d;
}

unsigned twi_stride_mask(const twi_space *space, const twi_access *access) {
    unsigned mask = 0;
    for (int d = 0; d < space->count; d++)
        mask |= (unsigned)(access->stride[d] != 0 && space->extent[d] > 1) << d;
    return mask;
}

static bool is_anchor(const twi_instr *instr) {
    return instr->kind == TWI_INSTR_REDUCE || instr->kind == TWI_INSTR_MATMUL;
}

int twi_find_instr(const twi_instr *instrs, int count, twi_instr_kind kind) {
    for (int i = 0; i < count; i++)
        if (instrs[i].kind == kind)
            return i;
    return -1;
}

unsigned twi_written_buffers(const twi_instr *instrs, int count) {
    unsigned written = 1;
    for (int i = 0; i < count; i++)
        if (instrs[i].kind == TWI_INSTR_STORE)
            written |= 1u << instrs[i].buffer;
    return written;
}

int twi_kernel_anchor(const twi_kernel *kernel) {
    int product = twi_find_instr(kernel->instrs, kernel->instr_count, TWI_INSTR_MATMUL);
    return product >= 0 ? product
                        : twi_find_instr(kernel->instrs, kernel->instr_count, TWI_INSTR_REDUCE);
}

int twi_kernel_stages(const twi_kernel *kernel) {
    int stages = 0;
    for (int i = 0; i < kernel->instr_count; i++)
        stages += is_anchor(&kernel->instrs[i]);
    return stages;
}

int twi_kernel_operand(const twi_kernel *kernel, int side) {
    return kernel->instrs[twi_kernel_anchor(kernel)].args[side];
}

void twi_mark_used(const twi_kernel *kernel, int root, bool used[TWI_MAX_INSTRS]) {
    used[root] = true;
    for (int i = root; i >= 0; i--)
        for (int a = 0; used[i] && a < kernel->instrs[i].arg_count; a++)
            used[kernel->instrs[i].args[a]] = true;
}

const twi_instr *twi_main_load(const twi_kernel *kernel, int root) {
    if (kernel->instrs[root].kind == TWI_INSTR_LOAD)
        return &kernel->instrs[root];
    bool used[TWI_MAX_INSTRS] = {false};
    twi_mark_used(kernel, root, used);
    const twi_instr *main = NULL;
    for (const twi_instr *at = kernel->instrs; at < kernel->instrs + root; at++)
        if (used[at - kernel->instrs] && at->kind == TWI_INSTR_LOAD &&
            (!main ||
             twi_volume(&kernel->space, at->dims) >= twi_volume(&kernel->space, main->dims)))
            main = at;
    return main;
}

const twi_access *twi_main_access(const twi_kernel *kernel) {
    const twi_access *main = &kernel->accesses[0];
    int64_t most = 0;
    for (int i = 0; i < kernel->instr_count; i++) {
        if (kernel->instrs[i].kind != TWI_INSTR_LOAD)
            continue;
        const twi_access *access = &kernel->accesses[kernel->instrs[i].access];
        int64_t touched = twi_volume(&kernel->space, twi_stride_mask(&kernel->space, access));
        if (touched > most) {
            most = touched;
            main = access;
        }
    }
    return main;
}

bool twi_reduces_columns(const twi_kernel *kernel) {
    const twi_space *space = &kernel->space;
    const twi_access *main = twi_main_access(kernel);
    int outer = twi_last_dim(space, TWI_ROLE_OUTER);
    int64_t along_outer = space->extent[outer] > 1 ? twi_abs(main->stride[outer]) : 0;
    int64_t along_inner = twi_abs(main->stride[space->count - 1]);
    return along_outer && (along_outer < along_inner || !along_inner);
}

bool twi_stores_per_element(const twi_kernel *kernel) {
    const twi_access *store = &kernel->accesses[0];
    unsigned indexed = store->index == TWI_NO_INDEX ? 0 : kernel->instrs[store->index].dims;
    return (twi_stride_mask(&kernel->space, store) | indexed) &
           twi_role_mask(&kernel->space, TWI_ROLE_INNER);
}

bool twi_revisits_rows(const twi_kernel *kernel) {
    return twi_kernel_stages(kernel) > 1 || twi_stores_per_element(kernel);
}

bool twi_kernel_is_copy(const twi_kernel *kernel) {
    if (kernel->instr_count != 1 || kernel->instrs[0].kind != TWI_INSTR_LOAD ||
        kernel->space.count != 1 || !kernel->owns_output)
        return false;
    const twi_access *from = &kernel->accesses[kernel->instrs[0].access];
    return kernel->instrs[0].dtype == kernel->buffers[0].dtype && from->offset == 0 &&
           (from->stride[0] == 1 || kernel->space.extent[0] == 1);
}

static double bytes_at(const twi_kernel *kernel, unsigned dims, tnw_dtype dtype) {
    const twi_dtype_info *info = twi_dtype(dtype);
    return (double)twi_volume(&kernel->space, dims) * info->block_bytes / info->block_elements;
}

static twi_work opaque_work(const twi_kernel *kernel) {
    twi_work work = {0, 0};
    for (int b = 0; b < kernel->buffer_count; b++)
        work.bytes += (double)kernel->buffers[b].bytes;
    return work;
}

twi_work twi_kernel_work(const twi_kernel *kernel) {
    if (twi_family_of(kernel)->work)
        return twi_family_of(kernel)->work(kernel);
    if (twi_is_opaque(kernel))
        return opaque_work(kernel);
    const twi_space *space = &kernel->space;
    const twi_access *store = &kernel->accesses[0];
    unsigned inner = twi_role_mask(space, TWI_ROLE_INNER);
    unsigned stored = ~inner | twi_stride_mask(space, store);
    twi_work work = {0,
                     bytes_at(kernel, stored, kernel->buffers[0].dtype) * (double)kernel->splits};
    for (int i = 0; i < kernel->instr_count; i++) {
        const twi_instr *instr = &kernel->instrs[i];
        if (instr->kind == TWI_INSTR_LOAD)
            work.bytes += bytes_at(kernel, instr->dims, instr->dtype);
        else if (instr->kind == TWI_INSTR_STORE)
            work.bytes += bytes_at(kernel, stored, kernel->buffers[instr->buffer].dtype);
        else if (instr->kind == TWI_INSTR_OP)
            work.flops += (double)twi_volume(space, instr->dims);
        else if (instr->kind == TWI_INSTR_RANDOM)
            work.flops += 100 * (double)twi_volume(space, instr->dims);
        else if (is_anchor(instr))
            work.flops += (double)twi_volume(space, ~inner) * (double)twi_volume(space, inner) *
                          instr->arg_count;
    }
    return work;
}
