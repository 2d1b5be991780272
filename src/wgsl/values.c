/* Writes a kernel's instructions as WGSL expressions. */
#include "wgsl/writer.h"

#include <string.h>

#define CALL ""
static const char *const op_texts[TWI_OP_COUNT][4] = {
#define OP(id, name, arity, rule, for_f32, for_i32, for_u32, for_bool)                             \
    {for_f32, for_i32, for_u32, for_bool},
#include "graph/op_table.h"
#undef OP
};

static int type_number(tnw_dtype dtype) {
    tnw_dtype held = twi_computed(dtype);
    return held == TNW_F32 ? 0 : held == TNW_I32 ? 1 : held == TNW_U32 ? 2 : 3;
}

const char *twi_vector_type(tnw_dtype dtype) {
    static const char *const names[] = {"F", "I", "U", "B"};
    return names[type_number(dtype)];
}

twi_phrase twi_value_name(const twi_writer *w, int instr) {
    return twi_say("v%d%s", instr, twi_suffix(w, w->spec->instrs[instr].dims).chars);
}

twi_phrase twi_op_text(twi_op op, tnw_dtype operands, const char *const args[3]) {
    int type = type_number(operands);
    const char *text = op_texts[op][type];
    if (!*text)
        return twi_say(twi_ops[op].arity == 1 ? "%s_%c(%s)" : "%s_%c(%s, %s)", twi_ops[op].name,
                       "fiub"[type], args[0], args[1]);
    twi_phrase filled = {""};
    for (const char *mark; (mark = strchr(text, '$')) != NULL; text = mark + 2)
        filled = twi_say("%s%.*s%s", filled.chars, (int)(mark - text), text, args[mark[1] - '0']);
    return twi_say("%s%s", filled.chars, text);
}

static twi_phrase cast_text(tnw_dtype from, tnw_dtype to, const char *value) {
    bool from_float = twi_is_float(from);
    switch (to) {
    case TNW_BOOL:
        return from_float ? twi_say("cast_f_to_bool(%s)", value) : twi_say("B(%s)", value);
    case TNW_F16:
        return twi_say("round_f16(F(%s))", value);
    case TNW_BF16:
        return twi_say("round_bf16(F(%s))", value);
    case TNW_U8:
        return twi_say(from_float ? "min(cast_f_to_U(%s), U(255u))" : "U(%s) & U(255u)", value);
    default:
        return twi_say(from_float && to != TNW_F32 ? "cast_f_to_%s(%s)" : "%s(%s)",
                       twi_vector_type(to), value);
    }
}

/* One address for the 4 lanes, or with `each` a vector of 4. */
static twi_phrase address(const twi_writer *w, int a, bool each) {
    const twi_access_spec *access = &w->spec->accesses[a];
    unsigned lane = 1u << w->spec->lane_dim;
    twi_phrase sum =
        twi_say(each ? "U(P.a%d%s)" : "P.a%d%s", a, twi_offset(w, a, each ? ~lane : ~0u).chars);
    if (each && access->dims & lane)
        sum = twi_say(access->unit_dims & lane ? "%s + lanes%s" : "%s + lanes%s * P.a%d_%d",
                      sum.chars, twi_suffix(w, lane).chars, a, w->spec->lane_dim);
    if (access->index != TWI_NO_INDEX)
        sum = twi_say("%s + min(U(%s), U(P.a%d_last))%s * P.a%d_index", sum.chars,
                      twi_value_name(w, access->index).chars, a, each ? "" : ".x", a);
    return sum;
}

static twi_phrase value_text(const twi_writer *w, int i) {
    const twi_spec *spec = w->spec;
    const twi_instr *instr = &spec->instrs[i];
    twi_reach reach = spec->accesses[instr->access].reach;
    twi_phrase args[4] = {{""}, {""}, {""}, {""}};
    for (int a = 0; a < instr->arg_count; a++)
        args[a] = twi_value_name(w, instr->args[a]);
    tnw_dtype operands =
        instr->arg_count ? spec->instrs[instr->args[instr->arg_count - 1]].dtype : 0;
    switch (instr->kind) {
    case TWI_INSTR_LOAD:
        return twi_load_text(spec, instr->buffer, reach,
                             address(w, instr->access, reach == TWI_REACH_EACH).chars);
    case TWI_INSTR_IOTA:
        return twi_say("I(%s)", address(w, instr->access, true).chars);
    case TWI_INSTR_CONST:
        return twi_say(twi_is_float(instr->dtype) ? "bitcast<%s>(U(P.k%d))" : "%s(U(P.k%d))",
                       twi_vector_type(instr->dtype), i);
    case TWI_INSTR_BITS:
        return twi_say("bitcast<%s>(%s)", twi_vector_type(instr->dtype), args[0].chars);
    case TWI_INSTR_RANDOM:
        return twi_say("threefry(%s, %s, %s, %s)[%d]", args[0].chars, args[1].chars, args[2].chars,
                       args[3].chars, instr->op);
    case TWI_INSTR_CAST:
        return cast_text(operands, instr->dtype, args[0].chars);
    default:
        return twi_op_text(instr->op, operands,
                           (const char *const[]){args[0].chars, args[1].chars, args[2].chars});
    }
}

void twi_write_value(twi_writer *w, int last) {
    const twi_spec *spec = w->spec;
    bool needed[TWI_MAX_INSTRS] = {false};
    needed[last] = true;
    for (int i = last; i >= 0; i--) {
        const twi_instr *instr = &spec->instrs[i];
        uint16_t copy = (uint16_t)(instr->dims & w->copy_dims ? 1u << w->copy : 1u);
        needed[i] &= !(w->written[i] & copy);
        if (!needed[i])
            continue;
        w->written[i] |= copy;
        for (int a = 0; a < instr->arg_count; a++)
            needed[instr->args[a]] = true;
        if (instr->access && spec->accesses[instr->access].index != TWI_NO_INDEX)
            needed[spec->accesses[instr->access].index] = true;
    }
    for (int i = 0; i <= last; i++)
        if (needed[i])
            twi_line(w, "let %s = %s;", twi_value_name(w, i).chars, value_text(w, i).chars);
}

void twi_write_result(twi_writer *w) {
    if (w->spec->accesses[0].index != TWI_NO_INDEX)
        twi_write_value(w, w->spec->accesses[0].index);
    twi_write_value(w, w->spec->instr_count - 1);
}

void twi_write_store(twi_writer *w, const char *shift, bool one) {
    const twi_spec *spec = w->spec;
    twi_phrase raw =
        twi_raw_text(spec->buffer_dtype[0], twi_value_name(w, spec->instr_count - 1).chars);
    if (spec->accesses[0].reach == TWI_REACH_VECTOR) {
        twi_line(w, "write4(%s%s, %s);", address(w, 0, false).chars, shift, raw.chars);
        return;
    }
    twi_line(w, "let at = %s%s;", address(w, 0, true).chars, shift);
    twi_line(w, "let raw = %s;", raw.chars);
    twi_line(w, "write(at.x, raw.x);");
    for (int lane = 1; lane < 4 && !one; lane++)
        twi_line(w, "if (c%d%s + %du < P.n%d) { write(at.%c, raw.%c); }", spec->lane_dim,
                 twi_suffix(w, 1u << spec->lane_dim).chars, lane, spec->lane_dim, "xyzw"[lane],
                 "xyzw"[lane]);
}
