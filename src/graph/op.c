#include "graph/op.h"

#include <string.h>
#include <tenweft/elementwise.h>

const twi_op_info twi_ops[TWI_OP_COUNT] = {
#define OP(id, name, arity, rule, ...) {#name, arity, TWI_RULE_##rule},
#include "graph/op_table.h"
#undef OP
};

twi_op twi_op_named(const char *name) {
    for (int op = 0; name && op < TWI_OP_COUNT; op++)
        if (!strcmp(twi_ops[op].name, name))
            return (twi_op)op;
    return TWI_OP_COUNT;
}

const char *tnw_op_name(int index) {
    return index >= 0 && index < TWI_OP_COUNT ? twi_ops[index].name : NULL;
}

int tnw_op_arity(const char *name) {
    twi_op op = twi_op_named(name);
    return op == TWI_OP_COUNT ? 0 : twi_ops[op].arity;
}
