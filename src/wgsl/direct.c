/* A matmul straight from the buffers, four results to a thread: the first rungs of the strategies.
 */
#include "wgsl/writer.h"

void twi_write_direct(twi_writer *w) {
    const twi_spec *spec = w->spec;
    const twi_instr *b = twi_operand(spec, 1);
    twi_reach reach = spec->accesses[b->access].reach;
    twi_write_product_parts(w);
    twi_write_entry(w);
    twi_line(w, "let piece = group / P.groups_per_piece;");
    twi_line(w, "let quads = P.cols / 4u;");
    twi_line(w, "let t = group %% P.groups_per_piece * %du + thread;", spec->variant.threads);
    twi_line(w, "let batch = t / (P.rows * quads);");
    twi_line(w, "if (batch >= P.results) { return; }");
    if (spec->variant.warp_n == 1)
        twi_line(w, "let row = t %% P.rows; let quad = t / P.rows %% quads;");
    else
        twi_line(w, "let row = t / quads %% P.rows; let quad = t %% quads;");
    twi_line(w, "let from_a = a_batch(batch) + a_line(row);");
    twi_line(w, "let col = quad * 4u;");
    twi_line(w, "let from_b = b_batch(batch) + %s;",
             reach == TWI_REACH_VECTOR
                 ? "b_line(col)"
                 : "U(b_line(col), b_line(col + 1u), b_line(col + 2u), b_line(col + 3u))");
    twi_line(w, "var sum = F();");
    twi_line(w, "for (var k = piece * P.span; k < min((piece + 1u) * P.span, P.inner); k++) {");
    twi_line(
        w, "sum += %s * %s;",
        twi_load_text(spec, twi_operand(spec, 0)->buffer, TWI_REACH_SHARED, "from_a + a_depth(k)")
            .chars,
        twi_load_text(spec, b->buffer, reach, "from_b + b_depth(k)").chars);
    twi_line(w, "}");
    twi_line(w, "finish(piece, batch, row, quad, sum);");
    twi_line(w, "}");
}
