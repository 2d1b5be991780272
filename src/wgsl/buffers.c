/* Declares a kernel's buffers, and the functions that move raw elements in and out of them.
 * Buffers are bound as 32-bit words, so that no dtype needs an optional feature. */
#include "wgsl/writer.h"

#include "graph/blocks.h"

extern const char twi_skeleton_blocks_read[];

static int element_bits(tnw_dtype dtype) { return 8 * twi_dtype(dtype)->block_bytes; }

static bool is_read_in_vectors(const twi_spec *spec, int b) {
    for (int i = 0; i < spec->instr_count; i++)
        if (spec->instrs[i].kind == TWI_INSTR_LOAD && spec->instrs[i].buffer == b &&
            spec->accesses[spec->instrs[i].access].reach == TWI_REACH_VECTOR)
            return true;
    return false;
}

static bool is_read(const twi_spec *spec, int b) {
    for (int i = 0; i < spec->instr_count; i++)
        if (spec->instrs[i].kind == TWI_INSTR_LOAD && spec->instrs[i].buffer == b)
            return true;
    return false;
}

/* How a buffer is bound: `words` of them to an array element, perhaps atomic. */
typedef struct layout {
    int bits, words;
    bool atomic;
} layout;

static layout layout_of(const twi_spec *spec, int b) {
    int bits = element_bits(spec->buffer_dtype[b]);
    bool vectors = b ? is_read_in_vectors(spec, b) : spec->accesses[0].reach == TWI_REACH_VECTOR;
    return (layout){bits, vectors ? bits / 8 : 1, b == 0 && !vectors && (bits < 32 || spec->adds)};
}

static void write_readers(twi_writer *w, int b, layout l) {
    twi_phrase at = twi_say(l.bits == 32 ? "i" : "(i / %du)", 32 / l.bits);
    twi_phrase word = l.atomic       ? twi_say("atomicLoad(&b%d[%s])", b, at.chars)
                      : l.words == 1 ? twi_say("b%d[%s]", b, at.chars)
                                     : twi_say("b%d[i / 4u][%s %% %du]", b, at.chars, l.words);
    if (l.bits < 32)
        word = twi_say("(%s >> (i %% %du * %du)) & %du", word.chars, 32 / l.bits, l.bits,
                       (1 << l.bits) - 1);
    twi_line(w, "fn read%d(i: u32) -> u32 { return %s; }", b, word.chars);
    twi_line(w,
             "fn read%d_each(i: U) -> U { return U(read%d(i.x), read%d(i.y), read%d(i.z), "
             "read%d(i.w)); }",
             b, b, b, b, b);
    if (!is_read_in_vectors(w->spec, b))
        return;
    if (l.atomic || l.words != l.bits / 8)
        twi_line(w, "fn read%dx4(i: u32) -> U { return read%d_each(i + LANES); }", b, b);
    else
        twi_line(w, "fn read%dx4(i: u32) -> U { return %s(b%d[i / 4u]); }", b,
                 l.bits == 32   ? ""
                 : l.bits == 16 ? "unpack_halves"
                                : "unpack_bytes",
                 b);
}

static void write_adder(twi_writer *w) {
    twi_line(w, "fn write(i: u32, raw: u32) {");
    if (twi_is_float(w->spec->buffer_dtype[0])) {
        twi_line(w, "var seen = atomicLoad(&b0[i]);");
        twi_line(w, "loop {");
        twi_line(w, "let sum = bitcast<u32>(bitcast<f32>(seen) + bitcast<f32>(raw));");
        twi_line(w, "let swap = atomicCompareExchangeWeak(&b0[i], seen, sum);");
        twi_line(w, "if (swap.exchanged) { break; }");
        twi_line(w, "seen = swap.old_value;");
        twi_line(w, "}");
    } else {
        twi_line(w, "atomic%s(&b0[i], raw);", w->spec->keeps_largest ? "Max" : "Add");
    }
    twi_line(w, "}");
}

static void write_writer(twi_writer *w, layout l) {
    if (w->spec->accesses[0].reach == TWI_REACH_VECTOR) {
        twi_line(w, "fn write4(i: u32, raw: U) { b0[i / 4u] = %s(raw); }",
                 l.bits == 32   ? ""
                 : l.bits == 16 ? "pack_halves"
                                : "pack_bytes");
    } else if (w->spec->adds) {
        write_adder(w);
    } else if (l.atomic) {
        /* Other threads may write the rest of the word at the same time. */
        twi_line(w, "fn write(i: u32, raw: u32) {");
        twi_line(w, "let shift = i %% %du * %du;", 32 / l.bits, l.bits);
        twi_line(w, "atomicAnd(&b0[i / %du], ~(%du << shift));", 32 / l.bits, (1 << l.bits) - 1);
        twi_line(w, "atomicOr(&b0[i / %du], raw << shift);", 32 / l.bits);
        twi_line(w, "}");
    } else {
        twi_line(w, "fn write(i: u32, raw: u32) { b0[i] = raw; }");
    }
}

static void write_block_buffer(twi_writer *w, int b, bool first) {
    static const char *const scalings[] = {"f16", "f16", "byte", "halves", "nibbles"};
    twi_block_format f = *twi_block_format_of(w->spec->buffer_dtype[b]);
    twi_group_layout at = twi_layout_of(f);
    if (first)
        twi_line(w, "struct Packed { low: U, rest: U, scales: u32, factors: u32 }");
    twi_line(w, "@group(0) @binding(%d) var<storage, read> b%d: array<U>;", b + 1, b);
    const char *const names[] = {"B",           "LOW_BITS", "HIGH_BITS", "ZERO", "SCALE_ZERO",
                                 "SCALE_BYTES", "SCALES",   "LOW",       "HIGH", "END"};
    const int values[] = {b,
                          f.low_bits,
                          f.high_bits,
                          f.zero,
                          f.scale_zero,
                          TWI_SCALE_BYTES(f.scaling),
                          at.scales / 16,
                          at.low / 16,
                          at.high / 16,
                          at.end / 16};
    twi_phrase texts[TWI_COUNT(names)], scaling = twi_say("scaling_%s", scalings[f.scaling]);
    const char *holes[2 * TWI_COUNT(names) + 3] = {"SCALING", scaling.chars};
    for (size_t i = 0; i < TWI_COUNT(names); i++) {
        texts[i] = twi_say("%d", values[i]);
        holes[2 * i + 2] = names[i];
        holes[2 * i + 3] = texts[i].chars;
    }
    twi_fill(w->out, twi_skeleton_blocks_read, holes);
}

void twi_write_buffers(twi_writer *w) {
    int block_buffers = 0;
    for (int b = 0; b < w->spec->buffer_count; b++) {
        if (twi_is_quantized(w->spec->buffer_dtype[b])) {
            write_block_buffer(w, b, block_buffers++ == 0);
            continue;
        }
        layout l = layout_of(w->spec, b);
        twi_line(w, "@group(0) @binding(%d) var<storage, %s> b%d: array<%s>;", b + 1,
                 b ? "read" : "read_write", b,
                 l.atomic       ? "atomic<u32>"
                 : l.words == 1 ? "u32"
                 : l.words == 2 ? "vec2u"
                                : "U");
        if (is_read(w->spec, b))
            write_readers(w, b, l);
        if (b == 0)
            write_writer(w, l);
    }
}

twi_phrase twi_load_text(const twi_spec *spec, int b, twi_reach reach, const char *at) {
    static const char *const readers[] = {[TWI_REACH_SHARED] = "U(read%d(%s))",
                                          [TWI_REACH_VECTOR] = "read%dx4(%s)",
                                          [TWI_REACH_EACH] = "read%d_each(%s)"};
    twi_phrase raw = twi_say(readers[reach], b, at);
    switch (spec->buffer_dtype[b]) {
    case TNW_U32:
    case TNW_U8:
        return raw;
    case TNW_BOOL:
        return twi_say("(%s != U())", raw.chars);
    case TNW_F16:
        return twi_say("unpack_f16(%s)", raw.chars);
    case TNW_BF16:
        return twi_say("unpack_bf16(%s)", raw.chars);
    default:
        return twi_say("bitcast<%s>(%s)", twi_vector_type(spec->buffer_dtype[b]), raw.chars);
    }
}

twi_phrase twi_raw_text(tnw_dtype dtype, const char *value) {
    switch (dtype) {
    case TNW_U32:
    case TNW_BOOL:
        return twi_say("U(%s)", value);
    case TNW_U8:
        return twi_say("(%s & U(255u))", value);
    case TNW_F16:
        return twi_say("pack_f16(%s)", value);
    case TNW_BF16:
        return twi_say("pack_bf16(%s)", value);
    default:
        return twi_say("bitcast<U>(%s)", value);
    }
}
