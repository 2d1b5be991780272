/* Reductions on a GPU: the holes of reduce.wgsl, and its grid. A stage goes by the number of its
 * REDUCE instruction. */
#include "kernels/reduce/gpu.h"

static const twi_instr *stage_of(const twi_writer *w, twi_term stage) {
    return &w->spec->instrs[stage.number];
}

static twi_term type(void *user, const twi_term *args) {
    return twi_text_term(twi_vector_type(stage_of(user, args[0])->dtype));
}

static twi_term identity(void *user, const twi_term *args) {
    /* For f32, i32 and u32. Through P.zero, as a constant infinity is an error. */
    static const uint32_t lowest[] = {0xff800000u, 0x80000000u, 0};
    static const uint32_t highest[] = {0x7f800000u, 0x7fffffffu, 0xffffffffu};
    twi_writer *w = user;
    const twi_instr *reduce = stage_of(w, args[0]);
    int column = reduce->dtype == TNW_F32 ? 0 : reduce->dtype == TNW_I32 ? 1 : 2;
    const char *vector = twi_vector_type(reduce->dtype);
    if (reduce->op == TWI_OP_ADD || reduce->op == TWI_OP_MUL)
        return twi_text_term(TWI_FORMAT(w, "%s(%d)", vector, reduce->op == TWI_OP_MUL));
    uint32_t bits = (reduce->op == TWI_OP_MAXIMUM ? lowest : highest)[column];
    return twi_text_term(TWI_FORMAT(w, "bitcast<%s>(U(0x%xu | P.zero))", vector, (unsigned)bits));
}

/* folded(stage, a, b) */
static twi_term folded(void *user, const twi_term *args) {
    const twi_instr *reduce = stage_of(user, args[0]);
    return twi_text_term(twi_op_text(user, reduce->op, reduce->dtype,
                                     (const char *const[]){args[1].text, args[2].text, ""}));
}

/* work_out_term(stage, copy) declares what the stage folds, and term(stage, copy) names it. */
static twi_term work_out_term(void *user, const twi_term *args) {
    twi_writer *w = user;
    w->copy = (int)args[1].number;
    twi_write_value(w, stage_of(w, args[0])->args[0]);
    return TWI_WRITTEN;
}

static twi_term term(void *user, const twi_term *args) {
    twi_writer *w = user;
    w->copy = (int)args[1].number;
    return twi_text_term(twi_value_name(w, stage_of(w, args[0])->args[0]));
}

/* Names a stage's result, which from now on counts as declared. */
static twi_term declare(void *user, const twi_term *args) {
    twi_writer *w = user;
    w->written[args[0].number] = 1;
    return twi_text_term(twi_value_name(w, (int)args[0].number));
}

static twi_term stages_before(void *user, const twi_term *args) {
    int stages = 0;
    for (int i = 0; i < args[0].number; i++)
        stages += ((twi_writer *)user)->spec->instrs[i].kind == TWI_INSTR_REDUCE;
    return twi_number_term(stages);
}

/* Declares the values before an instruction that stay the same along the inner range. */
static twi_term outer_values_before(void *user, const twi_term *args) {
    twi_writer *w = user;
    for (int i = 0; i < args[0].number; i++)
        if (!(w->spec->instrs[i].dims & w->copy_dims) && w->spec->instrs[i].kind != TWI_INSTR_BOUND)
            twi_write_value(w, i);
    return TWI_WRITTEN;
}

static twi_term forget_inner_values(void *user, const twi_term *args) {
    (void)args;
    twi_writer *w = user;
    for (int i = 0; i < w->spec->instr_count; i++)
        if (w->spec->instrs[i].dims & w->copy_dims)
            w->written[i] = 0;
    return TWI_WRITTEN;
}

enum { STORES_PER_ELEMENT, WHOLE_STEPS }; /* of twi_spec.own */

static void write_shader(twi_writer *w) {
    const twi_spec *spec = w->spec;
    bool is_stage[TWI_MAX_INSTRS];
    for (int i = 0; i < spec->instr_count; i++)
        is_stage[i] = spec->instrs[i].kind == TWI_INSTR_REDUCE;
    const twi_hole holes[] = {{"by_rows", {spec->variant.scheme == TWI_REDUCE_ROWS}},
                              {"alone", {spec->variant.scheme == TWI_REDUCE_WINDOWS}},
                              {"whole_steps", {spec->own[WHOLE_STEPS]}},
                              {"resident", {spec->variant.resident}},
                              {"stores_per_element", {spec->own[STORES_PER_ELEMENT]}},
                              {"instr_count", {spec->instr_count}},
                              {"stages", twi_list_where(&w->filler, is_stage, spec->instr_count)},
                              {"stages_before", .call = stages_before},
                              {"type", .call = type},
                              {"identity", .call = identity},
                              {"folded", .call = folded},
                              {"work_out_term", .call = work_out_term},
                              {"term", .call = term},
                              {"declare", .call = declare},
                              {"outer_values_before", .call = outer_values_before},
                              {"forget_inner_values", .call = forget_inner_values}};
    w->copy_dims = ~0u << twi_spec_first(spec, TWI_ROLE_INNER);
    twi_fill(&w->filler, "kernels/reduce/reduce.wgsl", holes, TWI_COUNT(holes));
}

static void specify(twi_spec *spec, const twi_kernel *kernel) {
    const twi_variant *v = &spec->variant;
    twi_spec_lanes(spec, kernel, twi_last_dim(&kernel->space, twi_reduce_lane_role(v->scheme)),
                   twi_reduce_lane_gap(kernel, v->scheme));
    if (v->scheme == TWI_REDUCE_WINDOWS) {
        twi_spec_fix_window(spec, kernel, twi_spec_first(spec, TWI_ROLE_INNER) + 1);
        spec->own[WHOLE_STEPS] = twi_role_size(&kernel->space, TWI_ROLE_INNER) % v->unroll == 0;
    }
    spec->own[STORES_PER_ELEMENT] = twi_stores_per_element(kernel);
    spec->variant.lanes = 0;
}

static int64_t workgroup_bytes(const twi_variant *v, const twi_kernel *kernel) {
    (void)kernel;
    return v->scheme == TWI_REDUCE_WINDOWS ? 0 : (int64_t)16 * v->threads;
}

static twi_grid grid(const twi_kernel *kernel, const twi_variant *v, const twi_spec *spec) {
    (void)spec;
    int64_t results = twi_reduce_size(kernel, v->scheme, TWI_ROLE_OUTER);
    int64_t inner = twi_reduce_size(kernel, v->scheme, TWI_ROLE_INNER);
    return (twi_grid){.groups_per_piece = (uint32_t)twi_ceil_div(results, v->threads / v->lanes),
                      .results = (uint32_t)results,
                      .inner = (uint32_t)inner,
                      .span = twi_piece_span(kernel, inner, (int64_t)v->lanes * v->unroll),
                      .lanes = v->lanes};
}

static twi_cost cost(const twi_kernel *kernel, const twi_variant *v, const twi_grid *g) {
    (void)v, (void)g;
    return twi_cost_up_to(kernel, TWI_LOAD_STREAMING, twi_program_seconds(kernel, false));
}

const twi_gpu_family twi_reduce_gpu = {.default_variant = twi_reduce_default_variant,
                                       .offer_variants = twi_reduce_offer_variants,
                                       .workgroup_bytes = workgroup_bytes,
                                       .name_variant = twi_reduce_name_variant,
                                       .name_class = twi_reduce_name_class,
                                       .specify = specify,
                                       .write = write_shader,
                                       .grid = grid,
                                       .cost = cost};
