/* A product's operands on a GPU: how their loads are read, and the holes of operands.wgsl. */
#include "kernels/matmul/gpu/gpu.h"

#include "graph/blocks.h"

#include <string.h>

/* A vector must not wrap from one row of its role into the next. Columns are padded for that,
 * unless they are merged or spread. */
static bool has_whole_quads(const twi_spec *spec, const twi_space *space, int dim) {
    if (space->role[dim] == TWI_ROLE_COL)
        return spec->lane_first == dim && spec->lane_gap == 1;
    return space->extent[dim] % 4 == 0 || twi_role_mask(space, space->role[dim]) == 1u << dim;
}

static twi_reach reach_of(const twi_spec *spec, const twi_kernel *kernel, const twi_instr *instr,
                          int dim) {
    const twi_space *space = &kernel->space;
    if (!(instr->dims & twi_role_mask(space, space->role[dim])))
        return TWI_REACH_SHARED;
    return has_whole_quads(spec, space, dim) ? twi_reach_along(kernel, instr, dim) : TWI_REACH_EACH;
}

const twi_instr *twi_lone_load(const twi_instr *instrs, int operand) {
    const twi_instr *instr = &instrs[operand];
    if (instr->kind == TWI_INSTR_CAST && instr->dtype == TNW_F32 &&
        twi_is_float(instrs[instr->args[0]].dtype))
        instr = &instrs[instr->args[0]];
    return instr->kind == TWI_INSTR_LOAD ? instr : NULL;
}

/* Whether each line is one stretch of memory, in whole and aligned units of elements. A
 * convolution's weights are, though their last inner dimension is shorter than a vector. */
static bool has_dense_lines(const twi_kernel *kernel, int side, int64_t unit) {
    const twi_instr *load = twi_lone_load(kernel->instrs, twi_kernel_operand(kernel, side));
    if (!load || !twi_is_plain_load(load))
        return false;
    const twi_access *access = &kernel->accesses[load->access];
    bool dense = access->offset % unit == 0 && access->index == TWI_NO_INDEX;
    int64_t length = 1;
    for (int d = kernel->space.count; d-- > 0;) {
        bool is_inner = kernel->space.role[d] == TWI_ROLE_INNER;
        dense &= is_inner ? access->stride[d] == length : access->stride[d] % unit == 0;
        length *= is_inner ? kernel->space.extent[d] : 1;
    }
    return dense && length % unit == 0;
}

bool twi_is_aligned(const twi_kernel *kernel, int side) {
    const twi_access *access = &kernel->accesses[twi_operand_load(kernel, side)->access];
    bool aligned = access->offset % 4 == 0;
    for (int d = 0; d < kernel->space.count; d++)
        aligned &= access->stride[d] == 1 || access->stride[d] % 4 == 0;
    return aligned;
}

bool twi_is_in_vectors(const twi_kernel *kernel, int side) {
    return twi_is_aligned(kernel, side) || has_dense_lines(kernel, side, 4);
}

bool twi_is_in_runs(const twi_kernel *kernel, int side) {
    return twi_is_quantized(kernel->instrs[twi_kernel_operand(kernel, side)].dtype) &&
           has_dense_lines(kernel, side, 32);
}

/* Whether that operand is all that reads the load's buffer. */
static bool has_own_buffer(const twi_kernel *kernel, const twi_instr *load, int side) {
    bool used[TWI_MAX_INSTRS] = {false};
    twi_mark_used(kernel, twi_kernel_operand(kernel, !side), used);
    for (const twi_instr *at = kernel->instrs; at < kernel->instrs + kernel->instr_count; at++)
        if (at->kind == TWI_INSTR_LOAD && at != load && at->buffer == load->buffer)
            return false;
    return load->buffer && !used[load - kernel->instrs];
}

bool twi_is_in_octets(const twi_kernel *kernel, int side, int64_t tile_k) {
    const twi_space *space = &kernel->space;
    const twi_instr *load = twi_lone_load(kernel->instrs, twi_kernel_operand(kernel, side));
    if (!load || load->dtype != TNW_F16 || !twi_is_plain_load(load) ||
        twi_role_size(space, TWI_ROLE_INNER) % tile_k || !has_own_buffer(kernel, load, side))
        return false;
    if (has_dense_lines(kernel, side, 4))
        return has_dense_lines(kernel, side, 8);
    const twi_access *access = &kernel->accesses[load->access];
    int across = twi_last_dim(space, twi_line_role(side));
    bool whole = access->offset % 8 == 0 && access->index == TWI_NO_INDEX && across >= 0 &&
                 space->extent[across] % 8 == 0 && access->stride[space->count - 1] > 0 &&
                 twi_role_mask(space, TWI_ROLE_INNER) == 1u << (space->count - 1);
    for (int d = 0; d < space->count; d++)
        whole &= d == across ? access->stride[d] == 1 : access->stride[d] % 8 == 0;
    return whole;
}

bool twi_unit_slab_is_by_lines(const twi_kernel *kernel, int side) {
    const twi_spec any_columns = {0};
    return has_dense_lines(kernel, side, 4) ||
           (twi_runs_along_k(kernel, side) &&
            reach_of(&any_columns, kernel, twi_operand_load(kernel, side),
                     kernel->space.count - 1) == TWI_REACH_VECTOR);
}

static bool takes_k_vectors(const twi_spec *spec, const twi_kernel *kernel, int side) {
    const twi_instr *load = twi_operand_load(kernel, side);
    if (spec->variant.scheme == TWI_MATMUL_UNITS)
        return twi_unit_slab_is_by_lines(kernel, side);
    if (spec->variant.scheme == TWI_MATMUL_STREAM)
        return side == 0 || spec->own[TWI_ALONG_K + side];
    if (spec->variant.scheme != TWI_MATMUL_TILES)
        return spec->variant.scheme == TWI_MATMUL_BLOCKS;
    return spec->own[TWI_ALONG_K + side] &&
           (spec->variant.transposes || twi_is_quantized(load->dtype)) &&
           reach_of(spec, kernel, load, kernel->space.count - 1) == TWI_REACH_VECTOR;
}

int twi_vector_sum(const twi_spec *spec) {
    return twi_find_instr(spec->instrs, spec->instr_count, TWI_INSTR_REDUCE);
}

static int operand_instr(const twi_spec *spec, twi_term side) {
    return spec->instrs[twi_spec_anchor(spec)].args[side.number];
}

/* The terms of a sum along the first operand are read with it. */
static void mark_operand(const twi_spec *spec, twi_term side, bool used[TWI_MAX_INSTRS]) {
    twi_kernel program = {.instrs = (twi_instr *)spec->instrs};
    twi_mark_used(&program, operand_instr(spec, side), used);
    if (side.number == 0 && twi_vector_sum(spec) >= 0)
        twi_mark_used(&program, spec->instrs[twi_vector_sum(spec)].args[0], used);
}

/* A tile's halves that are fetched one by one stay in their words too, for the same reason as in
 * twi_stays_packed. */
static bool stays_in_words(const twi_spec *spec, const twi_instr *load) {
    return twi_is_tiled(&spec->variant) && load->kind == TWI_INSTR_LOAD &&
           twi_is_half(load->dtype) && spec->accesses[load->access].reach == TWI_REACH_EACH;
}

void twi_specify_operand(twi_spec *spec, const twi_kernel *kernel, int side) {
    spec->own[TWI_ALONG_K + side] = twi_runs_along_k(kernel, side);
    spec->own[TWI_K_VECTORS + side] = takes_k_vectors(spec, kernel, side);
    twi_role role = spec->own[TWI_K_VECTORS + side] ? TWI_ROLE_INNER : twi_line_role(side);
    int dim = twi_last_dim(&kernel->space, role);
    bool has_one_line = spec->variant.scheme == TWI_MATMUL_DIRECT && side == 0;
    if (spec->variant.scheme == TWI_MATMUL_UNITS &&
        twi_is_in_octets(kernel, side, spec->variant.tile_k))
        spec->buffer_reads[twi_operand_load(kernel, side)->buffer] = TWI_READ_AS_STORED;
    if (spec->variant.scheme == TWI_MATMUL_UNITS && has_dense_lines(kernel, side, 4)) {
        spec->own[TWI_ALONG_K + side] = true;
        spec->own[TWI_WHOLE_LINES + side] =
            twi_is_in_runs(kernel, side) ? TWI_LINES_IN_RUNS : TWI_LINES_DENSE;
        spec->accesses[twi_operand_load(kernel, side)->access].reach = TWI_REACH_VECTOR;
        return;
    }
    bool used[TWI_MAX_INSTRS] = {false};
    mark_operand(spec, twi_number_term(side), used);
    for (const twi_instr *at = kernel->instrs; at < kernel->instrs + kernel->instr_count; at++) {
        if (!used[at - kernel->instrs] || !twi_has_access(at))
            continue;
        spec->accesses[at->access].reach =
            (uint8_t)(has_one_line ? TWI_REACH_SHARED : reach_of(spec, kernel, at, dim));
        if (stays_in_words(spec, at))
            spec->buffer_reads[at->buffer] |= TWI_READ_WORDS;
    }
}

/* ---- Holes ---- */

/* loads(side) lists instructions. */
static twi_term loads(void *user, const twi_term *args) {
    twi_writer *w = user;
    bool used[TWI_MAX_INSTRS] = {false};
    mark_operand(w->spec, args[0], used);
    for (int i = 0; i < w->spec->instr_count; i++)
        used[i] &= w->spec->instrs[i].kind == TWI_INSTR_LOAD;
    return twi_list_where(&w->filler, used, w->spec->instr_count);
}

/* accesses(side) lists those of the loads and of their bounds. */
static twi_term accesses(void *user, const twi_term *args) {
    twi_writer *w = user;
    bool used[TWI_MAX_INSTRS] = {false}, listed[TWI_MAX_ACCESSES] = {false};
    mark_operand(w->spec, args[0], used);
    for (int i = 0; i < w->spec->instr_count; i++)
        if (used[i] && twi_has_access(&w->spec->instrs[i]))
            listed[w->spec->instrs[i].access] = true;
    return twi_list_where(&w->filler, listed, w->spec->access_count);
}

/* Of an operand that is one load: access_of(side) and buffer_of(side). */
static twi_term access_of(void *user, const twi_term *args) {
    const twi_spec *spec = ((twi_writer *)user)->spec;
    return twi_number_term(twi_lone_load(spec->instrs, operand_instr(spec, args[0]))->access);
}

static twi_term buffer_of(void *user, const twi_term *args) {
    const twi_spec *spec = ((twi_writer *)user)->spec;
    return twi_number_term(twi_lone_load(spec->instrs, operand_instr(spec, args[0]))->buffer);
}

static twi_term reach(void *user, const twi_term *args) {
    return twi_number_term(((twi_writer *)user)->spec->accesses[args[0].number].reach);
}

static twi_term along_k(void *user, const twi_term *args) {
    return twi_number_term(((twi_writer *)user)->spec->own[TWI_ALONG_K + args[0].number]);
}

static twi_term k_vectors(void *user, const twi_term *args) {
    return twi_number_term(((twi_writer *)user)->spec->own[TWI_K_VECTORS + args[0].number]);
}

static const char *named_address(twi_writer *w, int access) {
    return TWI_FORMAT(w, "at%d", access);
}

static twi_term whole_lines(void *user, const twi_term *args) {
    return twi_number_term(((twi_writer *)user)->spec->own[TWI_WHOLE_LINES + args[0].number]);
}

static twi_term in_runs(void *user, const twi_term *args) {
    return twi_number_term(whole_lines(user, args).number == TWI_LINES_IN_RUNS);
}

static twi_term in_octets(void *user, const twi_term *args) {
    const twi_spec *spec = ((twi_writer *)user)->spec;
    const twi_instr *load = twi_lone_load(spec->instrs, operand_instr(spec, args[0]));
    return twi_number_term(load && spec->buffer_reads[load->buffer] & TWI_READ_AS_STORED);
}

/* Of an operand in runs: whether a weight is its code times an f16. */
static twi_term has_half_scales(void *user, const twi_term *args) {
    const twi_spec *spec = ((twi_writer *)user)->spec;
    tnw_dtype dtype = spec->instrs[operand_instr(spec, args[0])].dtype;
    return twi_number_term(twi_block_format_of(dtype)->scaling == TWI_SCALING_F16);
}

bool twi_stays_packed(const twi_spec *spec, int load) {
    const twi_instr *instr = &spec->instrs[load];
    return twi_takes_steps(&spec->variant) && twi_is_half(instr->dtype) &&
           spec->accesses[instr->access].reach == TWI_REACH_VECTOR;
}

void twi_declare_fetched(twi_writer *w, int load, const char *raw) {
    if (twi_stays_packed(w->spec, load))
        raw = TWI_FORMAT(w, "unpack_halves(%s.xy)", raw);
    twi_line(w, "let v%d = %s;", load, twi_decoded(w, w->spec->instrs[load].dtype, raw));
    w->written[load] = 1;
}

/* in_words(load) */
static twi_term in_words(void *user, const twi_term *args) {
    const twi_spec *spec = ((twi_writer *)user)->spec;
    return twi_number_term(stays_in_words(spec, &spec->instrs[args[0].number]));
}

/* load_access(load) */
static twi_term load_access(void *user, const twi_term *args) {
    return twi_number_term(((twi_writer *)user)->spec->instrs[args[0].number].access);
}

/* raw_load(load) reads at the addresses at<access>. */
static twi_term raw_load(void *user, const twi_term *args) {
    twi_writer *w = user;
    int load = (int)args[0].number;
    bool packed = twi_stays_packed(w->spec, load) || in_words(w, args).number;
    return twi_text_term(twi_raw_load(w, load, named_address, packed));
}

/* The body of a function that makes an operand's value from the arguments raw<load>. */
static twi_term operand_program(void *user, const twi_term *args) {
    twi_writer *w = user;
    const twi_spec *spec = w->spec;
    int operand = operand_instr(spec, args[0]);
    const twi_instr *lone = twi_lone_load(spec->instrs, operand);
    if (spec->variant.subgroups && lone && lone->dtype == TNW_F16) {
        int i = (int)(lone - spec->instrs);
        twi_line(w,
                 twi_stays_packed(spec, i) ? "return bitcast<H>(raw%d.xy);"
                                           : "return bitcast<H>(pack_halves(raw%d));",
                 i);
        return TWI_WRITTEN;
    }
    twi_term list = loads(w, args);
    for (int64_t n = 0; n < list.number; n++)
        twi_declare_fetched(w, list.items[n], TWI_FORMAT(w, "raw%d", list.items[n]));
    twi_write_value(w, operand);
    int sum = args[0].number ? -1 : twi_vector_sum(spec);
    if (sum >= 0) {
        twi_write_value(w, spec->instrs[sum].args[0]);
        twi_line(w, "v%d += v%d;", sum, spec->instrs[sum].args[0]);
    }
    twi_line(w, spec->variant.subgroups ? "return to_halves(F(v%d));" : "return T(v%d);", operand);
    memset(w->written, 0, sizeof w->written);
    return TWI_WRITTEN;
}

void twi_define_operand_holes(twi_writer *w) {
    static const twi_hole holes[] = {{"VECTOR", {TWI_REACH_VECTOR}},
                                     {"EACH", {TWI_REACH_EACH}},
                                     {"loads", .call = loads},
                                     {"accesses", .call = accesses},
                                     {"access_of", .call = access_of},
                                     {"buffer_of", .call = buffer_of},
                                     {"reach", .call = reach},
                                     {"along_k", .call = along_k},
                                     {"k_vectors", .call = k_vectors},
                                     {"whole_lines", .call = whole_lines},
                                     {"in_runs", .call = in_runs},
                                     {"has_half_scales", .call = has_half_scales},
                                     {"in_octets", .call = in_octets},
                                     {"in_words", .call = in_words},
                                     {"load_access", .call = load_access},
                                     {"raw_load", .call = raw_load},
                                     {"operand_program", .call = operand_program}};
    twi_define(&w->filler, holes, TWI_COUNT(holes));
}
