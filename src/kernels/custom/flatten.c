/* Lays a user's workgroup out along x. Devices limit y and z each in their own way, and wgpu gives
 * the ids of subgroups only to a line. The entry point becomes a plain function, and a new one
 * calls it with the ids that it would have had. */
#include "base/memory.h"
#include "kernels/custom/fields.h"
#include "kernels/custom/shader.h"

/* What every device allows, at WebGPU's compatibility level too. */
enum { SURE_Y = 128, SURE_Z = 64 };

typedef struct flattener {
    twi_text parameters, arguments;
    bool has_subgroup_ids;
} flattener;

static bool sees_any(const twi_scanner *s, const char *const *names) {
    while (*names && !twi_sees(s, *names))
        names++;
    return *names != NULL;
}

/* False for a built-in value that may depend on the shape in some other way. */
static bool pass_builtin(flattener *f, const twi_scanner *builtin) {
    static const char *const made[] = {"local_invocation_index", "local_invocation_id",
                                       "global_invocation_id", "workgroup_id", NULL};
    static const char *const ids[] = {"subgroup_invocation_id", "subgroup_id", NULL};
    static const char *const counts[] = {"subgroup_size", "num_subgroups", "num_workgroups", NULL};
    if (!sees_any(builtin, made) && !sees_any(builtin, ids) && !sees_any(builtin, counts))
        return false;
    twi_text_printf(&f->arguments, "tnw_%.*s, ", TWI_TOKEN(*builtin));
    if (!sees_any(builtin, made))
        twi_text_printf(&f->parameters, ", @builtin(%.*s) tnw_%.*s: %s", TWI_TOKEN(*builtin),
                        TWI_TOKEN(*builtin), twi_sees(builtin, "num_workgroups") ? "vec3u" : "u32");
    f->has_subgroup_ids |= sees_any(builtin, ids);
    return true;
}

static bool pass_parameter(flattener *f, twi_field parameter) {
    twi_scanner members;
    if (parameter.builtin.length)
        return pass_builtin(f, &parameter.builtin);
    if (!twi_resolve_aliases(&parameter.type) || !twi_find_members(&parameter.type, &members))
        return false;
    twi_text_printf(&f->arguments, "%.*s(", TWI_TOKEN(parameter.type));
    for (twi_field member; twi_next_field(&members, &member);)
        if (!pass_builtin(f, &member.builtin))
            return false;
    twi_text_add(&f->arguments, "), ");
    return true;
}

/* Moves to the start of the function's attributes. */
static bool find_function(const char *name, twi_scanner *start) {
    for (twi_scanner s = *start; s.length;) {
        if (twi_take(&s, "fn") && twi_sees(&s, name))
            return true;
        bool ends_declaration = twi_sees(&s, ";") || twi_sees(&s, "}");
        twi_advance(&s);
        if (ends_declaration)
            *start = s;
    }
    return false;
}

/* Blanks the attributes, from `s` up to the body, that only an entry point may have. */
static void demote(twi_scanner s, twi_text *out) {
    static const char *const names[] = {"compute", "workgroup_size", "builtin", NULL};
    while (s.length && !twi_sees(&s, "{")) {
        size_t start = (size_t)(s.at - s.source);
        bool is_attribute = twi_sees(&s, "@");
        twi_advance(&s);
        if (!is_attribute || !sees_any(&s, names))
            continue;
        twi_advance(&s);
        if (twi_take(&s, "(")) {
            twi_skip_to(&s, ")");
            twi_advance(&s);
        }
        twi_blank(out, start, (size_t)(s.at - s.source));
    }
}

static void write_sizes(twi_scanner sizes, const char *between, twi_text *out) {
    for (int axis = 0; axis < 3; axis++) {
        twi_scanner size = sizes;
        twi_skip_to(&sizes, ",)");
        twi_text_printf(out, "%su32(%.*s%s)", axis ? between : "", TWI_SPAN(size, sizes),
                        size.at == sizes.at ? "1" : "");
        twi_take(&sizes, ",");
    }
}

static void write_entry(const flattener *f, const char *entry, twi_scanner sizes, twi_text *out) {
    twi_text_add(out, "@compute @workgroup_size(");
    write_sizes(sizes, " * ", out);
    twi_text_printf(out,
                    ")\nfn " TWI_FLAT_ENTRY "(@builtin(workgroup_id) tnw_workgroup_id: vec3u,\n"
                    "@builtin(local_invocation_index) tnw_local_invocation_index: u32%s) {\n"
                    "let tnw_size = vec3u(",
                    f->parameters.chars ? f->parameters.chars : "");
    write_sizes(sizes, ", ", out);
    twi_text_printf(
        out,
        ");\nlet tnw_local_invocation_id = tnw_local_invocation_index /\n"
        "    vec3u(1u, tnw_size.x, tnw_size.x * tnw_size.y) %% tnw_size;\n"
        "let tnw_global_invocation_id = tnw_workgroup_id * tnw_size + tnw_local_invocation_id;\n"
        "%s(%s);\n}\n",
        entry, f->arguments.chars ? f->arguments.chars : "");
}

static bool needs_a_line(const flattener *f, const char *source, const char *entry) {
    double size[3];
    twi_workgroup_size(source, entry, size);
    if (TWI_NATIVE && f->has_subgroup_ids)
        return size[1] * size[2] != 1;
    return !(size[1] <= SURE_Y && size[2] <= SURE_Z);
}

void twi_write_flat_shader(const char *source, const char *entry, twi_text *out) {
    twi_scanner start = twi_scan(source, NULL), sizes = start;
    if (!find_function(entry, &start) || !twi_find_workgroup_size(entry, &sizes))
        return;
    twi_scanner s = start;
    flattener f = {0};
    bool understood = twi_seek(&s, "fn") && twi_seek(&s, "(");
    for (twi_field parameter; understood && twi_next_field(&s, &parameter);)
        understood = pass_parameter(&f, parameter);
    if (understood && needs_a_line(&f, source, entry)) {
        twi_text_add(out, source);
        demote(start, out);
        write_entry(&f, entry, sizes, out);
    }
    out->failed |= f.parameters.failed || f.arguments.failed;
    twi_text_free(&f.parameters);
    twi_text_free(&f.arguments);
}
