/* Vectors times block-quantised weights. A workgroup stages `tile_k` runs of the vector in its
 * memory. A thread then meets one run of them with a run from each of several rows of weights, and
 * `lanes` threads cover the length of those rows. */
#include "wgsl/writer.h"

extern const char twi_skeleton_blocks_f32[], twi_skeleton_blocks_int8[];
extern const char twi_skeleton_blocks_place[], twi_skeleton_blocks_join[];

static void write_declarations(twi_writer *w, int weights) {
    const twi_variant *v = &w->spec->variant;
    bool int8 = w->spec->int8_activations;
    twi_line(w, "const THREADS = %du; const ROW_LANES = %du; const QUADS = %du;", v->threads,
             v->lanes, v->thread_n / 4);
    twi_line(w, "const VECTORS = THREADS / ROW_LANES * QUADS;");
    twi_line(w, "var<workgroup> staged: array<U, %d>;", twi_staged_vectors(v, int8));
    twi_line(w, "fn activation(i: u32) -> F { return %s; }",
             twi_load_text(w->spec, twi_operand(w->spec, 0)->buffer, TWI_REACH_VECTOR, "i").chars);
    twi_fill(w->out, int8 ? twi_skeleton_blocks_int8 : twi_skeleton_blocks_f32,
             (const char *const[]){"B", TWI_SAY("%d", weights), NULL});
}

/* A column's place in its group. Steps of whole groups leave it alone, which saves arithmetic. */
static twi_phrase run_of(const twi_variant *v, int col) {
    return twi_say(v->lanes < 32 ? "(from%d + at) %% 32u" : "from%d %% 32u", col);
}

/* A lane past the end fetches from the first group, which saves a branch. */
static void write_fetches(twi_writer *w, int weights) {
    const twi_variant *v = &w->spec->variant;
    for (int col = 0; col < v->thread_n; col++)
        twi_line(w, "let w%d = fetch%d(select(0u, %s * GROUP%d, live), %s);", col, weights,
                 TWI_SAY(v->lanes < 32 ? "(from%d + at) / 32u" : "(from%d / 32u + at / 32u)", col),
                 weights, run_of(v, col).chars);
}

/* The weights are on their way while the vector is staged. */
static void write_sweep(twi_writer *w, int weights) {
    const twi_variant *v = &w->spec->variant;
    twi_line(w, "for (var at = begin; at < end; at += ROW_LANES) {");
    twi_line(w, "let live = at + lane < end;");
    write_fetches(w, weights);
    twi_line(w, "let within = (at - begin) %% %du;", v->tile_k);
    twi_line(w, "if (within == 0u) {");
    twi_line(w, "if (at != begin) { workgroupBarrier(); }");
    twi_line(w, "stage(base_a + at * 32u, min(end - at, %du), thread);", v->tile_k);
    twi_line(w, "workgroupBarrier();");
    twi_line(w, "}");
    twi_line(w, "if (live) {");

    twi_line(w, "let x = activations(within + lane);");
    for (int col = 0; col < v->thread_n; col++)
        twi_line(w, "sum%d += run_dot(w%d, %s, x);", col, col, run_of(v, col).chars);
    twi_line(w, "}");
    twi_line(w, "}");
    twi_line(w, "workgroupBarrier();");
}

void twi_write_blocks(twi_writer *w) {
    const twi_variant *v = &w->spec->variant;
    int weights = twi_operand(w->spec, 1)->buffer;
    twi_write_product_parts(w);
    write_declarations(w, weights);
    twi_write_entry(w);
    twi_text_add(w->out, twi_skeleton_blocks_place);
    for (int col = 0; col < v->thread_n; col++) {
        twi_line(
            w,
            "let from%d = (b_batch(batch) + b_line((first_quad + quad) * 4u + %du)) / 32u + lane;",
            col, col);
        twi_line(w, "var sum%d = 0.0;", col);
    }
    write_sweep(w, weights);
    for (int q = 0; q < v->thread_n / 4; q++)
        twi_line(
            w,
            "staged[(quad + %du) * ROW_LANES + lane] = bitcast<U>(F(sum%d, sum%d, sum%d, sum%d));",
            q, 4 * q, 4 * q + 1, 4 * q + 2, 4 * q + 3);
    twi_text_add(w->out, twi_skeleton_blocks_join);
}
