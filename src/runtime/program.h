/* Variables and recorded programs. */
#ifndef TWI_RUNTIME_PROGRAM_H
#define TWI_RUNTIME_PROGRAM_H

#include "runtime/runtime.h"

struct tnw_variable {
    size_t refs; /* the caller's, and those of programs; 0 in the static one */
    tnw_tensor *value;
    tnw_program *recorded_by; /* set while `value` is that recording's */
};

#define TWI_NO_SLOT UINT32_MAX

/* A tensor that goes into or out of each run. */
typedef struct twi_port {
    tnw_tensor *tensor; /* its stand-in; held only while recording */
    tnw_dtype dtype;
    twi_shape shape;
    twi_range range;
    uint32_t slot;
} twi_port;

typedef struct twi_variable_use {
    tnw_variable *variable;
    tnw_tensor *saved; /* the real value, while recording */
    twi_port before, after;
    bool assigned;
} twi_variable_use;

struct tnw_program {
    tnw_context *ctx; /* NULL in the static ones */
    twi_error failure;
    TWI_VECTOR(twi_port) inputs;
    TWI_VECTOR(twi_port) outputs;
    TWI_VECTOR(twi_variable_use) variables;
    twi_port guard; /* of dtype TNW_NO_DTYPE if there is none */
    twi_plan plan;
    uint64_t runs;
};

/* Called before a variable is read or assigned: a recording swaps its value for a stand-in. */
tnw_status twi_record_variable(tnw_variable *variable, twi_error *error);

/* Takes a reference to `value`, and drops that to the old one. */
void twi_variable_set(tnw_variable *variable, tnw_tensor *value);

#endif
