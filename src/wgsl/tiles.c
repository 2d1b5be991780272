/* The tiled matmul. A workgroup keeps a slab of each operand in workgroup memory, as [k][line / 4]
 * vectors, and each thread keeps its results in named registers. The next slab is fetched while
 * this one is multiplied. Loops are unrolled in the text, as drivers cannot unroll them through
 * what the WGSL compilers emit. */
#include "wgsl/writer.h"

extern const char twi_skeleton_tiles_place[];

/* How the threads share the loading of one operand's slab. An item is one vector of 4 lines at one
 * k, or a block of 4 such. */
typedef struct loader {
    char name;
    int buffer;
    int quads; /* vectors across the tile */
    bool along_k, vectors, blocks;
    int ks;      /* items along k */
    int items;   /* for each thread */
    bool ragged; /* some threads have no item in the last round */
} loader;

static loader loader_of(const twi_spec *spec, int side) {
    const twi_variant *v = &spec->variant;
    const twi_instr *load = twi_operand(spec, side);
    loader l = {"ab"[side], load->buffer, (side ? v->tile_n : v->tile_m) / 4};
    l.along_k = spec->accesses[load->access].along_k;
    l.vectors = spec->accesses[load->access].reach == TWI_REACH_VECTOR;
    l.blocks = l.along_k && l.vectors;
    l.ks = v->tile_k / (l.blocks ? 4 : 1);
    l.items = (int)twi_ceil_div((int64_t)l.ks * l.quads, v->threads);
    l.ragged = l.ks * l.quads % v->threads != 0;
    return l;
}

/* Where row k starts. The skew spreads the writes of neighbouring threads over the memory banks. */
static int row_start(const loader *l, int k) {
    if (!l->along_k)
        return k * l->quads;
    return k * l->quads + (l->blocks ? k / 4 * (int)twi_max(8 / l->ks, 1) : k);
}

static void write_item_setup(twi_writer *w, const loader *l, int item) {
    int threads = w->spec->variant.threads;
    twi_phrase name = twi_say("%c%d", l->name, item);
    const char *n = name.chars;
    /* If half the threads are enough for each operand, they take one each. */
    twi_line(w, "let item_%s = %s + %du;", n,
             l->name == 'b' && l->ragged ? TWI_SAY("(thread + %du) %% %du", threads / 2, threads)
                                         : "thread",
             item * threads);
    if (l->along_k)
        twi_line(w, "let k_%s = item_%s %% %du * %du; let quad_%s = item_%s / %du;", n, n, l->ks,
                 l->blocks ? 4 : 1, n, n, l->ks);
    else
        twi_line(w, "let k_%s = item_%s / %du; let quad_%s = item_%s %% %du;", n, n, l->quads, n, n,
                 l->quads);
    int step = l->blocks ? 4 : 1;
    twi_line(w, "let to_%s = k_%s / %du * %du + quad_%s;", n, n, step, row_start(l, step), n);
    twi_line(w, "let line_%s = first_%c + quad_%s * 4u;", n, l->name, n);
    if (l->vectors && !l->along_k)
        twi_line(w, "let from_%s = base_%c + %c_line(line_%s);", n, l->name, l->name, n);
    else
        twi_line(w,
                 "let from_%s = base_%c + U(%c_line(line_%s), %c_line(line_%s + 1u), "
                 "%c_line(line_%s + 2u), %c_line(line_%s + 3u));",
                 n, l->name, l->name, n, l->name, n, l->name, n, l->name, n);
    for (int part = 0; part < step; part++)
        twi_line(w, "var next_%s_%d: F;", n, part);
}

static bool open_item(twi_writer *w, const loader *l, int item) {
    bool guarded = l->ragged && item == l->items - 1;
    if (guarded)
        twi_line(w, "if (item_%c%d < %du) {", l->name, item, l->ks * l->quads);
    return guarded;
}

/* Loads into registers the slab that starts at `k`. */
static void write_fetch(twi_writer *w, const loader *l, const char *k) {
    for (int item = 0; item < l->items; item++) {
        twi_phrase name = twi_say("%c%d", l->name, item);
        const char *n = name.chars;
        bool guarded = open_item(w, l, item);
        for (int part = 0; part < (l->blocks ? 4 : 1); part++) {
            twi_phrase at = twi_say("from_%s%s + %c_depth(%s + k_%s)", n,
                                    l->blocks ? TWI_SAY(".%c", "xyzw"[part]) : "", l->name, k, n);
            twi_line(w, "next_%s_%d = %s;", n, part,
                     twi_load_text(w->spec, l->buffer,
                                   l->vectors ? TWI_REACH_VECTOR : TWI_REACH_EACH, at.chars)
                         .chars);
        }
        if (guarded)
            twi_line(w, "}");
    }
}

/* Moves the slab that starts at `k` from registers to workgroup memory, with zeros past the end. */
static void write_put(twi_writer *w, const loader *l, const char *k) {
    for (int item = 0; item < l->items; item++) {
        twi_phrase name = twi_say("%c%d", l->name, item);
        const char *n = name.chars;
        bool guarded = open_item(w, l, item);
        for (int part = 0; part < (l->blocks ? 4 : 1); part++) {
            char c = "xyzw"[part];
            twi_phrase value = twi_say("next_%s_0", n);
            if (l->blocks)
                value = twi_say("F(next_%s_0.%c, next_%s_1.%c, next_%s_2.%c, next_%s_3.%c)", n, c,
                                n, c, n, c, n, c);
            if (!w->spec->whole_steps)
                value =
                    twi_say("select(F(), %s, %s + k_%s + %du < P.inner)", value.chars, k, n, part);
            twi_line(w, "slab_%c[half_%c + to_%s + %du] = %s;", l->name, l->name, n,
                     part * l->quads, value.chars);
        }
        if (guarded)
            twi_line(w, "}");
    }
}

/* Odd rows run backwards, and keep their sums so. Each multiply-add then shares an operand with the
 * one before, which a GPU need not fetch again. */
static const char *direction(int row) { return row % 2 ? ".wzyx" : ""; }

static void write_row(twi_writer *w, int k, int row) {
    int quads = w->spec->variant.thread_n / 4;
    for (int i = 0; i < quads; i++) {
        int j = row % 2 ? quads - 1 - i : i;
        twi_line(w, "sum%d_%d = fma(a%d_%d.%.4s, b%d_%d%s, sum%d_%d);", row, j, k, row / 4,
                 &"xxxxyyyyzzzzwwww"[row % 4 * 4], k, j, direction(row), row, j);
    }
}

/* What round r of a rolled loop adds to a place in the slab. Blocks are skewed every fourth row. */
static twi_phrase round_start(const loader *l, int unroll) {
    if (l->blocks && unroll < 4)
        return twi_say(" + r / %du * %du + r %% %du * %du", 4 / unroll, row_start(l, 4), 4 / unroll,
                       row_start(l, unroll));
    return twi_say(" + r * %du", row_start(l, unroll));
}

static void write_products(twi_writer *w, const loader *loaders) {
    const twi_variant *v = &w->spec->variant;
    int down = v->tile_m / v->thread_m;
    int across = v->tile_n / v->thread_n;
    bool rolled = v->unroll < v->tile_k;
    if (rolled)
        twi_line(w, "for (var r = 0u; r < %du; r++) {", v->tile_k / v->unroll);
    twi_line(w, "let at_a = half_a + y%s;",
             rolled ? round_start(&loaders[0], v->unroll).chars : "");
    twi_line(w, "let at_b = half_b + x%s;",
             rolled ? round_start(&loaders[1], v->unroll).chars : "");
    for (int k = 0; k < v->unroll; k++) {
        for (int i = 0; i < v->thread_m / 4; i++)
            twi_line(w, "let a%d_%d = slab_a[at_a + %du];", k, i,
                     row_start(&loaders[0], k) + i * down);
        for (int j = 0; j < v->thread_n / 4; j++)
            twi_line(w, "let b%d_%d = slab_b[at_b + %du];", k, j,
                     row_start(&loaders[1], k) + j * across);
        for (int row = 0; row < v->thread_m; row++)
            write_row(w, k, row);
    }
    if (rolled)
        twi_line(w, "}");
}

static void write_main_loop(twi_writer *w, const loader *loaders) {
    const twi_variant *v = &w->spec->variant;
    twi_line(w, "if (begin < end) {");
    for (int side = 0; side < 2; side++)
        write_fetch(w, &loaders[side], "begin");
    twi_line(w, "}");
    twi_line(w, "for (var k = begin; k < end; k += %du) {", v->tile_k);
    for (int side = 0; side < 2; side++)
        write_put(w, &loaders[side], "k");
    twi_line(w, "workgroupBarrier();");
    twi_line(w, "if (k + %du < end) {", v->tile_k);
    for (int side = 0; side < 2; side++)
        write_fetch(w, &loaders[side], TWI_SAY("k + %du", v->tile_k));
    twi_line(w, "}");
    write_products(w, loaders);
    if (v->buffers == 2)
        twi_line(w, "half_a ^= %du; half_b ^= %du;", twi_tile_vectors(v->tile_m, v->tile_k),
                 twi_tile_vectors(v->tile_n, v->tile_k));
    else
        twi_line(w, "workgroupBarrier();");
    twi_line(w, "}");
}

void twi_write_tiles(twi_writer *w) {
    const twi_variant *v = &w->spec->variant;
    const loader loaders[] = {loader_of(w->spec, 0), loader_of(w->spec, 1)};
    int down = v->tile_m / v->thread_m;
    int across = v->tile_n / v->thread_n;
    twi_write_product_parts(w);
    twi_line(w, "const TILE_M = %du; const TILE_N = %du; const ACROSS = %du; const WARP_N = %du;",
             v->tile_m, v->tile_n, across, v->warp_n);
    for (int side = 0; side < 2; side++)
        twi_line(w, "var<workgroup> slab_%c: array<F, %d>;", loaders[side].name,
                 v->buffers * twi_tile_vectors(loaders[side].quads * 4, v->tile_k));
    twi_write_entry(w);
    twi_text_add(w->out, twi_skeleton_tiles_place);
    for (int side = 0; side < 2; side++)
        for (int item = 0; item < loaders[side].items; item++)
            write_item_setup(w, &loaders[side], item);
    for (int row = 0; row < v->thread_m; row++)
        for (int j = 0; j < v->thread_n / 4; j++)
            twi_line(w, "var sum%d_%d = F();", row, j);
    write_main_loop(w, loaders);
    /* A sum that is stored as it is must lie in an aligned group of registers, where it conflicts
     * with its operands' banks. Adding a zero that the compiler cannot see frees it. */
    twi_line(w, "let zero = bitcast<f32>(P.zero);");
    for (int row = 0; row < v->thread_m; row++)
        for (int j = 0; j < v->thread_n / 4; j++)
            twi_line(w,
                     "finish(piece, batch, first_a + y * 4u + %du, first_b / 4u + x + %du, "
                     "sum%d_%d%s + zero);",
                     row / 4 * down * 4 + row % 4, j * across, row, j, direction(row));
    twi_line(w, "}");
}
