/* The parts of a matmul that do not depend on its tiling: where operands lie, and the epilogue. */
#include "wgsl/writer.h"

const twi_instr *twi_operand(const twi_spec *spec, int side) {
    return &spec->instrs[spec->instrs[twi_spec_anchor(spec)].args[side]];
}

static unsigned role_dims(const twi_spec *spec, twi_role role) {
    return (1u << (twi_spec_last(spec, role) + 1)) - (1u << twi_spec_first(spec, role));
}

/* `name`(i) gives an operand's offset at number i of a role. Numbers past the end give the last
 * position (or vector), so that edge tiles need no branches. */
static void write_offset_function(twi_writer *w, int side, twi_role role, const char *name) {
    const twi_spec *spec = w->spec;
    int a = twi_operand(spec, side)->access;
    bool vectors = spec->accesses[a].reach == TWI_REACH_VECTOR &&
                   spec->accesses[a].along_k == (role == TWI_ROLE_INNER);
    twi_line(w, "fn %c_%s(i: u32) -> u32 {", "ab"[side], name);
    if (role == TWI_ROLE_COL) {
        int d = spec->lane_dim;
        twi_line(w, "let quad = min(i, P.cols - 1u) / 4u;");
        twi_write_positions(w, role, "quad", true);
        twi_line(w, "let within = min(i %% 4u, P.n%d - 1u - c%d);", d, d);
        twi_phrase within = twi_say(
            spec->accesses[a].unit_dims >> d & 1 ? " + within" : " + within * P.a%d_%d", a, d);
        twi_line(w, "return 0u%s%s;", twi_offset(w, a, role_dims(spec, role)).chars,
                 spec->accesses[a].dims >> d & 1 ? within.chars : "");
    } else {
        bool ragged = role == TWI_ROLE_ROW ||
                      (role == TWI_ROLE_INNER && spec->variant.scheme == TWI_SCHEME_TILES &&
                       !spec->whole_steps);
        if (ragged)
            twi_line(w, "let at = min(i, (P.%s - 1u)%s);", role == TWI_ROLE_ROW ? "rows" : "inner",
                     vectors ? " & ~3u" : "");
        twi_write_positions(w, role, ragged ? "at" : "i", false);
        twi_line(w, "return %s%s;", role == TWI_ROLE_OUTER ? TWI_SAY("P.a%d", a) : "0u",
                 twi_offset(w, a, role_dims(spec, role)).chars);
    }
    twi_line(w, "}");
}

void twi_write_product_parts(twi_writer *w) {
    for (int side = 0; side < 2; side++) {
        write_offset_function(w, side, TWI_ROLE_OUTER, "batch");
        write_offset_function(w, side, side ? TWI_ROLE_COL : TWI_ROLE_ROW, "line");
        write_offset_function(w, side, TWI_ROLE_INNER, "depth");
    }
    int anchor = twi_spec_anchor(w->spec);
    twi_line(w, "fn finish(piece: u32, batch: u32, row: u32, quad: u32, v%d: F) {", anchor);
    twi_line(w, "if (row >= P.rows || quad * 4u >= P.cols) { return; }");
    twi_write_positions(w, TWI_ROLE_OUTER, "batch", false);
    twi_write_positions(w, TWI_ROLE_ROW, "row", false);
    twi_write_positions(w, TWI_ROLE_COL, "quad", true);
    twi_write_lanes(w);
    w->written[anchor] = 1;
    twi_write_result(w);
    twi_write_store(w, " + piece * P.split_stride", false);
    twi_line(w, "}");
}
