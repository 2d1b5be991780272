/* Works out a rectangle of an operand, into panels. A load of words is gathered and masked in one
 * pass. One that needs a transpose or decoding is copied by runs and then masked. Any other program
 * goes through the machine. */
#include "cpu/machine.h"
#include "kernels/matmul/cpu/cpu.h"

#include <string.h>

enum {
    STAGING_LINES = 16,
    STAGING_PITCH = 512 + TWI_LANE_PAD,
    SHORTEST_TRANSPOSED_RUN = 8,
    PROGRAM_TILE = 2048 /* values */
};

_Static_assert((int)TWI_MAX_BLOCK_COLS <= STAGING_PITCH &&
                   (int)TWI_MAX_BLOCK_DEPTH <= STAGING_PITCH,
               "a line of a block fits the staging area");
_Static_assert(sizeof(int64_t) * TWI_MAX_PADDED_AXES * (TWI_MAX_BLOCK_COLS + TWI_MAX_BLOCK_DEPTH) <=
                   sizeof(float) * STAGING_LINES * STAGING_PITCH,
               "so do the offsets of a block's masks");

/* How many consecutive points of the axis are neighbours in memory, at most. */
static int64_t longest_run(const twi_operand *from, const twi_axis *axis) {
    int last = twi_last_dim(from->space, axis->role);
    int64_t run = twi_even_run(from->space, from->access, axis->role);
    return from->access->stride[last] == 1 ? twi_min(run, axis->count) : 1;
}

static int64_t run_at(const twi_operand *from, const twi_axis *axis, int64_t first) {
    if (longest_run(from, axis) == axis->count &&
        twi_even_run(from->space, from->access, axis->role) ==
            twi_role_size(from->space, axis->role))
        return axis->count - first;
    int64_t end = first + 1;
    while (end < axis->count && axis->offsets[end] == axis->offsets[end - 1] + 1)
        end++;
    return end - first;
}

static float *place_of(const twi_packing *p, int64_t i, int64_t j) {
    if (j < p->width)
        return p->out + i * p->width + j;
    return p->out + (j / p->width * p->down.count + i) * p->width + j % p->width;
}

/* The lines become rows from `i` on, and start at column `first`. */
static void copy_to_panels(const twi_job *job, const twi_packing *p, int64_t i, int64_t first,
                           twi_lines lines) {
    for (int64_t j = first, end = first + lines.length; j < end; j += lines.length) {
        lines.length = twi_min(end - j, p->width - j % p->width);
        job->simd->data->copy(place_of(p, i, j), p->width, &lines);
        lines.values += lines.length;
    }
}

/* Points the lines at their values: in place if they have 32 bits, else decoded. */
static void read_lines(const twi_job *job, const twi_packing *p, int64_t first, twi_lines *lines,
                       int64_t *staged_starts) {
    const char *data = job->data[p->from->buffer];
    if (twi_is_word(p->from->dtype)) {
        for (int64_t i = 0; i < lines->count; i++)
            staged_starts[i] = first + lines->starts[i];
        lines->values = (const float *)data;
    } else {
        for (int64_t i = 0; i < lines->count; i++) {
            staged_starts[i] = i * STAGING_PITCH;
            job->simd->data->widen((float *)p->memory + staged_starts[i], data, p->from->dtype,
                                   first + lines->starts[i], (size_t)lines->length);
        }
        lines->values = p->memory;
    }
    lines->starts = staged_starts;
}

/* Columns `first` onwards are `length` neighbours in memory. */
static void pack_run_across(const twi_job *job, const twi_packing *p, int64_t first,
                            int64_t length) {
    for (int64_t i = 0; i < p->down.count; i += STAGING_LINES) {
        int64_t starts[STAGING_LINES];
        twi_lines lines = {NULL, p->down.offsets + i, twi_min(STAGING_LINES, p->down.count - i),
                           length};
        read_lines(job, p, p->start + p->across.offsets[first], &lines, starts);
        copy_to_panels(job, p, i, first, lines);
    }
}

/* Rows `first` onwards are `length` neighbours in memory. */
static void pack_run_down(const twi_job *job, const twi_packing *p, int64_t first, int64_t length) {
    for (int64_t j = 0, count; j < p->across.count; j += count) {
        count = twi_min(STAGING_LINES, twi_min(p->across.count - j, p->width - j % p->width));
        int64_t starts[STAGING_LINES];
        twi_lines lines = {NULL, p->across.offsets + j, count, length};
        read_lines(job, p, p->start + p->down.offsets[first], &lines, starts);
        job->simd->data->transpose(place_of(p, first, j), p->width, &lines);
    }
}

static bool runs_down(const twi_packing *p) {
    int64_t across = longest_run(p->from, &p->across);
    return across < TWI_LANE_PAD && longest_run(p->from, &p->down) > across;
}

static void pack_runs(const twi_job *job, const twi_packing *p) {
    bool transposes = runs_down(p);
    const twi_axis *axis = transposes ? &p->down : &p->across;
    for (int64_t first = 0, length; first < axis->count; first += length) {
        length = run_at(p->from, axis, first);
        (transposes ? pack_run_down : pack_run_across)(job, p, first, length);
    }
}

/* ---- Masks ---- */

typedef struct interval {
    int64_t low, high;
} interval;

static interval range_of(const int64_t *offsets, int64_t count) {
    interval range = {offsets[0], offsets[0]};
    for (int64_t i = 1; i < count; i++)
        range = (interval){twi_min(range.low, offsets[i]), twi_max(range.high, offsets[i])};
    return range;
}

/* Whether even the elements that a mask hides can be read. */
static bool lies_in_buffer(const twi_job *job, const twi_packing *p) {
    const twi_dtype_info *dtype = twi_dtype(p->from->dtype);
    interval down = range_of(p->down.offsets, p->down.count);
    interval across = range_of(p->across.offsets, p->across.count);
    return dtype->block_elements == 1 && p->start + down.low + across.low >= 0 &&
           (p->start + down.high + across.high + 1) * dtype->block_bytes <=
               job->kernel->buffers[p->from->buffer].bytes;
}

/* With the load's masks, whose offsets take the packing's memory. */
static twi_gathering gathering_of(const twi_job *job, const twi_packing *p) {
    const twi_instr *instrs = job->kernel->instrs, *load = p->from->value;
    twi_gathering g = {p->out, p->width, p->down.count, p->across.count};
    int64_t *down = p->memory;
    for (int a = 1; a < load->arg_count; a++, down += g.count + g.length) {
        const twi_access *bound = &job->kernel->accesses[instrs[load->args[a]].access];
        twi_operand numbers = {p->from->space, bound};
        twi_list_offsets(down, &numbers, p->down.role, p->down.first, g.count);
        twi_list_offsets(down + g.count, &numbers, p->across.role, p->across.first, g.length);
        g.masks[g.mask_count++] =
            (twi_mask){down, down + g.count, twi_batch_start(p->from->space, bound, p->batch),
                       bound->index_size};
        g.fill = instrs[load->args[0]].bits;
    }
    return g;
}

static void gather_words(const twi_job *job, const twi_packing *p) {
    twi_gathering g = gathering_of(job, p);
    g.words = (const uint32_t *)job->data[p->from->buffer];
    g.place = (twi_mask){p->down.offsets, p->across.offsets, p->start,
                         job->kernel->buffers[p->from->buffer].bytes / (int64_t)sizeof *g.words};
    job->simd->matmul->gather(&g);
}

/* ---- Programs ---- */

static void pack_program(const twi_job *job, const twi_packing *p) {
    const twi_space *space = p->from->space;
    bool transposes = runs_down(p);
    const twi_axis *slow = transposes ? &p->across : &p->down;
    const twi_axis *fast = transposes ? &p->down : &p->across;
    unsigned slow_dims = twi_role_mask(space, TWI_ROLE_OUTER) | twi_role_mask(space, slow->role);
    int64_t first_line = p->batch * twi_role_size(space, slow->role) + slow->first;
    int64_t length = twi_min(fast->count, transposes ? PROGRAM_TILE / STAGING_LINES : PROGRAM_TILE);
    int64_t starts[STAGING_LINES];
    twi_machine m;
    twi_machine_init(&m, job, p->memory, PROGRAM_TILE);
    for (int64_t s = 0, count; s < slow->count; s += count) {
        count = twi_min(twi_min(STAGING_LINES, PROGRAM_TILE / length), slow->count - s);
        count = transposes ? twi_min(count, p->width - s % p->width) : count;
        for (int64_t f = 0; f < fast->count; f += length) {
            twi_lines lines = {NULL, starts, count, twi_min(length, fast->count - f)};
            twi_points points = {twi_role_mask(space, fast->role), fast->first + f, lines.length};
            twi_machine_move(&m, (twi_tile){{slow_dims, first_line + s, count}, points});
            lines.values =
                (const float *)twi_machine_value(&m, (int)(p->from->value - job->kernel->instrs));
            for (int64_t i = 0; i < count; i++)
                starts[i] = i * lines.length;
            if (transposes)
                job->simd->data->transpose(place_of(p, f, s), p->width, &lines);
            else
                copy_to_panels(job, p, s, f, lines);
        }
    }
}

/* ---- Codes ---- */

static bool is_widened_bytes(const twi_instr *instrs, const twi_instr *value) {
    if (value->kind == TWI_INSTR_CAST && twi_is_word(value->dtype))
        value = &instrs[value->args[0]];
    return twi_is_plain_load(value) && value->dtype == TNW_U8;
}

int64_t twi_pack_codes(const twi_job *job, const twi_packing *p) {
    static const uint32_t no_zeros[TWI_MAX_BLOCK_COLS];
    const twi_space *space = p->from->space;
    const twi_instr *instrs = job->kernel->instrs, *value = p->from->value;
    bool subtracts = value->kind == TWI_INSTR_OP && value->op == TWI_OP_SUB &&
                     twi_is_word(value->dtype) &&
                     !(instrs[value->args[1]].dims & twi_role_mask(space, TWI_ROLE_INNER));
    const twi_instr *bytes = subtracts ? &instrs[value->args[0]] : value;
    if (!is_widened_bytes(instrs, bytes) ||
        twi_main_load(job->kernel, (int)(bytes - instrs)) != twi_operand_load(job->kernel, 1) ||
        p->from->access->index != TWI_NO_INDEX || run_at(p->from, &p->across, 0) < p->across.count)
        return TWI_PAIR_LIMIT;
    const uint8_t *data = (const uint8_t *)job->data[p->from->buffer];
    twi_codes codes = {data + p->start + p->across.offsets[0],
                       p->down.offsets,
                       p->down.count,
                       p->across.count,
                       no_zeros,
                       !twi_is_float(value->dtype)};
    if (subtracts) {
        twi_machine m;
        twi_machine_init(&m, job, p->memory, PROGRAM_TILE);
        twi_machine_move(
            &m, (twi_tile){{twi_role_mask(space, TWI_ROLE_OUTER), p->batch, 1},
                           {twi_role_mask(space, TWI_ROLE_COL), p->across.first, codes.length}});
        codes.zeros = twi_machine_value(&m, value->args[1]);
    }
    return job->simd->matmul->pair_codes(p->out, &codes);
}

size_t twi_loader_bytes(const twi_kernel *kernel) {
    return (size_t)twi_max((int64_t)STAGING_LINES * STAGING_PITCH * sizeof(float),
                           (int64_t)twi_register_bytes(kernel, PROGRAM_TILE));
}

/* Stale values in a last vector's unused lanes could be subnormal, and slow. */
static void clear_last_vector(const twi_packing *p, int64_t lanes) {
    if (p->across.count % lanes == 0)
        return;
    float *last = place_of(p, 0, p->across.count / lanes * lanes);
    for (int64_t i = 0; i < p->down.count; i++)
        memset(last + i * p->width, 0, (size_t)lanes * sizeof *last);
}

void twi_pack(const twi_job *job, const twi_packing *p) {
    const twi_instr *value = p->from->value;
    bool transposes = runs_down(p) && longest_run(p->from, &p->down) >= SHORTEST_TRANSPOSED_RUN;
    if (value->kind == TWI_INSTR_LOAD && twi_is_word(p->from->dtype) && !transposes) {
        gather_words(job, p);
        return;
    }
    clear_last_vector(p, job->simd->matmul->lanes);
    if (value->kind != TWI_INSTR_LOAD || (value->arg_count && !lies_in_buffer(job, p))) {
        pack_program(job, p);
        return;
    }
    pack_runs(job, p);
    if (value->arg_count) {
        twi_gathering masks = gathering_of(job, p);
        job->simd->matmul->gather(&masks);
    }
}
