/* Elementwise kernels: each thread works out `unroll` vectors, all loaded before any is stored. */
#include "wgsl/writer.h"

/* Takes the lowest 3 bits of the thread's number along the cross dimension. */
static void write_crossed_positions(twi_writer *w) {
    const twi_spec *spec = w->spec;
    int u = w->copy;
    twi_line(w, "var rest_%d = t_%d / 8u;", u, u);
    for (int d = spec->dim_count - 1; d >= 0; d--) {
        int unit = d == spec->lane_dim ? 4 : d == spec->cross_dim ? 8 : 1;
        twi_line(w, "let e%d_%d = (P.n%d + %du) / %du;", d, u, d, unit - 1, unit);
        if (d == spec->cross_dim) {
            twi_line(w, "let cross_%d = rest_%d %% e%d_%d * 8u + t_%d %% 8u;", u, u, d, u, u);
            twi_line(w, "let c%d_%d = min(cross_%d, P.n%d - 1u);", d, u, u, d);
        } else {
            twi_line(w, "let c%d_%d = rest_%d %% e%d_%d * %du;", d, u, u, d, u, unit);
        }
        twi_line(w, "rest_%d /= e%d_%d;", u, d, u);
    }
}

void twi_write_map(twi_writer *w) {
    const twi_spec *spec = w->spec;
    const twi_variant *v = &spec->variant;
    twi_write_entry(w);
    twi_line(w, "let first = group * %du + thread;", v->threads * v->unroll);
    w->copy_dims = ~0u;
    for (w->copy = 0; w->copy < v->unroll; w->copy++) {
        twi_line(w, "let t_%d = min(first + %du, P.results - 1u);", w->copy, w->copy * v->threads);
        if (spec->cross_dim < 0)
            twi_write_positions(w, TWI_ROLE_OUTER, TWI_SAY("t_%d", w->copy), true);
        else
            write_crossed_positions(w);
        twi_write_lanes(w);
        twi_write_result(w);
    }
    for (w->copy = 0; w->copy < v->unroll; w->copy++) {
        twi_phrase crossed = {""};
        if (spec->cross_dim >= 0)
            crossed = twi_say(" && cross_%d < P.n%d", w->copy, spec->cross_dim);
        twi_line(w, "if (first + %du < P.results%s) {", w->copy * v->threads, crossed.chars);
        twi_write_store(w, "", false);
        twi_line(w, "}");
    }
    twi_line(w, "}");
}
