#include "cpu/machine.h"

#include <string.h>

size_t twi_tile_capacity(const twi_kernel *kernel) {
    return kernel->instr_count <= 2 ? 4096 : 1024;
}

/* The odd cache line keeps registers from competing for the same cache sets. */
static size_t register_pitch(size_t capacity) { return capacity + TWI_LANE_PAD; }

size_t twi_register_bytes(const twi_kernel *kernel, size_t capacity) {
    return (size_t)kernel->instr_count * register_pitch(capacity) * sizeof(uint32_t);
}

static void count_use(twi_machine *m, int instr) {
    if (instr != TWI_NO_INDEX && m->uses[instr] < 2)
        m->uses[instr]++;
}

void twi_machine_init(twi_machine *m, const twi_job *job, void *registers, size_t capacity) {
    const twi_kernel *kernel = job->kernel;
    memset(m, 0, offsetof(twi_machine, values) + (size_t)kernel->instr_count * sizeof *m->values);
    m->job = job;
    m->registers = registers;
    m->capacity = capacity;
    m->also_written = twi_written_buffers(kernel->instrs, kernel->instr_count) & ~1u;
    for (int i = 0; i < kernel->instr_count; i++)
        for (int a = 0; a < kernel->instrs[i].arg_count; a++)
            count_use(m, kernel->instrs[i].args[a]);
    for (int a = 0; a < kernel->access_count; a++)
        count_use(m, kernel->accesses[a].index);
}

uint32_t *twi_register(const twi_machine *m, int instr) {
    return m->registers + (size_t)instr * register_pitch(m->capacity);
}

/* Sets the position of the first point, and gives the dimensions along which the points differ. */
static unsigned place_points(twi_machine *m, twi_points points) {
    const twi_space *space = &m->job->kernel->space;
    int64_t first = points.first, last = first + points.count - 1;
    unsigned varying = 0;
    for (unsigned left = points.dims; left;) {
        int d = 31 - __builtin_clz(left);
        int64_t extent = space->extent[d], line = first < extent ? 0 : first / extent;
        left ^= 1u << d;
        varying |= (unsigned)(first != last) << d;
        m->position[d] = first - line * extent;
        last = last - line * extent < extent ? line : last / extent;
        first = line;
    }
    return varying;
}

static unsigned moved_dims(twi_points from, twi_points to) {
    return from.first == to.first && from.count == to.count ? 0 : to.dims;
}

void twi_machine_move(twi_machine *m, twi_tile tile) {
    const twi_kernel *kernel = m->job->kernel;
    twi_tile old = m->tile;
    bool grows = twi_tile_size(&tile) > twi_tile_size(&old);
    unsigned moved = tile.fast.count != old.fast.count
                         ? ~0u
                         : moved_dims(old.slow, tile.slow) | moved_dims(old.fast, tile.fast);
    for (int i = 0; i < kernel->instr_count; i++)
        if (grows || kernel->instrs[i].dims & moved)
            m->values[i] = NULL;
    m->tile = tile;
    m->varying = place_points(m, tile.slow) | place_points(m, tile.fast);
}

void twi_machine_next_line(twi_machine *m) {
    twi_tile next = m->tile;
    next.slow.first++;
    twi_machine_move(m, next);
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

/* Where the tile starts in a buffer; NULL if that holds no words, or the access has an index. */
static uint32_t *first_word(const twi_machine *m, const twi_access *access, int buffer) {
    const twi_kernel *kernel = m->job->kernel;
    if (access->index != TWI_NO_INDEX || !twi_is_word(kernel->buffers[buffer].dtype))
        return NULL;
    int64_t at = access->offset;
    for (int d = 0; d < kernel->space.count; d++)
        at += m->position[d] * access->stride[d];
    return (uint32_t *)m->job->data[buffer] + at;
}

/* Most tiles lie along one dimension, and so need no walk. */
static uint32_t *in_place(const twi_machine *m, const twi_region *region) {
    if (!m->varying || m->varying & (m->varying - 1))
        return twi_region_in_place(region);
    bool is_run = region->access->stride[__builtin_ctz(m->varying)] == 1;
    uint32_t *first = is_run ? first_word(m, region->access, region->buffer) : NULL;
    return first ? first + region->shift : NULL;
}

/* The word that a load gives all over the tile, or NULL. */
static const uint32_t *single_word(const twi_machine *m, const twi_instr *instr) {
    if (!twi_is_plain_load(instr) || instr->dims & m->varying)
        return NULL;
    return first_word(m, &m->job->kernel->accesses[instr->access], instr->buffer);
}

static const uint32_t *load(twi_machine *m, const twi_instr *instr, uint32_t *out) {
    twi_region region = region_of(m, instr->access, instr->buffer);
    if (instr->arg_count) {
        twi_region_load_masked(&region, instr, out);
        return out;
    }
    /* Ops read past a tile's end, which in an output another thread may be writing. */
    bool is_output = (m->also_written | 1) >> instr->buffer & 1;
    const uint32_t *values = is_output ? NULL : in_place(m, &region);
    if (values) {
        if (m->job->kernel->buffers[instr->buffer].bytes > CACHED_BYTES)
            prefetch_behind(values, twi_tile_size(&m->tile));
        return values;
    }
    const uint32_t *single = single_word(m, instr);
    if (single)
        m->job->simd->data->fill(out, *single, twi_tile_size(&m->tile));
    else
        twi_region_load(&region, out);
    return out;
}

static const uint32_t *compute(twi_machine *m, int i, uint32_t *out);

/* Argument `a` of instruction `i`. It takes `*spare`, that one's register, if it has no other use
 * and would not outlast it. */
static const uint32_t *argument(twi_machine *m, int i, int a, uint32_t **spare) {
    const twi_instr *instrs = m->job->kernel->instrs;
    int arg = instrs[i].args[a];
    if (m->values[arg] || !*spare || m->uses[arg] > 1 || instrs[arg].dims != instrs[i].dims)
        return twi_machine_value(m, arg);
    const uint32_t *values = compute(m, arg, *spare);
    if (values == *spare)
        *spare = NULL;
    return values;
}

/* If the instruction has one value for the tile, or `*per_line`, gives those; else NULL. */
static const uint32_t *scalars_of(twi_machine *m, int i, bool *per_line) {
    const twi_instr *instr = &m->job->kernel->instrs[i];
    const twi_tile *tile = &m->tile;
    *per_line = false;
    if (instr->kind == TWI_INSTR_CONST)
        return &instr->bits;
    if (m->results && !(instr->dims & m->inner_dims) && tile->fast.dims & m->inner_dims) {
        *per_line = tile->slow.count > 1;
        bool suits = !*per_line || tile->fast.count % TWI_LANE_PAD == 0;
        return suits ? twi_machine_value(m->results, i) : NULL;
    }
    return single_word(m, instr);
}

/* Spares filling a register with an operand. False if the op has no scalar one. */
static bool run_with_scalar(twi_machine *m, int i, uint32_t *out, uint32_t *spare) {
    const twi_instr *instr = &m->job->kernel->instrs[i];
    const twi_scalar_fn *loops = m->job->simd->ops->with_scalar[instr->op];
    for (int side = 1; side >= 0 && loops[0]; side--) {
        bool per_line;
        const uint32_t *scalars = scalars_of(m, instr->args[side], &per_line);
        if (!scalars)
            continue;
        const uint32_t *lanes = argument(m, i, 1 - side, &spare);
        size_t lines = per_line ? (size_t)m->tile.slow.count : 1;
        size_t length = per_line ? (size_t)m->tile.fast.count : twi_tile_size(&m->tile);
        for (size_t line = 0; line < lines; line++)
            loops[side](out + line * length, lanes + line * length, scalars + line, length);
        return true;
    }
    return false;
}

/* `spare` is `out`, unless that is the output, which other arguments may yet have to read. */
static void run_op(twi_machine *m, int i, uint32_t *out, uint32_t *spare) {
    const twi_instr *instrs = m->job->kernel->instrs, *instr = &instrs[i];
    twi_lane_type type = twi_lane_type_of(instrs[instr->args[instr->arg_count - 1]].dtype);
    if (type == TWI_LANE_F32 && run_with_scalar(m, i, out, spare))
        return;
    const uint32_t *args[3] = {NULL, NULL, NULL};
    for (int a = 0; a < instr->arg_count; a++)
        args[a] = argument(m, i, a, &spare);
    m->job->simd->ops->op[instr->op][type](out, args[0], args[1], args[2], twi_tile_size(&m->tile));
}

static const uint32_t *compute(twi_machine *m, int i, uint32_t *out) {
    const twi_simd_data *simd = m->job->simd->data;
    const twi_instr *instrs = m->job->kernel->instrs, *instr = &instrs[i];
    size_t count = twi_tile_size(&m->tile);
    uint32_t *spare = out;
    if (instr->kind == TWI_INSTR_CONST) {
        simd->fill(out, instr->bits, count);
    } else if (m->results && !(instr->dims & m->inner_dims)) {
        return spread(m, i, out);
    } else if (instr->kind == TWI_INSTR_LOAD) {
        return load(m, instr, out);
    } else if (instr->kind == TWI_INSTR_OP) {
        run_op(m, i, out, out);
    } else if (instr->kind == TWI_INSTR_CAST) {
        tnw_dtype from = instrs[instr->args[0]].dtype; /* Signed words convert faster. */
        simd->cast(out, argument(m, i, 0, &spare),
                   from == TNW_U8 ? TWI_LANE_I32 : twi_lane_type_of(from), instr->dtype, count);
    } else if (instr->kind == TWI_INSTR_BITS) {
        return argument(m, i, 0, &spare);
    } else if (instr->kind == TWI_INSTR_IOTA) {
        twi_region region = region_of(m, instr->access, 0);
        twi_region_number(&region, out);
    } else {
        const uint32_t *words[4];
        for (int a = 0; a < 4; a++)
            words[a] = twi_machine_value(m, instr->args[a]);
        simd->threefry(out, words, instr->op, count);
    }
    return out;
}

const uint32_t *twi_machine_value(twi_machine *m, int i) {
    if (!m->values[i])
        m->values[i] = compute(m, i, twi_register(m, i));
    return m->values[i];
}

static void store_result(twi_machine *m, int64_t piece) {
    const twi_kernel *kernel = m->job->kernel;
    int last = kernel->instr_count - 1;
    twi_region region = region_of(m, 0, 0);
    region.shift = piece * kernel->split_stride;
    /* The last op can write straight to the output, if it has no padding to spill. */
    bool direct = kernel->instrs[last].kind == TWI_INSTR_OP && !m->values[last] && !kernel->adds &&
                  twi_tile_size(&m->tile) % TWI_LANE_PAD == 0 &&
                  (!m->results || kernel->instrs[last].dims & m->inner_dims);
    uint32_t *output = direct ? in_place(m, &region) : NULL;
    if (output)
        run_op(m, last, output, twi_register(m, last));
    else
        twi_region_store(&region, twi_machine_value(m, last));
}

void twi_machine_store(twi_machine *m, int64_t piece) {
    const twi_instr *instrs = m->job->kernel->instrs;
    int count = m->also_written ? m->job->kernel->instr_count : 0;
    for (int i = 0; i < count; i++)
        if (instrs[i].kind == TWI_INSTR_STORE)
            twi_machine_value(m, instrs[i].args[0]);
    store_result(m, piece);
    for (int i = 0; i < count; i++)
        if (instrs[i].kind == TWI_INSTR_STORE) {
            twi_region region = region_of(m, 0, instrs[i].buffer);
            twi_region_store(&region, m->values[instrs[i].args[0]]);
        }
}

void twi_share_tasks(const twi_job *job, twi_task task, void *user, int64_t tasks) {
    const twi_kernel *kernel = job->kernel;
    bool ordered =
        kernel->adds || (kernel->access_count && kernel->accesses[0].index != TWI_NO_INDEX);
    twi_work work = twi_kernel_work(kernel);
    twi_threads_run(job->threads, task, user, tasks,
                    ordered ? 0 : work.flops / 8e9 + work.bytes / 30e9);
}
