/* A whole shader: its declarations, its scheme's text, and what it needs of the library. */
#include "wgsl/writer.h"

extern const char twi_skeleton_merge[];

static void write_merge(twi_writer *w) {
    twi_write_entry(w);
    twi_fill(w->out, twi_skeleton_merge,
             (const char *const[]){"THREADS", TWI_SAY("%du", w->spec->variant.threads), NULL});
}

void twi_generate(const twi_spec *spec, twi_text *out) {
    static void (*const schemes[])(twi_writer *) = {
        [TWI_SCHEME_MAP] = twi_write_map,           [TWI_SCHEME_ROWS] = twi_write_reduction,
        [TWI_SCHEME_COLUMNS] = twi_write_reduction, [TWI_SCHEME_TILES] = twi_write_tiles,
        [TWI_SCHEME_BLOCKS] = twi_write_blocks,     [TWI_SCHEME_MERGE] = write_merge,
        [TWI_SCHEME_DIRECT] = twi_write_direct,     [TWI_SCHEME_ATTENTION] = twi_write_attention};
    twi_writer w = {.spec = spec, .out = out};
    twi_text_add(out, "alias F = vec4f; alias I = vec4i; alias U = vec4u; alias B = vec4<bool>;\n");
    twi_declare_params(spec, out);
    if (spec->instr_count)
        twi_write_buffers(&w);
    schemes[spec->variant.scheme](&w);
    out->failed |= !twi_forget_phrases();
    twi_link_library(out);
    twi_expand_phrases(out);
}
