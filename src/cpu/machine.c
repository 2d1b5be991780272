#include "cpu/machine.h"

#include <string.h>

size_t twi_tile_capacity(const twi_kernel *kernel) {
    return kernel->instr_count <= 2 ? 4096 : kernel->instr_count <= 5 ? 1024 : 512;
}

/* The odd cache line keeps registers from competing for the same cache sets. */
static size_t register_pitch(size_t capacity) { return capacity + TWI_LANE_PAD; }

size_t twi_register_bytes(const twi_kernel *kernel, size_t capacity) {
    return (size_t)kernel->instr_count * register_pitch(capacity) * sizeof(uint32_t);
}

void twi_machine_init(twi_machine *m, const twi_job *job, void *registers, size_t capacity) {
    memset(m, 0,
           offsetof(twi_machine, values) + (size_t)job->kernel->instr_count * sizeof *m->values);
    m->job = job;
    m->registers = registers;
    m->capacity = capacity;
}

uint32_t *twi_register(const twi_machine *m, int instr) {
    return m->registers + (size_t)instr * register_pitch(m->capacity);
}

void twi_machine_move(twi_machine *m, twi_tile tile, bool same_results) {
    const twi_kernel *kernel = m->job->kernel;
    bool grows = twi_tile_size(&tile) > twi_tile_size(&m->tile);
    for (int i = 0; i < kernel->instr_count; i++) {
        const twi_instr *instr = &kernel->instrs[i];
        bool stays =
            instr->kind == TWI_INSTR_CONST || (same_results && !(instr->dims & m->inner_dims));
        if (grows || !stays)
            m->values[i] = NULL;
    }
    m->tile = tile;
}

void twi_machine_next_line(twi_machine *m) {
    const twi_kernel *kernel = m->job->kernel;
    for (int i = 0; i < kernel->instr_count; i++)
        if (kernel->instrs[i].dims & m->tile.slow.dims)
            m->values[i] = NULL;
    m->tile.slow.first++;
}

static twi_region region_of(twi_machine *m, int access, int buffer) {
    const twi_access *at = &m->job->kernel->accesses[access];
    const uint32_t *index = at->index == TWI_NO_INDEX ? NULL : twi_machine_value(m, at->index);
    return (twi_region){m->job, &m->tile, at, buffer, 0, index};
}

/* Repeats each result's value along the inner dimensions. */
static const uint32_t *spread(twi_machine *m, int i, uint32_t *out) {
    const uint32_t *values = twi_machine_value(m->results, i);
    size_t length = (size_t)m->tile.fast.count;
    bool columns = !(m->tile.fast.dims & m->inner_dims);
    if (columns && m->tile.slow.count == 1)
        return values;
    for (size_t line = 0; line < (size_t)m->tile.slow.count; line++)
        if (columns)
            memcpy(out + line * length, values, length * sizeof *out);
        else
            m->job->simd->data->fill(out + line * length, values[line], length);
    return out;
}

enum { CACHED_BYTES = 256 << 10 };

/* A long program leaves memory idle between its loads, so it asks for its next tile early. */
static void prefetch_behind(const uint32_t *tile, size_t count) {
    for (size_t i = 0; i < count && count <= 1024; i += 16)
        __builtin_prefetch((const void *)((uintptr_t)tile + (count + i) * sizeof *tile), 0, 2);
}

static const uint32_t *load(twi_machine *m, const twi_instr *instr, uint32_t *out) {
    twi_region region = region_of(m, instr->access, instr->buffer);
    if (instr->arg_count) {
        twi_region_load_masked(&region, instr, out);
        return out;
    }
    /* Ops read past a tile's end, which in the output another thread may be writing. */
    const uint32_t *in_place = instr->buffer ? twi_region_in_place(&region) : NULL;
    if (in_place) {
        if (m->job->kernel->buffers[instr->buffer].bytes > CACHED_BYTES)
            prefetch_behind(in_place, twi_tile_size(&m->tile));
        return in_place;
    }
    twi_region_load(&region, out);
    return out;
}

static const uint32_t *compute(twi_machine *m, int i, uint32_t *out) {
    const twi_simd *simd = m->job->simd;
    const twi_instr *instrs = m->job->kernel->instrs;
    const twi_instr *instr = &instrs[i];
    size_t count = twi_tile_size(&m->tile);
    if (instr->kind == TWI_INSTR_CONST) {
        simd->data->fill(out, instr->bits, count);
        return out;
    }
    if (m->results && !(instr->dims & m->inner_dims))
        return spread(m, i, out);
    if (instr->kind == TWI_INSTR_LOAD)
        return load(m, instr, out);
    if (instr->kind == TWI_INSTR_IOTA) {
        twi_region region = region_of(m, instr->access, 0);
        twi_region_number(&region, out);
        return out;
    }
    const uint32_t *args[4] = {NULL, NULL, NULL, NULL};
    for (int a = 0; a < instr->arg_count; a++)
        args[a] = twi_machine_value(m, instr->args[a]);
    twi_lane_type type = twi_lane_type_of(instrs[instr->args[instr->arg_count - 1]].dtype);
    if (instr->kind == TWI_INSTR_BITS)
        return args[0];
    if (instr->kind == TWI_INSTR_CAST)
        simd->data->cast(out, args[0], type, instr->dtype, count);
    else if (instr->kind == TWI_INSTR_RANDOM)
        simd->data->threefry(out, args, instr->op, count);
    else
        simd->ops->op[instr->op][type](out, args[0], args[1], args[2], count);
    return out;
}

const uint32_t *twi_machine_value(twi_machine *m, int i) {
    if (!m->values[i])
        m->values[i] = compute(m, i, twi_register(m, i));
    return m->values[i];
}

void twi_machine_store(twi_machine *m, int64_t piece) {
    const twi_kernel *kernel = m->job->kernel;
    int last = kernel->instr_count - 1;
    twi_region region = region_of(m, 0, 0);
    region.shift = piece * kernel->split_stride;
    /* The last op can write straight to the output, if it has no padding to spill. */
    bool direct = kernel->instrs[last].kind == TWI_INSTR_OP && !m->values[last] && !kernel->adds &&
                  twi_tile_size(&m->tile) % TWI_LANE_PAD == 0;
    uint32_t *output = direct ? twi_region_in_place(&region) : NULL;
    const uint32_t *values = output ? compute(m, last, output) : twi_machine_value(m, last);
    if (values != output)
        twi_region_store(&region, values);
}

void twi_share_tasks(const twi_job *job, twi_task task, void *user, int64_t tasks) {
    const twi_kernel *kernel = job->kernel;
    bool ordered =
        kernel->adds || (kernel->access_count && kernel->accesses[0].index != TWI_NO_INDEX);
    twi_work work = twi_kernel_work(kernel);
    twi_threads_run(job->threads, task, user, tasks,
                    ordered ? 0 : work.flops / 8e9 + work.bytes / 30e9);
}
