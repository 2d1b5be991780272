/* Vectors times block-quantised weights. A thread holds 32 activations, and meets them with one
 * block from each of several rows of weights; `lanes` threads cover the length of those rows. */
#include "wgsl/writer.h"

extern const char twi_skeleton_blocks_join[];

static void write_block_dot(twi_writer *w, int weights) {
    twi_line(w, "fn block_dot(block: Block, x: array<F, 8>, totals: vec2f) -> f32 {");
    for (int run = 0; run < 2; run++)
        for (int j = 0; j < 4; j++)
            twi_line(w, "let s%d = dot_codes(%s, block.%s.%c, ZERO_CODE%d, x[%d]);", run * 4 + j,
                     j ? TWI_SAY("s%d", run * 4 + j - 1) : "0.0", run ? "high" : "low", "xyzw"[j],
                     weights, run * 4 + j);
    twi_line(w, "let scaled = dot(block.scale, vec2f(s3, s7));");
    twi_line(w, "return select(scaled, scaled + dot(block.bias, totals), HAS_BIAS%d);", weights);
    twi_line(w, "}");
}

static void write_sweep(twi_writer *w, int weights) {
    const twi_variant *v = &w->spec->variant;
    twi_line(w, "for (var j = piece * P.span + lane; j < end; j += %du) {", v->lanes);
    for (int col = 0; col < v->thread_n; col++)
        twi_line(w, "let w%d = block%d(from%d + j);", col, weights, col);
    for (int i = 0; i < 8; i++)
        twi_line(w, "let x%d = %s;", i,
                 twi_load_text(w->spec, twi_operand(w->spec, 0)->buffer, TWI_REACH_VECTOR,
                               TWI_SAY("base_a + j * 32u + %du", 4 * i))
                     .chars);
    twi_line(w, "let x = array<F, 8>(x0, x1, x2, x3, x4, x5, x6, x7);");
    twi_line(w, "let totals = vec2f(dot(x0 + x1 + x2 + x3, F(1)), dot(x4 + x5 + x6 + x7, F(1)));");
    for (int col = 0; col < v->thread_n; col++)
        twi_line(w, "sum%d += block_dot(w%d, x, totals);", col, col);
    twi_line(w, "}");
}

void twi_write_blocks(twi_writer *w) {
    const twi_variant *v = &w->spec->variant;
    int weights = twi_operand(w->spec, 1)->buffer;
    int quads = v->thread_n / 4;
    int group_quads = v->threads / v->lanes * quads;
    twi_write_product_parts(w);
    write_block_dot(w, weights);
    twi_line(w, "var<workgroup> parts: array<F, %d>;", v->threads * quads);
    twi_write_entry(w);
    twi_line(w, "let tiles = (P.cols / 4u + %du) / %du;", group_quads - 1, group_quads);
    twi_line(w, "let piece = group / P.groups_per_piece;");
    twi_line(w, "let batch = group %% P.groups_per_piece / (tiles * P.rows);");
    /* Rows come first, so that the groups that share weights run together. */
    twi_line(w, "let row = group %% P.rows;");
    twi_line(w, "let first_quad = group / P.rows %% tiles * %du;", group_quads);
    twi_line(w, "let lane = thread %% %du; let quad = thread / %du * %du;", v->lanes, v->lanes,
             quads);
    twi_line(w, "let end = min((piece + 1u) * P.span, P.inner);");
    twi_line(w, "let base_a = (a_batch(batch) + a_line(row)) & ~3u;");
    for (int col = 0; col < v->thread_n; col++)
        twi_line(w,
                 "let from%d = (b_batch(batch) + b_line((first_quad + quad) * 4u + %du)) / 32u; "
                 "var sum%d = 0.0;",
                 col, col, col);
    write_sweep(w, weights);
    for (int q = 0; q < quads; q++)
        twi_line(w, "parts[(quad + %du) * %du + lane] = F(sum%d, sum%d, sum%d, sum%d);", q,
                 v->lanes, 4 * q, 4 * q + 1, 4 * q + 2, 4 * q + 3);
    twi_fill(w->out, twi_skeleton_blocks_join,
             (const char *const[]){"QUADS", TWI_SAY("%du", quads), "THREADS",
                                   TWI_SAY("%du", v->threads), "LANES", TWI_SAY("%du", v->lanes),
                                   NULL});
}
