#include "kernels/custom/fields.h"

bool twi_resolve_aliases(twi_scanner *type) {
    twi_scanner found;
    for (int i = 0; twi_find_declaration(type, "alias", &found); i++) {
        if (i == TWI_MOST_TYPE_DEPTH || !twi_take(&found, "="))
            return false;
        *type = found;
    }
    return true;
}

bool twi_find_members(const twi_scanner *type, twi_scanner *members) {
    return twi_find_declaration(type, "struct", members) && twi_take(members, "{");
}

bool twi_next_field(twi_scanner *s, twi_field *f) {
    *f = (twi_field){0};
    while (twi_take(s, "@")) {
        bool is_builtin = twi_sees(s, "builtin");
        twi_advance(s);
        if (twi_take(s, "(")) {
            if (is_builtin)
                f->builtin = *s;
            twi_skip_to(s, ")");
            twi_advance(s);
        }
    }
    if (twi_sees(s, ")") || twi_sees(s, "}"))
        return false;
    f->name = *s;
    twi_advance(s);
    if (!twi_take(s, ":"))
        return false;
    f->type = *s;
    twi_skip_to(s, ",)}");
    twi_take(s, ",");
    return true;
}
