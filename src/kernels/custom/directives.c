/* The directives of a user's shader. Browsers want `enable subgroups;`, and wgpu refuses it. */
#include "kernels/custom/scanner.h"
#include "kernels/custom/shader.h"

#include <string.h>

static bool sees_directive(const twi_scanner *s) {
    return twi_sees(s, "enable") || twi_sees(s, "requires") || twi_sees(s, "diagnostic");
}

size_t twi_directives_length(const char *source) {
    const char *end = source;
    for (twi_scanner s = twi_scan(source, NULL); sees_directive(&s); twi_advance(&s)) {
        while (s.length && !twi_sees(&s, ";"))
            twi_advance(&s);
        end = s.at + s.length;
    }
    return (size_t)(end - source);
}

bool twi_directives_name(const char *source, const char *name) {
    const char *end = source + twi_directives_length(source);
    for (twi_scanner s = twi_scan(source, NULL); s.at < end; twi_advance(&s))
        if (twi_sees(&s, name))
            return true;
    return false;
}

bool twi_uses_subgroups(const char *source) {
    static const char *const starts[] = {"subgroup", "num_subgroups", "quadBroadcast", "quadSwap"};
    for (twi_scanner s = twi_scan(source, NULL); s.length; twi_advance(&s))
        for (size_t i = 0; i < sizeof starts / sizeof *starts; i++)
            if (!strncmp(s.at, starts[i], strlen(starts[i])))
                return true;
    return false;
}

/* `s` is at an `enable`, and moves to its end. The other extensions in its list stay. */
static void blank_subgroups(twi_scanner *s, twi_text *out) {
    const char *start = s->at;
    bool others = false;
    for (twi_advance(s); s->length && !twi_sees(s, ";");) {
        twi_scanner name = *s;
        twi_advance(s);
        twi_take(s, ",");
        if (twi_sees(&name, "subgroups"))
            twi_blank(out, (size_t)(name.at - s->source), (size_t)(s->at - s->source));
        else
            others = true;
    }
    if (!others)
        twi_blank(out, (size_t)(start - s->source), (size_t)(s->at + s->length - s->source));
}

static bool lacks_elect(const char *source) {
    twi_scanner s = twi_scan(source, NULL), found;
    while (s.length && !twi_sees(&s, "subgroupElect"))
        twi_advance(&s);
    return s.length && !twi_find_declaration(&s, "fn", &found);
}

void twi_write_for_wgpu(const char *source, twi_text *out) {
    twi_text_add(out, source);
    const char *end = source + twi_directives_length(source);
    for (twi_scanner s = twi_scan(source, NULL); s.at < end; twi_advance(&s))
        if (twi_sees(&s, "enable"))
            blank_subgroups(&s, out);
    if (lacks_elect(source))
        twi_text_add(out,
                     "fn subgroupElect() -> bool { return subgroupExclusiveAdd(1u) == 0u; }\n");
}
