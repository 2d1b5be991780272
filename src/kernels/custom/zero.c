/* Makes a user's shader zero its workgroup memory. The entry point first calls a function with one
 * loop for each scalar, vector, matrix or atomic in those types, over all the arrays around it. */
#include "base/memory.h"
#include "kernels/custom/fields.h"
#include "kernels/custom/shader.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_DEPTH = TWI_MOST_TYPE_DEPTH, MOST_TYPES = 100000 };

/* ---- Which variables the entry point uses ---- */

typedef struct declaration {
    twi_scanner name;
    bool is_function, used;
} declaration;

typedef TWI_VECTOR(declaration) declarations;

/* The functions and the workgroup variables. */
static bool list_declarations(twi_scanner s, declarations *list) {
    while (s.length) {
        bool is_function = twi_sees(&s, "fn"), is_variable = twi_sees(&s, "var");
        twi_advance(&s);
        is_variable =
            is_variable && twi_take(&s, "<") && twi_take(&s, "workgroup") && twi_seek(&s, ">");
        if ((is_function || is_variable) && !TWI_PUSH(*list, ((declaration){s, is_function})))
            return false;
    }
    return true;
}

static void mark_used(declarations *list, const twi_scanner *name, int depth);

static void mark_names_in(declarations *list, twi_scanner s, int depth) {
    twi_seek(&s, "{");
    for (int braces = 1; braces && s.length; twi_advance(&s)) {
        braces += twi_sees(&s, "{") - twi_sees(&s, "}");
        mark_used(list, &s, depth);
    }
}

/* Past the depth, everything counts as used. */
static void mark_used(declarations *list, const twi_scanner *name, int depth) {
    for (size_t i = 0; i < list->count; i++) {
        declaration *d = &list->items[i];
        if (d->used || (depth < MOST_DEPTH && !twi_same_token(&d->name, name)))
            continue;
        d->used = true;
        if (d->is_function && depth < MOST_DEPTH)
            mark_names_in(list, d->name, depth + 1);
    }
}

/* ---- The function that zeroes ---- */

typedef struct zeroer {
    twi_text *out;
    twi_text place; /* the part at hand of a variable, as the loop's body names it */
    twi_text count; /* the product of the lengths of the arrays around it */
} zeroer;

static bool zero(zeroer *z, twi_scanner type, int depth);

static void cut(twi_text *text, size_t length) {
    if (!text->failed)
        text->chars[text->length = length] = '\0';
}

static bool zero_elements(zeroer *z, twi_scanner s, int depth) {
    twi_scanner element = s;
    twi_skip_to(&s, ",>");
    if (!twi_take(&s, ","))
        return false;
    twi_scanner length = s;
    twi_skip_to(&s, ",>");
    size_t place = z->place.length, count = z->count.length;
    twi_text_printf(&z->count, " * u32(%.*s)", TWI_SPAN(length, s));
    twi_text_printf(&z->place, "[tnw_i / (tnw_n / (%s)) %% u32(%.*s)]", z->count.chars,
                    TWI_SPAN(length, s));
    bool understood = zero(z, element, depth + 1);
    cut(&z->place, place);
    cut(&z->count, count);
    return understood;
}

static bool zero_members(zeroer *z, twi_scanner members, int depth) {
    size_t place = z->place.length;
    for (twi_field f; twi_next_field(&members, &f); cut(&z->place, place)) {
        twi_text_printf(&z->place, ".%.*s", TWI_TOKEN(f.name));
        if (!zero(z, f.type, depth + 1))
            return false;
    }
    return twi_sees(&members, "}");
}

static void zero_plain(zeroer *z, twi_scanner type) {
    twi_text_printf(z->out,
                    "for (var tnw_i = tnw_lane; tnw_i < %s; tnw_i += tnw_lanes) {\n"
                    "let tnw_n = %s;\n",
                    z->count.chars, z->count.chars);
    twi_scanner end = type;
    twi_skip_to(&end, ",;>}");
    if (twi_sees(&type, "atomic"))
        twi_text_printf(z->out, "atomicStore(&%s, 0);\n}\n", z->place.chars);
    else
        twi_text_printf(z->out, "%s = %.*s();\n}\n", z->place.chars, TWI_SPAN(type, end));
}

static bool zero(zeroer *z, twi_scanner type, int depth) {
    twi_scanner members;
    z->out->failed |= z->place.failed || z->count.failed;
    if (z->out->failed || depth > MOST_DEPTH || ++*type.steps > MOST_TYPES ||
        !twi_resolve_aliases(&type))
        return false;
    if (twi_find_members(&type, &members))
        return zero_members(z, members, depth);
    if (twi_take(&type, "array"))
        return twi_take(&type, "<") && zero_elements(z, type, depth);
    zero_plain(z, type);
    return true;
}

static bool zero_variable(twi_scanner s, twi_text *out) {
    zeroer z = {out};
    twi_text_append(&z.place, s.at, s.length);
    twi_text_add(&z.count, "1u");
    bool understood = twi_seek(&s, ":") && zero(&z, s, 0);
    twi_text_free(&z.place);
    twi_text_free(&z.count);
    return understood;
}

static bool write_function(const declarations *list, twi_scanner sizes, twi_text *out) {
    twi_text_add(out, "\nfn tnw_zero(tnw_lane: u32) {\nlet tnw_lanes = 1u");
    do {
        twi_scanner size = sizes;
        twi_skip_to(&sizes, ",)");
        twi_text_printf(out, " * u32(%.*s)", TWI_SPAN(size, sizes));
    } while (twi_take(&sizes, ",") && !twi_sees(&sizes, ")"));
    twi_text_add(out, ";\n");
    for (const declaration *d = list->items; d < list->items + list->count; d++)
        if (d->used && !d->is_function && !zero_variable(d->name, out))
            return false;
    twi_text_add(out, "workgroupBarrier();\n}\n");
    return true;
}

/* ---- The entry point ---- */

/* Names local_invocation_index, if a parameter has it: it may be asked for only once. */
static void name_lane(twi_scanner parameters, twi_text *lane) {
    twi_scanner members;
    for (twi_field f, member; twi_next_field(&parameters, &f);) {
        if (twi_sees(&f.builtin, "local_invocation_index"))
            twi_text_append(lane, f.name.at, f.name.length);
        else if (twi_resolve_aliases(&f.type) && twi_find_members(&f.type, &members))
            while (twi_next_field(&members, &member))
                if (twi_sees(&member.builtin, "local_invocation_index"))
                    twi_text_printf(lane, "%.*s.%.*s", TWI_TOKEN(f.name), TWI_TOKEN(member.name));
    }
}

/* `s` is anywhere in the entry point's attributes. */
static void write_source_with_call(twi_scanner s, twi_text *out) {
    twi_seek(&s, "fn");
    twi_seek(&s, "(");
    twi_scanner parameters = s;
    twi_seek(&s, "{");
    twi_text lane = {0};
    name_lane(parameters, &lane);
    twi_text_printf(out, "%.*s%s%.*stnw_zero(%s); %s", (int)(parameters.at - s.source), s.source,
                    lane.chars ? "" : "@builtin(local_invocation_index) tnw_lane: u32, ",
                    TWI_SPAN(parameters, s), lane.chars ? lane.chars : "tnw_lane", s.at);
    out->failed |= lane.failed;
    twi_text_free(&lane);
}

static bool uses_a_variable(declarations *list, const char *entry) {
    mark_used(list, &(twi_scanner){.at = entry, .length = strlen(entry)}, 0);
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].used && !list->items[i].is_function)
            return true;
    return false;
}

bool twi_write_zeroing_shader(const char *source, const char *entry, twi_text *out) {
    int steps = 0;
    twi_scanner s = twi_scan(source, &steps);
    declarations list = {0};
    out->failed |= !list_declarations(s, &list);
    bool understood = !uses_a_variable(&list, entry);
    if (!understood && twi_find_workgroup_size(entry, &s)) {
        write_source_with_call(s, out);
        understood = write_function(&list, s, out);
    }
    free(list.items);
    return understood;
}
