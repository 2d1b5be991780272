/* Writes a kernel's instructions as WGSL expressions. */
#include "wgsl/emit/writer.h"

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
    static const char *const names[] = {"F", "I", "U", "L"};
    return names[type_number(dtype)];
}

const char *twi_value_name(twi_writer *w, int instr) {
    return TWI_FORMAT(w, "v%d%s", instr, twi_suffix(w, w->spec->instrs[instr].dims));
}

const char *twi_op_text(twi_writer *w, twi_op op, tnw_dtype operands, const char *const args[3]) {
    int type = type_number(operands);
    const char *text = op_texts[op][type];
    if (!*text)
        return TWI_FORMAT(w, twi_ops[op].arity == 1 ? "%s_%c(%s)" : "%s_%c(%s, %s)",
                          twi_ops[op].name, "fiub"[type], args[0], args[1]);
    const char *filled = "";
    for (const char *mark; (mark = strchr(text, '$')) != NULL; text = mark + 2)
        filled = TWI_FORMAT(w, "%s%.*s%s", filled, (int)(mark - text), text, args[mark[1] - '0']);
    return TWI_FORMAT(w, "%s%s", filled, text);
}

static const char *cast_text(twi_writer *w, tnw_dtype from, tnw_dtype to, const char *value) {
    bool from_float = twi_is_float(from);
    switch (to) {
    case TNW_BOOL:
        return from_float ? TWI_FORMAT(w, "cast_f_to_bool(%s)", value)
                          : TWI_FORMAT(w, "L(%s)", value);
    case TNW_F16:
        return TWI_FORMAT(w, "%sround_f16(F(%s))", twi_f16_prefix(w), value);
    case TNW_BF16:
        return TWI_FORMAT(w, "round_bf16(F(%s))", value);
    case TNW_U8:
        return TWI_FORMAT(w, from_float ? "min(cast_f_to_U(%s), U(255u))" : "U(%s) & U(255u)",
                          value);
    default:
        return TWI_FORMAT(w, from_float && to != TNW_F32 ? "cast_f_to_%s(%s)" : "%s(%s)",
                          twi_vector_type(to), value);
    }
}

/* One address for the 4 lanes, or with `each` a vector of 4. */
static const char *address(twi_writer *w, int a, bool each) {
    const twi_access_spec *access = &w->spec->accesses[a];
    unsigned lane = 1u << w->spec->lane_dim;
    const char *sum =
        TWI_FORMAT(w, each ? "U(P.a%d%s)" : "P.a%d%s", a, twi_offset(w, a, each ? ~lane : ~0u));
    if (each && access->dims & lane)
        sum = TWI_FORMAT(w, access->unit_dims & lane ? "%s + lanes%s" : "%s + lanes%s * P.a%d_%d",
                         sum, twi_suffix(w, lane), a, w->spec->lane_dim);
    if (access->index != TWI_NO_INDEX)
        sum = TWI_FORMAT(w, "%s + min(U(%s), U(P.a%d_last))%s * P.a%d_index", sum,
                         twi_value_name(w, access->index), a, each ? "" : ".x", a);
    return sum;
}

const char *twi_address(twi_writer *w, int access) {
    return address(w, access,
                   w->spec->accesses[access].reach == TWI_REACH_EACH ||
                       w->spec->accesses[access].is_bound);
}

static const char *constant_text(twi_writer *w, int i) {
    tnw_dtype dtype = w->spec->instrs[i].dtype;
    return TWI_FORMAT(w, twi_is_float(dtype) ? "bitcast<%s>(U(P.k%d))" : "%s(U(P.k%d))",
                      twi_vector_type(dtype), i);
}

const char *twi_raw_load(twi_writer *w, int load, const char *(*at)(twi_writer *, int access),
                         bool packed) {
    const twi_instr *instr = &w->spec->instrs[load];
    twi_reach reach = w->spec->accesses[instr->access].reach;
    const char *reader = TWI_FORMAT(w, "%s%d%s", packed ? "words" : "read", instr->buffer,
                                    reach == TWI_REACH_VECTOR ? "x4" : "_each");
    const char *where = at(w, instr->access);
    if (!instr->arg_count)
        return reach == TWI_REACH_SHARED ? TWI_FORMAT(w, "U(read%d(%s))", instr->buffer, where)
                                         : TWI_FORMAT(w, "%s(%s)", reader, where);
    const char *inside = "";
    for (int a = 1; a < instr->arg_count; a++) {
        int bound = w->spec->instrs[instr->args[a]].access;
        inside = TWI_FORMAT(w, "%s%s(U(%s) < U(P.a%d_size))", inside, a > 1 ? " & " : "",
                            at(w, bound), bound);
    }
    return TWI_FORMAT(w, reach == TWI_REACH_VECTOR ? "%s_if(%s, %s, %s)" : "%s_if(U(%s), %s, %s)",
                      reader, where, inside,
                      twi_encoded(w, instr->dtype, constant_text(w, instr->args[0])));
}

static const char *value_text(twi_writer *w, int i) {
    const twi_spec *spec = w->spec;
    const twi_instr *instr = &spec->instrs[i];
    const char *args[4] = {"", "", "", ""};
    for (int a = 0; a < instr->arg_count; a++)
        args[a] = twi_value_name(w, instr->args[a]);
    tnw_dtype operands =
        instr->arg_count ? spec->instrs[instr->args[instr->arg_count - 1]].dtype : 0;
    switch (instr->kind) {
    case TWI_INSTR_LOAD:
        return twi_decoded(w, instr->dtype, twi_raw_load(w, i, twi_address, false));
    case TWI_INSTR_IOTA:
        return TWI_FORMAT(w, "I(%s)", address(w, instr->access, true));
    case TWI_INSTR_CONST:
        return constant_text(w, i);
    case TWI_INSTR_BITS:
        return TWI_FORMAT(w, "bitcast<%s>(%s)", twi_vector_type(instr->dtype), args[0]);
    case TWI_INSTR_RANDOM:
        return TWI_FORMAT(w, "threefry(%s, %s, %s, %s)[%d]", args[0], args[1], args[2], args[3],
                          instr->op);
    case TWI_INSTR_CAST:
        return cast_text(w, operands, instr->dtype, args[0]);
    default:
        return twi_op_text(w, instr->op, operands, args);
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
        /* A masked load's text holds its arguments. */
        for (int a = 0; a < instr->arg_count && instr->kind != TWI_INSTR_LOAD; a++)
            needed[instr->args[a]] = true;
        if (instr->access && spec->accesses[instr->access].index != TWI_NO_INDEX)
            needed[spec->accesses[instr->access].index] = true;
    }
    for (int i = 0; i <= last; i++)
        if (needed[i])
            twi_line(w, "let %s = %s;", twi_value_name(w, i), value_text(w, i));
}

void twi_write_result(twi_writer *w) {
    if (w->spec->accesses[0].index != TWI_NO_INDEX)
        twi_write_value(w, w->spec->accesses[0].index);
    for (int i = 0; i < w->spec->instr_count; i++)
        if (w->spec->instrs[i].kind == TWI_INSTR_STORE)
            twi_write_value(w, w->spec->instrs[i].args[0]);
    twi_write_value(w, w->spec->instr_count - 1);
}

static void write_store_of(twi_writer *w, int value, int buffer, const char *shift, bool one) {
    const twi_spec *spec = w->spec;
    const char *own = twi_writer_suffix(w, buffer);
    const char *raw = twi_encoded(w, spec->buffer_dtype[buffer], twi_value_name(w, value));
    if (spec->accesses[0].reach == TWI_REACH_VECTOR) {
        twi_line(w, "write4%s(%s%s, %s);", own, address(w, 0, false), shift, raw);
        return;
    }
    if (!buffer)
        twi_line(w, "let at = %s%s;", address(w, 0, true), shift);
    twi_line(w, "let raw%s = %s;", own, raw);
    /* Without a gap, the first lane is always in range. */
    int first_checked = one || spec->lane_gap == 1;
    if (first_checked)
        twi_line(w, "write%s(at.x, raw%s.x);", own, own);
    for (int lane = first_checked; lane < 4 && !one; lane++)
        twi_line(w, "if (c%d%s + %du < %s) { write%s(at[%d], raw%s[%d]); }", spec->lane_dim,
                 twi_suffix(w, 1u << spec->lane_dim), lane * spec->lane_gap, twi_lane_extent(w),
                 own, lane, own, lane);
}

void twi_write_store(twi_writer *w, const char *shift, bool one) {
    const twi_spec *spec = w->spec;
    write_store_of(w, spec->instr_count - 1, 0, shift, one);
    for (const twi_instr *at = spec->instrs; at < spec->instrs + spec->instr_count; at++)
        if (at->kind == TWI_INSTR_STORE)
            write_store_of(w, at->args[0], at->buffer, shift, one);
}
