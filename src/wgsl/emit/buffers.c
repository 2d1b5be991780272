/* Declares a kernel's buffers, and turns their raw elements into values and back. */
#include "wgsl/emit/writer.h"

#include "graph/blocks.h"

static void write_plain_buffer(twi_writer *w, int b) {
    const twi_spec *spec = w->spec;
    const twi_hole holes[] = {
        {"bits", {(int64_t)8 * twi_dtype(spec->buffer_dtype[b])->block_bytes}},
        {"is_written", {twi_written_buffers(spec->instrs, spec->instr_count) >> b & 1}},
        {"own", {.text = twi_writer_suffix(w, b)}},
        {"stores_vectors", {spec->accesses[0].reach == TWI_REACH_VECTOR}},
        {"is_f16", {spec->buffer_dtype[b] == TNW_F16}},
        {"is_float", {twi_is_float(spec->buffer_dtype[b])}},
        {"adds", {spec->adds}},
        {"keeps_largest", {spec->keeps_largest}}};
    twi_fill(&w->filler, "wgsl/emit/plain_buffer.wgsl", holes, TWI_COUNT(holes));
}

static const char *table_words(twi_writer *w, twi_block_format f) {
    uint32_t words[4] = {0};
    for (int i = 0; i < 16; i++)
        words[i / 4] |= (uint32_t)twi_table_of(f)[i] << i % 4 * 8;
    return TWI_FORMAT(w, "U(0x%xu, 0x%xu, 0x%xu, 0x%xu)", words[0], words[1], words[2], words[3]);
}

static void write_block_buffer(twi_writer *w, int b, bool is_first) {
    static const char *const scalings[] = {"f16", "f16",  "f32",    "power",
                                           "run", "byte", "halves", "nibbles"};
    twi_block_format f = *twi_block_format_of(w->spec->buffer_dtype[b]);
    twi_group_layout at = twi_layout_of(f);
    const twi_hole holes[] = {{"is_first", {is_first}},
                              {"low_bits", {f.low_bits}},
                              {"high_bits", {f.high_bits}},
                              {"zero", {f.zero}},
                              {"has_table", {f.table != TWI_NO_TABLE}},
                              {"table", {.text = table_words(w, f)}},
                              {"scaling", {.text = scalings[f.scaling]}},
                              {"scale_zero", {f.scale_zero}},
                              {"scale_bytes", {TWI_SCALE_BYTES(f.scaling)}},
                              {"scales_at", {at.scales / 16}},
                              {"low_at", {at.low / 16}},
                              {"high_at", {at.high / 16}},
                              {"end_at", {at.end / 16}}};
    twi_fill(&w->filler, "wgsl/emit/block_buffer.wgsl", holes, TWI_COUNT(holes));
}

void twi_write_buffers(twi_writer *w) {
    size_t outer = w->filler.names.count;
    for (int b = 0, block_buffers = 0; b < w->spec->buffer_count; b++) {
        int reads = w->spec->buffer_reads[b];
        const twi_hole holes[] = {{"b", {b}},
                                  {"is_read", {reads != 0}},
                                  {"is_half", {twi_is_half(w->spec->buffer_dtype[b])}},
                                  {"reads_words", {(reads & TWI_READ_WORDS) != 0}},
                                  {"reads_vectors", {(reads & TWI_READ_VECTORS) != 0}}};
        twi_define(&w->filler, holes, TWI_COUNT(holes));
        if (twi_is_quantized(w->spec->buffer_dtype[b]))
            write_block_buffer(w, b, block_buffers++ == 0);
        else if (reads & TWI_READ_AS_STORED)
            twi_line(w, "@group(0) @binding(%d) var<storage, read> b%d: array<U>;", b + 1, b);
        else
            write_plain_buffer(w, b);
        if (reads & TWI_READ_MASKED)
            twi_fill(&w->filler, "wgsl/emit/masked_reads.wgsl", NULL, 0);
        w->filler.names.count = outer;
    }
}

const char *twi_decoded(twi_writer *w, tnw_dtype dtype, const char *raw) {
    switch (dtype) {
    case TNW_U32:
    case TNW_U8:
        return raw;
    case TNW_BOOL:
        return TWI_FORMAT(w, "(%s != U())", raw);
    case TNW_F16:
        return TWI_FORMAT(w, "%sunpack_f16(%s)", twi_f16_prefix(w), raw);
    case TNW_BF16:
        return TWI_FORMAT(w, "unpack_bf16(%s)", raw);
    default:
        return TWI_FORMAT(w, "bitcast<%s>(%s)", twi_vector_type(dtype), raw);
    }
}

const char *twi_encoded(twi_writer *w, tnw_dtype dtype, const char *value) {
    switch (dtype) {
    case TNW_U32:
    case TNW_BOOL:
        return TWI_FORMAT(w, "U(%s)", value);
    case TNW_U8:
        return TWI_FORMAT(w, "(%s & U(255u))", value);
    case TNW_F16:
        return TWI_FORMAT(w, "%spack_f16(%s)", twi_f16_prefix(w), value);
    case TNW_BF16:
        return TWI_FORMAT(w, "pack_bf16(%s)", value);
    default:
        return TWI_FORMAT(w, "bitcast<U>(%s)", value);
    }
}
