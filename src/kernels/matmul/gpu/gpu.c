/* Products on a GPU: their names, their grids, and the holes of their shaders. */
#include "kernels/matmul/gpu/gpu.h"

static void name_variant(const twi_variant *v, twi_label *name) {
    if (v->scheme == TWI_MATMUL_TILES)
        twi_label_add(name, "tiles %dx%dx%d thread %dx%d unroll %d buffers %d", v->tile_m,
                      v->tile_n, v->tile_k, v->thread_m, v->thread_n, v->unroll, v->buffers);
    else if (v->scheme == TWI_MATMUL_UNITS)
        twi_label_add(name, "units %dx%dx%d subgroups %dx%d buffers %d", v->tile_m, v->tile_n,
                      v->tile_k, v->subgroups / v->warp_n, v->warp_n, v->buffers);
    else if (v->scheme == TWI_MATMUL_STREAM)
        twi_label_add(name, "stream threads %d lanes %d thread %dx%d unroll %d", v->threads,
                      v->lanes, v->thread_m, v->thread_n, v->unroll);
    else if (v->scheme == TWI_MATMUL_BLOCKS)
        twi_label_add(name, "blocks threads %d lanes %d rows %d", v->threads, v->lanes,
                      v->thread_n);
    else
        twi_label_add(name, "direct %s", v->scalars ? "naive" : "coalesced");
    twi_label_add(name, "%s splits %d", twi_variant_gap(v) > 1 ? " spread" : "", v->splits);
}

static void name_class(const twi_kernel *kernel, twi_label *name) {
    bool is_gemv = twi_is_block_gemv(kernel);
    twi_label_add(name, "%s", is_gemv ? "block_gemv" : "matmul");
    for (int role = TWI_ROLE_OUTER; role <= TWI_ROLE_INNER; role++)
        twi_label_add(name, "%c%lld", role ? 'x' : ' ', twi_class_of_role(kernel, (twi_role)role));
    for (int side = 0; side < 2; side++) {
        int operand = twi_kernel_operand(kernel, side);
        twi_label_main_load(name, kernel, operand);
        if (kernel->instrs[operand].kind != TWI_INSTR_LOAD)
            twi_label_length(name, kernel, operand);
    }
    if (twi_role_size(&kernel->space, TWI_ROLE_INNER) % 32)
        twi_label_add(name, " ragged");
    if (kernel->int8_activations && is_gemv)
        twi_label_add(name, " int8");
    if (twi_may_use_units(kernel))
        twi_label_add(name, " half");
}

static void specify(twi_spec *spec, const twi_kernel *kernel) {
    const twi_variant *v = &spec->variant;
    int first, gap = twi_variant_gap(v);
    twi_kernel merged = twi_with_merged_columns(kernel, gap, &first);
    twi_spec_lanes(spec, &merged, twi_last_dim(&kernel->space, TWI_ROLE_COL), gap);
    spec->lane_first = (uint8_t)first;
    twi_spec_fix_window(spec, kernel, twi_spec_first(spec, TWI_ROLE_INNER) + 1);
    for (int side = 0; side < 2; side++)
        twi_specify_operand(spec, kernel, side);
    spec->own[TWI_WHOLE_STEPS] =
        !twi_takes_steps(v) || twi_role_size(&kernel->space, TWI_ROLE_INNER) % v->tile_k == 0;
    spec->own[TWI_WHOLE_QUADS] = gap == 1 && kernel->space.extent[spec->lane_dim] % 4 == 0;
    spec->own[TWI_INT8_ACTIVATIONS] = kernel->int8_activations && v->scheme == TWI_MATMUL_BLOCKS;
}

/* slab_row(side, k): where row k starts in an operand's slab; see registers.wgsl. */
static twi_term slab_row(void *user, const twi_term *args) {
    const twi_spec *spec = ((twi_writer *)user)->spec;
    int64_t side = args[0].number, k = args[1].number;
    int64_t quads = (side ? spec->variant.tile_n : spec->variant.tile_m) / 4;
    int64_t skew = spec->own[TWI_K_VECTORS + side] ? k / 4 * twi_max(32 / spec->variant.tile_k, 1)
                   : spec->own[TWI_ALONG_K + side] ? k
                                                   : 0;
    return twi_number_term(k * quads + skew);
}

/* slab_vectors(side), and on matrix units slab_pitch(side). */
static twi_term slab_vectors(void *user, const twi_term *args) {
    const twi_spec *spec = ((twi_writer *)user)->spec;
    const twi_variant *v = &spec->variant;
    int side = (int)args[0].number;
    return twi_number_term(v->subgroups
                               ? twi_unit_slab_vectors(v, side, spec->own[TWI_K_VECTORS + side])
                               : twi_tile_vectors(side ? v->tile_n : v->tile_m, v->tile_k));
}

static twi_term slab_pitch(void *user, const twi_term *args) {
    const twi_spec *spec = ((twi_writer *)user)->spec;
    int side = (int)args[0].number;
    return twi_number_term(
        twi_unit_slab_pitch(&spec->variant, side, spec->own[TWI_K_VECTORS + side]));
}

static void write_shader(twi_writer *w) {
    static const char *const paths[] = {[TWI_MATMUL_TILES] = "kernels/matmul/gpu/wgsl/tiles.wgsl",
                                        [TWI_MATMUL_UNITS] = "kernels/matmul/gpu/wgsl/tiles.wgsl",
                                        [TWI_MATMUL_STREAM] = "kernels/matmul/gpu/wgsl/stream.wgsl",
                                        [TWI_MATMUL_BLOCKS] = "kernels/matmul/gpu/wgsl/blocks.wgsl",
                                        [TWI_MATMUL_DIRECT] =
                                            "kernels/matmul/gpu/wgsl/direct.wgsl"};
    const twi_spec *spec = w->spec;
    const twi_variant *v = &spec->variant;
    tnw_dtype sums = spec->instrs[twi_spec_anchor(spec)].dtype;
    const twi_hole holes[] = {
        {"sum_type", {.text = twi_vector_type(sums)}},
        {"is_float", {twi_is_float(sums)}},
        {"whole_steps", {spec->own[TWI_WHOLE_STEPS]}},
        {"whole_quads", {spec->own[TWI_WHOLE_QUADS]}},
        {"int8", {spec->own[TWI_INT8_ACTIVATIONS]}},
        {"vector_sum", {twi_vector_sum(spec)}},
        {"tile_m", {v->tile_m}},
        {"tile_n", {v->tile_n}},
        {"tile_k", {v->tile_k}},
        {"thread_m", {v->thread_m}},
        {"thread_n", {v->thread_n}},
        {"warp_n", {v->warp_n}},
        {"slabs", {v->buffers}},
        {"teams", {twi_max(v->teams, 1)}},
        {"lanes", {v->lanes}},
        {"scalars", {v->scalars}},
        {"staged_vectors", {twi_staged_vectors(v, spec->own[TWI_INT8_ACTIVATIONS])}},
        {"slab_row", .call = slab_row},
        {"slab_pitch", .call = slab_pitch},
        {"slab_vectors", .call = slab_vectors}};
    twi_define_operand_holes(w);
    twi_define_epilogue_holes(w);
    twi_fill(&w->filler, paths[v->scheme], holes, TWI_COUNT(holes));
}

/* The grid's columns include their padding. */
static twi_grid grid(const twi_kernel *kernel, const twi_variant *v, const twi_spec *spec) {
    (void)spec;
    int64_t batches = twi_role_size(&kernel->space, TWI_ROLE_OUTER);
    int64_t rows = twi_role_size(&kernel->space, TWI_ROLE_ROW);
    int64_t cols = twi_padded_columns(kernel, twi_variant_gap(v));
    int64_t inner = twi_role_size(&kernel->space, TWI_ROLE_INNER);
    int64_t step = 1, groups = twi_ceil_div(batches * rows * (cols / 4), v->threads);
    if (twi_is_tiled(v)) {
        step = v->tile_k;
        groups = batches * twi_ceil_div(rows, v->tile_m) * twi_ceil_div(cols, v->tile_n);
    } else if (v->scheme == TWI_MATMUL_STREAM) {
        step = v->tile_k;
        groups = batches * twi_ceil_div(cols, (int64_t)v->threads / v->lanes * v->thread_n);
    } else if (v->scheme == TWI_MATMUL_BLOCKS) {
        inner /= 32;
        step = v->lanes;
        groups = batches * rows * twi_ceil_div(cols, (int64_t)v->threads / v->lanes * v->thread_n);
    }
    return (twi_grid){.groups_per_piece = (uint32_t)groups,
                      .results = (uint32_t)batches,
                      .inner = (uint32_t)inner,
                      .span = twi_piece_span(kernel, inner, step),
                      .rows = (uint32_t)rows,
                      .cols = (uint32_t)cols};
}

static twi_cost cost(const twi_kernel *kernel, const twi_variant *v, const twi_grid *g) {
    double program = twi_program_seconds(kernel, v->scheme != TWI_MATMUL_DIRECT);
    if (twi_is_tiled(v)) { /* A tile costs the same however empty. */
        double flops = 2.0 * g->end_group * v->tile_m * v->tile_n * g->span;
        return twi_cost_up_to(kernel, TWI_LOAD_TILED, flops / TWI_REFERENCE_FLOPS + program);
    }
    /* With blocks, each row reads the weights again. */
    double weights = v->scheme == TWI_MATMUL_BLOCKS ? twi_ideal_seconds(kernel) * g->rows : 0;
    return twi_cost_up_to(kernel, TWI_LOAD_STREAMING, weights + program);
}

const twi_gpu_family twi_matmul_gpu = {.default_variant = twi_matmul_default_variant,
                                       .offer_variants = twi_matmul_offer_variants,
                                       .offer_strategy = twi_matmul_offer_strategy,
                                       .workgroup_bytes = twi_matmul_workgroup_bytes,
                                       .name_variant = name_variant,
                                       .name_class = name_class,
                                       .specify = specify,
                                       .write = write_shader,
                                       .grid = grid,
                                       .cost = cost};
