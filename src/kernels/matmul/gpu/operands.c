/* A product's operands on a GPU: how their loads are read, and the holes of operands.wgsl. */
#include "kernels/matmul/gpu/gpu.h"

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

static bool takes_k_vectors(const twi_spec *spec, const twi_kernel *kernel, int side) {
    const twi_instr *load = twi_operand_load(kernel, side);
    if (spec->variant.scheme != TWI_MATMUL_TILES)
        return spec->variant.scheme == TWI_MATMUL_BLOCKS;
    return spec->own[TWI_ALONG_K + side] &&
           (spec->variant.transposes || twi_is_quantized(load->dtype)) &&
           reach_of(spec, kernel, load, kernel->space.count - 1) == TWI_REACH_VECTOR;
}

void twi_specify_operand(twi_spec *spec, const twi_kernel *kernel, int side) {
    spec->own[TWI_ALONG_K + side] = twi_runs_along_k(kernel, side);
    spec->own[TWI_K_VECTORS + side] = takes_k_vectors(spec, kernel, side);
    twi_role role = spec->own[TWI_K_VECTORS + side] ? TWI_ROLE_INNER : twi_line_role(side);
    int dim = twi_last_dim(&kernel->space, role);
    bool has_one_line = spec->variant.scheme == TWI_MATMUL_DIRECT && side == 0;
    bool used[TWI_MAX_INSTRS] = {false};
    twi_mark_used(kernel, twi_kernel_operand(kernel, side), used);
    for (const twi_instr *at = kernel->instrs; at < kernel->instrs + kernel->instr_count; at++)
        if (used[at - kernel->instrs] && twi_has_access(at))
            spec->accesses[at->access].reach =
                (uint8_t)(has_one_line ? TWI_REACH_SHARED : reach_of(spec, kernel, at, dim));
}

/* ---- Holes ---- */

static int operand_instr(const twi_spec *spec, twi_term side) {
    return spec->instrs[twi_spec_anchor(spec)].args[side.number];
}

static void mark_operand(const twi_spec *spec, twi_term side, bool used[TWI_MAX_INSTRS]) {
    twi_kernel program = {.instrs = (twi_instr *)spec->instrs};
    twi_mark_used(&program, operand_instr(spec, side), used);
}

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
    return twi_number_term(spec->instrs[operand_instr(spec, args[0])].access);
}

static twi_term buffer_of(void *user, const twi_term *args) {
    const twi_spec *spec = ((twi_writer *)user)->spec;
    return twi_number_term(spec->instrs[operand_instr(spec, args[0])].buffer);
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

/* raw_load(load) reads at the addresses at<access>. */
static twi_term raw_load(void *user, const twi_term *args) {
    return twi_text_term(twi_raw_load(user, (int)args[0].number, named_address));
}

/* The body of a function that makes an operand's value from the arguments raw<load>. */
static twi_term operand_program(void *user, const twi_term *args) {
    twi_writer *w = user;
    twi_term list = loads(w, args);
    for (int64_t n = 0; n < list.number; n++) {
        int i = list.items[n];
        twi_line(w, "let v%d = %s;", i,
                 twi_decoded(w, w->spec->instrs[i].dtype, TWI_FORMAT(w, "raw%d", i)));
        w->written[i] = 1;
    }
    twi_write_value(w, operand_instr(w->spec, args[0]));
    twi_line(w, "return T(v%d);", operand_instr(w->spec, args[0]));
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
                                     {"raw_load", .call = raw_load},
                                     {"operand_program", .call = operand_program}};
    twi_define(&w->filler, holes, TWI_COUNT(holes));
}
