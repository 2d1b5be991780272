/* A whole shader: its family's template, and what that needs of the library. */
#include "wgsl/family.h"

#include <string.h>

/* ---- The holes that every template has. Each `copy` is 0 outside an unrolled loop. ---- */

static twi_writer *in_copy(void *user, twi_term copy) {
    twi_writer *w = user;
    w->copy = (int)copy.number;
    return w;
}

static twi_term params(void *user, const twi_term *args) {
    (void)args;
    twi_writer *w = user;
    twi_declare_params(w->spec, w->filler.out);
    return TWI_WRITTEN;
}

static twi_term buffers(void *user, const twi_term *args) {
    (void)args;
    twi_write_buffers(user);
    return TWI_WRITTEN;
}

/* positions(role, flat, in_quads, copy) */
static twi_term positions(void *user, const twi_term *args) {
    twi_write_positions(in_copy(user, args[3]), (twi_role)args[0].number, args[1].text,
                        args[2].number != 0);
    return TWI_WRITTEN;
}

/* lane_positions(copy) */
static twi_term lane_positions(void *user, const twi_term *args) {
    twi_write_lanes(in_copy(user, args[0]));
    return TWI_WRITTEN;
}

/* offset(access, first_dim, end_dim) */
static twi_term offset(void *user, const twi_term *args) {
    unsigned dims = (1u << args[2].number) - (1u << args[1].number);
    return twi_text_term(twi_offset(user, (int)args[0].number, dims));
}

/* first_dim(role), which for the role after the last is the number of dimensions. */
static twi_term first_dim(void *user, const twi_term *args) {
    return twi_number_term(twi_spec_first(((twi_writer *)user)->spec, (twi_role)args[0].number));
}

/* decoded(buffer, raw) */
static twi_term decoded(void *user, const twi_term *args) {
    twi_writer *w = user;
    return twi_text_term(twi_decoded(w, w->spec->buffer_dtype[args[0].number], args[1].text));
}

/* encoded(buffer, value) */
static twi_term encoded(void *user, const twi_term *args) {
    twi_writer *w = user;
    return twi_text_term(twi_encoded(w, w->spec->buffer_dtype[args[0].number], args[1].text));
}

/* result(copy) */
static twi_term result(void *user, const twi_term *args) {
    twi_write_result(in_copy(user, args[0]));
    return TWI_WRITTEN;
}

/* store(shift, first_lane_only, copy) */
static twi_term store(void *user, const twi_term *args) {
    twi_write_store(in_copy(user, args[2]), args[0].text, args[1].number != 0);
    return TWI_WRITTEN;
}

static void define_holes(twi_writer *w) {
    static const twi_hole fixed[] = {
        {"OUTER", {TWI_ROLE_OUTER}},      {"ROW", {TWI_ROLE_ROW}},
        {"COL", {TWI_ROLE_COL}},          {"INNER", {TWI_ROLE_INNER}},
        {"params", .call = params},       {"buffers", .call = buffers},
        {"positions", .call = positions}, {"lane_positions", .call = lane_positions},
        {"offset", .call = offset},       {"first_dim", .call = first_dim},
        {"decoded", .call = decoded},     {"result", .call = result},
        {"store", .call = store},         {"encoded", .call = encoded}};
    const twi_hole sizes[] = {{"threads", {w->spec->variant.threads}},
                              {"unroll", {w->spec->variant.unroll}},
                              {"has_f16", {w->spec->has_f16}},
                              {"converts_halves", {w->spec->converts_halves}},
                              {"subgroups", {w->spec->variant.subgroups}},
                              {"has_spare_subgroups", {w->spec->has_spare_subgroups}},
                              {"is_dawn", {w->spec->matrix_dialect == TNW_MATRIX_DIALECT_DAWN}},
                              {"unit_m", {w->spec->matrix_m}},
                              {"unit_n", {w->spec->matrix_n}},
                              {"unit_k", {w->spec->matrix_k}},
                              {"dims", {w->spec->dim_count}},
                              {"lane_dim", {w->spec->lane_dim}},
                              {"lane_first", {w->spec->lane_first}},
                              {"lane_gap", {w->spec->lane_gap}},
                              {"lane_extent", {.text = twi_lane_extent(w)}}};
    twi_define(&w->filler, fixed, TWI_COUNT(fixed));
    twi_define(&w->filler, sizes, TWI_COUNT(sizes));
}

/* ---- The shader ---- */

/* Users can ask for the text, so its lines are indented by their brackets. */
static void append_indented(twi_text *out, const char *line) {
    for (int depth = 0; *(line += strspn(line, " \r\n"));) {
        size_t length = strcspn(line, "\n");
        twi_text_printf(out, "%*s%.*s\n", 2 * (depth - (*line == '}' || *line == ')')), "",
                        (int)length, line);
        for (; length; length--, line++)
            depth += (*line == '{' || *line == '(') - (*line == '}' || *line == ')');
    }
}

tnw_status twi_generate(const twi_spec *spec, twi_text *out, twi_error *error) {
    twi_text filled = {0};
    twi_writer w = {{&filled, &w}, spec};
    define_holes(&w);
    twi_families[spec->family]->gpu->write(&w);
    tnw_status status = twi_filler_close(&w.filler, error);
    if (status == TNW_OK) {
        append_indented(out, filled.chars);
        twi_link_library(out);
    }
    twi_text_free(&filled);
    return out->failed ? twi_out_of_memory(error) : status;
}
