#include "wgsl/writer.h"

#include "base/memory.h"

#include <string.h>

static TWI_THREAD_LOCAL struct {
    twi_arena arena;
    twi_text latest;
} phrases;

twi_phrase twi_say(const char *format, ...) {
    twi_text *text = &phrases.latest;
    text->length = 0;
    va_list args;
    va_start(args, format);
    twi_text_vprintf(text, format, args);
    va_end(args);
    char *chars = text->failed ? NULL : twi_arena_alloc(&phrases.arena, text->length + 1);
    text->failed = !chars;
    return (twi_phrase){chars ? memcpy(chars, text->chars, text->length) : ""};
}

bool twi_forget_phrases(void) {
    bool whole = !phrases.latest.failed;
    twi_arena_free(&phrases.arena);
    twi_text_free(&phrases.latest);
    return whole;
}

void twi_line(twi_writer *w, const char *format, ...) {
    w->depth -= format[0] == '}';
    for (int i = 0; i < w->depth; i++)
        twi_text_add(w->out, "  ");
    va_list args;
    va_start(args, format);
    twi_text_vprintf(w->out, format, args);
    va_end(args);
    twi_text_add(w->out, "\n");
    w->depth += format[strlen(format) - 1] == '{';
}

void twi_fill(twi_text *out, const char *skeleton, const char *const *holes) {
    for (const char *mark; (mark = strchr(skeleton, '$')) != NULL;) {
        twi_text_append(out, skeleton, (size_t)(mark - skeleton));
        skeleton = mark + 1;
        for (const char *const *hole = holes; *hole; hole += 2)
            if (!strncmp(skeleton, hole[0], strlen(hole[0]))) {
                twi_text_add(out, hole[1]);
                skeleton += strlen(hole[0]);
                break;
            }
    }
    twi_text_add(out, skeleton);
}

twi_phrase twi_suffix(const twi_writer *w, unsigned dims) {
    return dims & w->copy_dims ? twi_say("_%d", w->copy) : (twi_phrase){""};
}

void twi_write_positions(twi_writer *w, twi_role role, const char *flat, bool quads) {
    int first = twi_spec_first(w->spec, role);
    int last = twi_spec_last(w->spec, role);
    twi_phrase rest = twi_say("%s", flat);
    for (int d = last; d >= first; d--) {
        twi_phrase suffix = twi_suffix(w, 1u << d);
        bool in_quads = quads && d == last;
        twi_phrase extent = twi_say(in_quads ? "((P.n%d + 3u) / 4u)" : "P.n%d", d);
        const char *scale = in_quads ? " * 4u" : "";
        if (d == first) {
            twi_line(w, "let c%d%s = %s%s;", d, suffix.chars, rest.chars, scale);
        } else {
            twi_line(w, "let r%d%s = %s / %s;", d, suffix.chars, rest.chars, extent.chars);
            twi_line(w, "let c%d%s = (%s - r%d%s * %s)%s;", d, suffix.chars, rest.chars, d,
                     suffix.chars, extent.chars, scale);
            rest = twi_say("r%d%s", d, suffix.chars);
        }
    }
}

void twi_write_lanes(twi_writer *w) {
    int d = w->spec->lane_dim;
    twi_phrase suffix = twi_suffix(w, 1u << d);
    twi_line(w, "let lanes%s = min(c%d%s + LANES, U(P.n%d - 1u));", suffix.chars, d, suffix.chars,
             d);
}

twi_phrase twi_offset(const twi_writer *w, int access, unsigned dims) {
    const twi_access_spec *described = &w->spec->accesses[access];
    twi_phrase sum = {""};
    for (int d = 0; d < w->spec->dim_count; d++)
        if ((described->dims & dims) >> d & 1)
            sum = twi_say(described->unit_dims >> d & 1 ? "%s + c%d%s" : "%s + c%d%s * P.a%d_%d",
                          sum.chars, d, twi_suffix(w, 1u << d).chars, access, d);
    return sum;
}

void twi_write_entry(twi_writer *w) {
    twi_line(w, "@compute @workgroup_size(%d)", w->spec->variant.threads);
    twi_line(w, "fn main(@builtin(workgroup_id) id: vec3u, "
                "@builtin(local_invocation_index) thread: u32) {");
    twi_line(w, "let group = P.first_group + id.y * P.groups_x + id.x;");
    twi_line(w, "if (group >= P.end_group) { return; }");
}
