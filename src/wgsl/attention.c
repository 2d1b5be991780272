/* Attention on a GPU: the choice between its two schemes, and their text. The variant's tile_m
 * and tile_n are a workgroup's rows and keys, and thread_m and thread_n the two depths in vectors.
 */
#include "plan/attention.h"
#include "wgsl/writer.h"

#include <string.h>

extern const char twi_skeleton_attention_parts[], twi_skeleton_attention_place[],
    twi_skeleton_attention_tiles[], twi_skeleton_attention_stream[], twi_skeleton_attention_join[];

enum {
    STREAM_ROWS = 4,
    TEAM = 16,          /* threads; also the pieces that a join loads at once */
    GROUPS_WANTED = 256 /* to fill a large GPU */
};

/* Odd, so that neighbouring rows start in different memory banks. */
static int pitch_of(const twi_variant *v) { return (int)twi_max(v->thread_m, v->thread_n) | 1; }

static bool fits(const twi_variant *v, const tnw_device_info *device) {
    int vectors = v->tile_m == STREAM_ROWS
                      ? 4 * v->threads + 2 * v->threads / TEAM
                      : v->tile_n * pitch_of(v) + v->tile_m / 4 * (v->tile_n + 1) + v->threads;
    return v->threads <= device->max_invocations &&
           16u * (unsigned)(vectors + v->tile_m * pitch_of(v)) <= device->max_workgroup_bytes;
}

/* A piece is worth a second dispatch only if it saves several round trips to memory. */
static int64_t pieces_for(const twi_variant *v, const twi_space *space) {
    int64_t keys = space->extent[TWI_DIM_KEY];
    int64_t steps = twi_ceil_div(keys, v->tile_n);
    int64_t wanted = twi_min(GROUPS_WANTED / twi_attention_tiles(space, v->tile_m),
                             twi_min(steps, twi_max(TEAM, steps / 4)));
    return twi_max(steps > 4 ? wanted : 1, twi_ceil_div(keys, TWI_ATTENTION_PIECE_KEYS));
}

twi_variant twi_attention_variant(const twi_kernel *kernel, const tnw_device_info *device) {
    /* Threads, rows, keys and threads across; the last fits any device that attention fuses on. */
    static const uint16_t shapes[][4] = {{128, 32, 64, 16},
                                         {64, 32, 32, 8},
                                         {32, 16, 32, 8},
                                         {256, STREAM_ROWS, 64, TEAM},
                                         {128, STREAM_ROWS, 32, TEAM}};
    const twi_space *space = &kernel->space;
    twi_variant v = {TWI_SCHEME_ATTENTION, 64, .warp_n = TEAM, .splits = 1};
    if (kernel->family == TWI_FAMILY_JOIN)
        return v;
    v.thread_m = (uint16_t)(space->extent[TWI_DIM_DEPTH] / 4);
    v.thread_n = (uint16_t)(space->extent[TWI_DIM_VALUE_DEPTH] / 4);
    v.unroll = v.thread_m % 4 || device->kind == TNW_DEVICE_SOFTWARE_GPU ? 1 : 4;
    for (size_t i = twi_attention_rows(space) > 16 ? 0 : 3; i < TWI_COUNT(shapes); i++) {
        v.threads = shapes[i][0];
        v.tile_m = shapes[i][1];
        v.tile_n = shapes[i][2];
        v.warp_n = shapes[i][3];
        if (fits(&v, device))
            break;
    }
    v.splits = (uint16_t)twi_min(pieces_for(&v, space), UINT16_MAX);
    return v;
}

twi_grid twi_attention_grid(const twi_kernel *kernel, const twi_variant *v) {
    const twi_space *space = &kernel->space;
    int64_t results = twi_role_size(space, TWI_ROLE_OUTER);
    int64_t groups = kernel->family == TWI_FAMILY_JOIN ? twi_ceil_div(results / 4, v->threads)
                                                       : twi_attention_tiles(space, v->tile_m);
    return (twi_grid){.end_group = (uint32_t)(groups * kernel->splits),
                      .results = (uint32_t)results,
                      .inner = (uint32_t)kernel->splits,
                      .split_stride = (uint32_t)kernel->split_stride,
                      .groups_per_piece = (uint32_t)groups,
                      .rows = (uint32_t)twi_attention_rows(space)};
}

static int columns_of(const twi_variant *v) { return (int)twi_ceil_div(v->thread_n, v->warp_n); }

static int64_t copies(const twi_variant *v, char name) {
    switch (name) {
    case 'Q': /* a thread's loads of queries, keys and values */
        return twi_ceil_div((int64_t)v->tile_m * v->thread_m, v->threads);
    case 'K':
        return twi_ceil_div((int64_t)v->tile_n * v->thread_m, v->threads);
    case 'V':
        return twi_ceil_div((int64_t)v->tile_n * v->thread_n, v->threads);
    case 'A':
        return v->warp_n;
    case 'T':
        return v->threads / v->warp_n;
    case 'U':
        return v->unroll;
    case 'W':
        return (int64_t)v->unroll * columns_of(v);
    case 'C':
        return columns_of(v);
    case 'S':
        return (int64_t)4 * columns_of(v);
    default:
        return 4;
    }
}

/* Appends a skeleton, unrolling the lines from "#<name>" to "#", in which $I numbers the copy. */
static void write_unrolled(twi_writer *w, const char *skeleton) {
    for (const char *mark; (mark = strchr(skeleton, '#')) != NULL;) {
        const char *end = strchr(mark + 1, '#');
        twi_text_append(w->out, skeleton, (size_t)(mark - skeleton));
        twi_phrase body = twi_say("%.*s", (int)(end - mark - 2), mark + 2);
        for (int i = 0; i < copies(&w->spec->variant, mark[1]); i++)
            twi_fill(w->out, body.chars, (const char *const[]){"I", TWI_SAY("%d", i), NULL});
        skeleton = end + 1;
    }
    twi_text_add(w->out, skeleton);
}

/* Declares the buffers as for a program that loads from each. */
static void write_attention_buffers(const twi_writer *w) {
    twi_spec spec = *w->spec;
    spec.instr_count = spec.buffer_count - 1;
    for (uint8_t b = 0; b < spec.buffer_count; b++) {
        spec.accesses[b].reach = b < TWI_MASK ? TWI_REACH_VECTOR : TWI_REACH_EACH;
        if (b)
            spec.instrs[b - 1] = (twi_instr){TWI_INSTR_LOAD, .access = b, .buffer = b};
    }
    twi_write_buffers(&(twi_writer){.spec = &spec, .out = w->out});
}

/* at<b>(row, key) is where a depth starts, and load<b>(row or key, quad) gives a vector of it. */
static void write_loads(twi_writer *w, int b) {
    twi_line(w,
             "fn at%d(row: u32, key: u32) -> u32 { let r = min(row, P.rows - 1u); "
             "let c2 = r %% P.n2; let c3 = r / P.n2; let c5 = min(key, last_key); "
             "return P.a%d%s; }",
             b, b, twi_offset(w, b, ~(1u << TWI_DIM_DEPTH | 1u << TWI_DIM_VALUE_DEPTH)).chars);
    if (b < TWI_QUERIES || b > TWI_VALUES)
        return;
    /* The built-in may flush a subnormal, which is far less than a half's rounding of a score. */
    twi_phrase halves =
        twi_say("F(unpack2x16float(b%d[at / 4u].x), unpack2x16float(b%d[at / 4u].y))", b, b);
    twi_line(w, "fn load%d(i: u32, quad: u32) -> F { let at = at%d(i, i) + quad * 4u; return %s; }",
             b, b,
             w->spec->buffer_dtype[b] == TNW_F16
                 ? halves.chars
                 : twi_load_text(w->spec, b, TWI_REACH_VECTOR, "at").chars);
}

static void write_inputs(twi_writer *w) {
    const twi_spec *spec = w->spec;
    int last = spec->buffer_count - 1;
    bool has_offset = spec->buffer_dtype[last] == TNW_I32;
    write_attention_buffers(w);
    for (int b = 0; b <= last - has_offset; b++)
        write_loads(w, b);
    twi_line(w, "fn causal_offset() -> i32 { return bitcast<i32>(%s); }",
             has_offset ? TWI_SAY("read%d(P.a%d)", last, last) : "P.k1");
    twi_line(w, "fn with_mask(scores: F, key: u32) -> F {");
    if (last - has_offset == TWI_MASK)
        twi_line(w,
                 spec->buffer_dtype[TWI_MASK] == TNW_BOOL ? "return select(unseen(), scores, %s);"
                                                          : "return scores + %s;",
                 twi_load_text(spec, TWI_MASK, TWI_REACH_EACH,
                               "U(at4(rows.x, key), at4(rows.y, key), at4(rows.z, key), "
                               "at4(rows.w, key))")
                     .chars);
    else
        twi_line(w, "return scores;");
    twi_line(w, "}");
}

void twi_write_attention(twi_writer *w) {
    const twi_variant *v = &w->spec->variant;
    twi_line(
        w,
        "alias M = mat4x4f;\n"
        "const THREADS = %du; const ACROSS = %du; const TILE_ROWS = %du; const TILE_KEYS = %du;\n"
        "const QUADS = %du; const VALUE_QUADS = %du; const PITCH = %du; const COLUMNS = %du;\n"
        "const UNROLL = %du;",
        v->threads, v->warp_n, v->tile_m, v->tile_n, v->thread_m, v->thread_n, pitch_of(v),
        columns_of(v), v->unroll);
    if (v->tile_m) {
        write_inputs(w);
        twi_text_add(w->out, twi_skeleton_attention_parts);
    }
    twi_write_entry(w);
    if (v->tile_m)
        write_unrolled(w, twi_skeleton_attention_place);
    write_unrolled(w, !v->tile_m                 ? twi_skeleton_attention_join
                      : v->tile_m == STREAM_ROWS ? twi_skeleton_attention_stream
                                                 : twi_skeleton_attention_tiles);
}
