/* The holes of epilogue.wgsl. */
#include "kernels/matmul/gpu/gpu.h"

/* Names the sums for the epilogue, in which they count as declared. */
static twi_term declare_sums(void *user, const twi_term *args) {
    (void)args;
    twi_writer *w = user;
    w->written[twi_spec_anchor(w->spec)] = 1;
    if (twi_vector_sum(w->spec) >= 0)
        w->written[twi_vector_sum(w->spec)] = 1;
    return twi_text_term(twi_value_name(w, twi_spec_anchor(w->spec)));
}

/* The epilogue's loads that need no other value, from buffers that the kernel does not write. */
static twi_term list_early_loads(twi_writer *w) {
    const twi_spec *spec = w->spec;
    uint32_t written = twi_written_buffers(spec->instrs, spec->instr_count);
    bool listed[TWI_MAX_INSTRS] = {false};
    listed[spec->instr_count - 1] = true;
    for (int i = spec->instr_count; i-- > 0;) {
        const twi_instr *instr = &spec->instrs[i];
        bool is_sum = instr->kind == TWI_INSTR_MATMUL || instr->kind == TWI_INSTR_REDUCE;
        for (int a = 0; a < instr->arg_count && !is_sum; a++)
            listed[instr->args[a]] |= listed[i] || instr->kind == TWI_INSTR_STORE;
        listed[i] &= instr->kind == TWI_INSTR_LOAD && !instr->arg_count &&
                     spec->accesses[instr->access].index == TWI_NO_INDEX &&
                     !(written >> instr->buffer & 1);
    }
    return twi_list_where(&w->filler, listed, spec->instr_count);
}

static twi_term early_load(void *user, const twi_term *args) {
    twi_writer *w = user;
    int load = (int)args[0].number;
    return twi_text_term(twi_raw_load(w, load, twi_address, twi_stays_packed(w->spec, load)));
}

/* declare_loaded(load, raw) */
static twi_term declare_loaded(void *user, const twi_term *args) {
    twi_declare_fetched(user, (int)args[0].number, args[1].text);
    return TWI_WRITTEN;
}

void twi_define_epilogue_holes(twi_writer *w) {
    twi_term early_loads = list_early_loads(w);
    const twi_hole holes[] = {{"early_loads", early_loads},
                              {"has_early_loads", {early_loads.number > 0}},
                              {"early_load", .call = early_load},
                              {"declare_loaded", .call = declare_loaded},
                              {"declare_sums", .call = declare_sums}};
    twi_define(&w->filler, holes, TWI_COUNT(holes));
}
