#include "wgsl/emit/writer.h"

void twi_line(twi_writer *w, const char *format, ...) {
    va_list args;
    va_start(args, format);
    twi_text_vprintf(w->filler.out, format, args);
    va_end(args);
    twi_text_add(w->filler.out, "\n");
}

const char *twi_suffix(twi_writer *w, unsigned dims) {
    return dims & w->copy_dims ? TWI_FORMAT(w, "_%d", w->copy) : "";
}

void twi_write_positions(twi_writer *w, twi_role role, const char *flat, bool quads) {
    int first = twi_spec_first(w->spec, role);
    int last = twi_spec_last(w->spec, role);
    for (int d = last; d >= first; d--) {
        const char *name = TWI_FORMAT(w, "%d%s", d, twi_suffix(w, 1u << d));
        bool in_quads = quads && d == last;
        const char *extent = TWI_FORMAT(w, in_quads ? "((P.n%d + 3u) / 4u)" : "P.n%d", d);
        const char *scale = in_quads ? " * 4u" : "";
        if (d == first) {
            twi_line(w, "let c%s = %s%s;", name, flat, scale);
        } else {
            twi_line(w, "let r%s = %s / %s;", name, flat, extent);
            twi_line(w, "let c%s = (%s - r%s * %s)%s;", name, flat, name, extent, scale);
            flat = TWI_FORMAT(w, "r%s", name);
        }
    }
}

void twi_write_lanes(twi_writer *w) {
    int d = w->spec->lane_dim;
    const char *suffix = twi_suffix(w, 1u << d);
    twi_line(w, "let lanes%s = min(c%d%s + LANES, U(P.n%d - 1u));", suffix, d, suffix, d);
}

const char *twi_offset(twi_writer *w, int access, unsigned dims) {
    const twi_access_spec *described = &w->spec->accesses[access];
    const char *sum = "";
    for (int d = 0; d < w->spec->dim_count; d++)
        if ((described->dims & dims) >> d & 1)
            sum = TWI_FORMAT(w,
                             described->unit_dims >> d & 1 ? "%s + c%d%s" : "%s + c%d%s * P.a%d_%d",
                             sum, d, twi_suffix(w, 1u << d), access, d);
    return sum;
}
