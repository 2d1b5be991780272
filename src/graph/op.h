/* Elementwise ops, as listed in op_table.h. */
#ifndef TWI_GRAPH_OP_H
#define TWI_GRAPH_OP_H

typedef enum twi_op {
#define OP(id, ...) TWI_OP_##id,
#include "graph/op_table.h"
#undef OP
    TWI_OP_COUNT
} twi_op;

/* What an op takes, after promotion, and what it gives. */
typedef enum twi_rule {
    TWI_RULE_ANY,     /* any dtype; the same */
    TWI_RULE_NUMBER,  /* not bool; the same */
    TWI_RULE_BITS,    /* not floats; the same */
    TWI_RULE_INTEGER, /* integers; the same */
    TWI_RULE_FLOAT,   /* any, as a float; that float */
    TWI_RULE_COMPARE, /* any; bool */
    TWI_RULE_TEST,    /* any, as a float; bool */
    TWI_RULE_LOGIC,   /* any, as bool; bool */
    TWI_RULE_SELECT   /* a condition as bool, then any; the same */
} twi_rule;

typedef struct twi_op_info {
    const char *name;
    int arity;
    twi_rule rule;
} twi_op_info;

extern const twi_op_info twi_ops[TWI_OP_COUNT];

/* TWI_OP_COUNT if there is no such op. */
twi_op twi_op_named(const char *name);

#endif
