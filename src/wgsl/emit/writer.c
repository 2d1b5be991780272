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

const char *twi_extent(twi_writer *w, int d) {
    int fixed = w->spec->fixed_extent[d];
    return fixed ? TWI_FORMAT(w, "%du", fixed) : TWI_FORMAT(w, "P.n%d", d);
}

const char *twi_lane_extent(twi_writer *w) {
    const char *extent = twi_extent(w, w->spec->lane_dim);
    for (int d = w->spec->lane_first; d < w->spec->lane_dim; d++)
        extent = TWI_FORMAT(w, "(%s * %s)", twi_extent(w, d), extent);
    return extent;
}

/* Declares `name` as what is left of `flat` after whole multiples of `extent`, and gives their
 * number. Without an extent, it takes all. */
static const char *write_digit(twi_writer *w, const char *name, const char *flat,
                               const char *extent) {
    if (!extent) {
        twi_line(w, "let %s = %s;", name, flat);
        return "0u";
    }
    twi_line(w, "let above_%s = %s / %s;", name, flat, extent);
    twi_line(w, "let %s = %s - above_%s * %s;", name, flat, name, extent);
    return TWI_FORMAT(w, "above_%s", name);
}

/* The positions along the dimensions that count as the lane dimension. */
static const char *write_quad(twi_writer *w, const char *flat, bool takes_all) {
    int d = w->spec->lane_dim, gap = w->spec->lane_gap;
    const char *suffix = twi_suffix(w, 1u << d), *quad = TWI_FORMAT(w, "q%d%s", d, suffix);
    const char *quads =
        TWI_FORMAT(w, "((%s + %du) / %du * %du)", twi_lane_extent(w), 4 * gap - 1, 4 * gap, gap);
    flat = write_digit(w, quad, flat, takes_all ? NULL : quads);
    if (gap == 1)
        twi_line(w, "let c%d%s = %s * 4u;", d, suffix, quad);
    else
        twi_line(w, "let c%d%s = %s / %du * %du + %s %% %du;", d, suffix, quad, gap, 4 * gap, quad,
                 gap);
    for (int merged = w->spec->lane_first; merged < d; merged++)
        twi_line(w, "let c%d%s = 0u;", merged, suffix);
    return flat;
}

void twi_write_positions(twi_writer *w, twi_role role, const char *flat, bool quads) {
    int first = twi_spec_first(w->spec, role);
    int last = quads ? w->spec->lane_first - 1 : twi_spec_last(w->spec, role);
    if (quads)
        flat = write_quad(w, flat, last < first);
    for (int d = last; d >= first; d--)
        flat = write_digit(w, TWI_FORMAT(w, "c%d%s", d, twi_suffix(w, 1u << d)), flat,
                           d == first ? NULL : twi_extent(w, d));
}

void twi_write_lanes(twi_writer *w) {
    int d = w->spec->lane_dim;
    const char *suffix = twi_suffix(w, 1u << d);
    twi_line(w, "let lanes%s = min(c%d%s + LANES * %du, U(%s - 1u));", suffix, d, suffix,
             w->spec->lane_gap, twi_lane_extent(w));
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
