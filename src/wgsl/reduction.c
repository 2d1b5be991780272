/* Reductions, and row-wise kernels of several reductions such as softmax.
 *
 * P.lanes threads share each result. Each folds its part of the inner range, and then they join
 * their parts as a tree in workgroup memory, after which all of them have the result. */
#include "wgsl/writer.h"

static bool by_rows(const twi_writer *w) { return w->spec->variant.scheme == TWI_SCHEME_ROWS; }

static twi_phrase identity(const twi_instr *reduce) {
    /* For f32, i32 and u32. Through P.zero, as a constant infinity is an error. */
    static const uint32_t lowest[] = {0xff800000u, 0x80000000u, 0};
    static const uint32_t highest[] = {0x7f800000u, 0x7fffffffu, 0xffffffffu};
    int type = reduce->dtype == TNW_F32 ? 0 : reduce->dtype == TNW_I32 ? 1 : 2;
    const char *vector = twi_vector_type(reduce->dtype);
    if (reduce->op == TWI_OP_ADD || reduce->op == TWI_OP_MUL)
        return twi_say("%s(%d)", vector, reduce->op == TWI_OP_MUL);
    return twi_say("bitcast<%s>(U(0x%xu | P.zero))", vector,
                   (unsigned)(reduce->op == TWI_OP_MAXIMUM ? lowest : highest)[type]);
}

static void write_fold(twi_writer *w, int stage, const char *value) {
    const twi_instr *reduce = &w->spec->instrs[stage];
    twi_phrase sum = twi_say("fold%d", stage);
    twi_line(
        w, "%s = %s;", sum.chars,
        twi_op_text(reduce->op, reduce->dtype, (const char *const[]){sum.chars, value, ""}).chars);
}

/* Declares the inner positions of each copy in the step that starts at `step`. */
static void write_step(twi_writer *w) {
    for (w->copy = 0; w->copy < w->spec->variant.unroll; w->copy++) {
        int u = w->copy;
        twi_line(w, "let inside_%d = step + %du * P.lanes < end;", u, u);
        twi_line(w, "let j_%d = min(step + %du * P.lanes, P.inner - 1u);", u, u);
        twi_write_positions(w, TWI_ROLE_INNER, TWI_SAY("j_%d", u), by_rows(w));
        if (by_rows(w))
            twi_write_lanes(w);
    }
}

/* Declares what stays the same along the inner range and is known before instruction `limit`. */
static void write_invariants(twi_writer *w, int limit) {
    for (int i = 0; i < limit; i++)
        if (!(w->spec->instrs[i].dims & w->copy_dims))
            twi_write_value(w, i);
}

static void begin_sweep(twi_writer *w) {
    if (w->spec->variant.resident)
        return;
    twi_line(w, "for (var step = begin; step < end; step += %du * P.lanes) {",
             w->spec->variant.unroll);
    write_step(w);
}

static void end_sweep(twi_writer *w) {
    if (w->spec->variant.resident)
        return;
    twi_line(w, "}");
    for (int i = 0; i < w->spec->instr_count; i++)
        if (w->spec->instrs[i].dims & w->copy_dims)
            w->written[i] = 0;
}

static void write_join(twi_writer *w, int stage) {
    const char *type = twi_vector_type(w->spec->instrs[stage].dtype);
    const char *part = by_rows(w) ? ".x" : "";
    if (by_rows(w)) {
        write_fold(w, stage, TWI_SAY("fold%d.zwxy", stage));
        write_fold(w, stage, TWI_SAY("fold%d.yxwz", stage));
    }
    if (stage != twi_spec_anchor(w->spec))
        twi_line(w, "workgroupBarrier();");
    twi_line(w, "parts[thread] = bitcast<U>(fold%d)%s;", stage, part);
    twi_line(w, "for (var gap = P.lanes / 2u; gap > 0u; gap /= 2u) {");
    twi_line(w, "workgroupBarrier();");
    twi_line(w, "if (lane < gap) {");
    write_fold(w, stage, TWI_SAY("bitcast<%s>(U(parts[thread + gap * pitch]))", type));
    twi_line(w, "parts[thread] = bitcast<U>(fold%d)%s;", stage, part);
    twi_line(w, "}");
    twi_line(w, "}");
    twi_line(w, "workgroupBarrier();");
    twi_line(w, "let v%d = bitcast<%s>(U(parts[thread - lane * pitch]));", stage, type);
    w->written[stage] = 1;
}

static void write_stage(twi_writer *w, int stage) {
    const twi_spec *spec = w->spec;
    const twi_instr *reduce = &spec->instrs[stage];
    write_invariants(w, stage);
    twi_line(w, "let none%d = %s;", stage, identity(reduce).chars);
    twi_line(w, "var fold%d = none%d;", stage, stage);
    begin_sweep(w);
    for (w->copy = 0; w->copy < spec->variant.unroll; w->copy++)
        twi_write_value(w, reduce->args[0]);
    for (w->copy = 0; w->copy < spec->variant.unroll; w->copy++) {
        twi_phrase counts = twi_say("inside_%d", w->copy);
        if (by_rows(w))
            counts = twi_say("B(%s) & (c%d_%d + LANES < U(P.n%d))", counts.chars, spec->lane_dim,
                             w->copy, spec->lane_dim);
        write_fold(w, stage,
                   TWI_SAY("select(none%d, %s, %s)", stage,
                           twi_value_name(w, reduce->args[0]).chars, counts.chars));
    }
    end_sweep(w);
    write_join(w, stage);
}

static void write_output(twi_writer *w) {
    write_invariants(w, w->spec->instr_count);
    const twi_access_spec *store = &w->spec->accesses[0];
    unsigned indexed = store->index == TWI_NO_INDEX ? 0 : w->spec->instrs[store->index].dims;
    if (!((store->dims | indexed) & w->copy_dims)) {
        twi_line(w, "if (live && lane == 0u) {");
        twi_write_store(w, " + piece * P.split_stride", by_rows(w));
        twi_line(w, "}");
        return;
    }
    begin_sweep(w);
    for (w->copy = 0; w->copy < w->spec->variant.unroll; w->copy++) {
        twi_write_result(w);
        twi_line(w, "if (live && inside_%d) {", w->copy);
        twi_write_store(w, "", false);
        twi_line(w, "}");
    }
    end_sweep(w);
}

void twi_write_reduction(twi_writer *w) {
    const twi_spec *spec = w->spec;
    int threads = spec->variant.threads;
    twi_line(w, "var<workgroup> parts: array<%s, %d>;", by_rows(w) ? "u32" : "U", threads);
    twi_write_entry(w);
    twi_line(w, "let shift = firstTrailingBit(P.lanes);");
    twi_line(w, "let seats = %du >> shift;", threads);
    /* Neighbouring threads read neighbouring memory. */
    if (by_rows(w))
        twi_line(w,
                 "let lane = thread & (P.lanes - 1u); let seat = thread >> shift; let pitch = 1u;");
    else
        twi_line(w,
                 "let lane = thread / seats; let seat = thread & (seats - 1u); let pitch = seats;");
    twi_line(w, "let piece = group / P.groups_per_piece;");
    twi_line(w, "let wanted = (group - piece * P.groups_per_piece) * seats + seat;");
    twi_line(w, "let live = wanted < P.results;");
    twi_line(w, "let result = min(wanted, P.results - 1u);");
    twi_line(w, "let begin = piece * P.span + lane;");
    twi_line(w, "let end = min((piece + 1u) * P.span, P.inner);");
    twi_write_positions(w, TWI_ROLE_OUTER, "result", !by_rows(w));
    if (!by_rows(w))
        twi_write_lanes(w);
    w->copy_dims = ~0u << twi_spec_first(spec, TWI_ROLE_INNER);
    if (spec->variant.resident) {
        twi_line(w, "let step = begin;");
        write_step(w);
    }
    for (int i = 0; i < spec->instr_count; i++)
        if (spec->instrs[i].kind == TWI_INSTR_REDUCE)
            write_stage(w, i);
    write_output(w);
    twi_line(w, "}");
}
