/* The names that the expression language knows without a binding. */
#include "cli/expr/value.h"

#include <math.h>

static const struct {
    const char *name;
    expr_kind kind;
    double number;
} constants[] = {
    {"None", EXPR_NONE, 0},
    {"newaxis", EXPR_NONE, 0},
    {"True", EXPR_BOOL, 1},
    {"False", EXPR_BOOL, 0},
    {"pi", EXPR_FLOAT, 3.14159265358979323846},
    {"e", EXPR_FLOAT, 2.71828182845904523536},
    {"inf", EXPR_FLOAT, (double)INFINITY},
    {"nan", EXPR_FLOAT, (double)NAN},
};

static const struct {
    const char *numpy_name;
    tnw_dtype dtype;
} dtypes[] = {
    {"float32", TNW_F32}, {"float16", TNW_F16}, {"bfloat16", TNW_BF16}, {"int32", TNW_I32},
    {"uint32", TNW_U32},  {"uint8", TNW_U8},    {"bool", TNW_BOOL},
};

bool expr_constant(expr_word name, expr_value *out) {
    for (size_t i = 0; i < TWI_COUNT(constants); i++) {
        if (expr_word_is(name, constants[i].name)) {
            *out = expr_number(constants[i].kind, constants[i].number, name.at);
            return true;
        }
    }
    for (size_t i = 0; i < TWI_COUNT(dtypes); i++) {
        if (expr_word_is(name, dtypes[i].numpy_name) ||
            expr_word_is(name, tnw_dtype_name(dtypes[i].dtype))) {
            *out = (expr_value){.kind = EXPR_DTYPE, .at = name.at, .dtype = dtypes[i].dtype};
            return true;
        }
    }
    return false;
}
