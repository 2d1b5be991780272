/* The functions and attributes of the expression language. */
#include "cli/expr/value.h"

#include <string.h>

enum { MAX_PARAMETERS = 4 };

typedef tnw_tensor *reduction(tnw_tensor *x, const int64_t *axes, int count, bool keepdims);
typedef struct call call;

typedef struct function {
    const char *name;
    tnw_tensor *(*run)(const call *c);
    int required;
    const char *parameters[MAX_PARAMETERS]; /* "*name" also takes all further arguments */
    reduction *reduce;
} function;

struct call {
    expr_state *state;
    const function *function;
    expr_value args[MAX_PARAMETERS];
    bool bound[MAX_PARAMETERS];
};

/* ---- Arguments ---- */

static bool given(const call *c, int i) { return c->args[i].kind != EXPR_NONE; }

static tnw_tensor *tensor(const call *c, int i) { return expr_to_tensor(c->state, c->args[i]); }

static tnw_tensor *operand(const call *c, int i) { return expr_to_operand(c->state, c->args[i]); }

static expr_integers integers(const call *c, int i) {
    return expr_to_integers(c->state, c->args[i]);
}

static double number_or(const call *c, int i, double otherwise) {
    return given(c, i) ? expr_to_number(c->state, c->args[i]) : otherwise;
}

static double element_or(const call *c, int i, tnw_dtype dtype, double otherwise) {
    return given(c, i) ? expr_to_element(c->state, c->args[i], dtype) : otherwise;
}

static int axis(const call *c, int i) { return expr_to_axis(c->state, c->args[i]); }

/* An axis of None is refused, as NumPy takes it for the flattened tensor and not for the default.
 */
static int axis_or(const call *c, int i, int otherwise) {
    return c->bound[i] ? axis(c, i) : otherwise;
}

static tnw_dtype dtype_or(const call *c, int i, tnw_dtype otherwise) {
    return given(c, i) ? expr_to_dtype(c->state, c->args[i]) : otherwise;
}

/* ---- Elementwise ops and reductions ---- */

static tnw_tensor *run_elementwise(const call *c) {
    return expr_apply(c->state, c->function->name, c->args, c->function->required);
}

static tnw_tensor *run_clip(const call *c) {
    tnw_tensor *x = tensor(c, 0);
    x = given(c, 1) ? tnw_maximum(x, operand(c, 1)) : x;
    return given(c, 2) ? tnw_minimum(x, operand(c, 2)) : x;
}

static tnw_tensor *run_leaky_relu(const call *c) {
    return tnw_leaky_relu(tensor(c, 0), element_or(c, 1, TNW_F32, 0.01));
}

static tnw_tensor *run_matmul(const call *c) { return tnw_matmul(tensor(c, 0), tensor(c, 1)); }

static expr_integers reduced_axes(const call *c) {
    return given(c, 1) ? integers(c, 1) : (expr_integers){.count = -1};
}

static tnw_tensor *run_reduction(const call *c) {
    expr_integers axes = reduced_axes(c);
    return c->function->reduce(tensor(c, 0), given(c, 1) ? axes.values : NULL, axes.count,
                               number_or(c, 2, 0) != 0);
}

static tnw_tensor *variance(const call *c, tnw_tensor *x) {
    expr_integers axes = reduced_axes(c);
    return tnw_var(x, given(c, 1) ? axes.values : NULL, axes.count, number_or(c, 2, 0) != 0,
                   number_or(c, 3, 0));
}

static tnw_tensor *run_var(const call *c) { return variance(c, tensor(c, 0)); }

/* In f32, as a half may hold the root but not the variance. */
static tnw_tensor *run_std(const call *c) {
    tnw_tensor *x = tensor(c, 0);
    tnw_dtype dtype = tnw_tensor_dtype(x);
    if (dtype != TNW_F16 && dtype != TNW_BF16)
        return tnw_sqrt(variance(c, x));
    return tnw_cast(tnw_sqrt(variance(c, tnw_cast(x, TNW_F32))), dtype);
}

static tnw_tensor *any(tnw_tensor *x, const int64_t *axes, int count, bool keepdims) {
    return tnw_cast(tnw_sum(tnw_cast(x, TNW_BOOL), axes, count, keepdims), TNW_BOOL);
}

static tnw_tensor *all(tnw_tensor *x, const int64_t *axes, int count, bool keepdims) {
    return tnw_logical_not(any(tnw_logical_not(x), axes, count, keepdims));
}

static tnw_tensor *run_softmax(const call *c) {
    return tnw_softmax(tensor(c, 0), axis_or(c, 1, -1));
}

static tnw_tensor *run_log_softmax(const call *c) {
    return tnw_log_softmax(tensor(c, 0), axis_or(c, 1, -1));
}

static tnw_tensor *flatten(tnw_tensor *x) { return tnw_reshape(x, TNW_SHAPE(tnw_numel(x))); }

static tnw_tensor *run_cumsum(const call *c) {
    tnw_tensor *x = tensor(c, 0);
    return given(c, 1) ? tnw_cumsum(x, axis(c, 1)) : tnw_cumsum(flatten(x), 0);
}

static tnw_tensor *run_sort(const call *c) {
    return tnw_sort(tensor(c, 0), axis_or(c, 1, -1), false);
}

/* ---- Shapes and indexing ---- */

static tnw_tensor *reverse_axes(tnw_tensor *x) {
    int64_t axes[TNW_MAX_RANK] = {0};
    int rank = tnw_rank(x);
    for (int i = 0; i < rank; i++)
        axes[i] = rank - 1 - i;
    return tnw_permute(x, axes, rank);
}

static tnw_tensor *run_flatten(const call *c) { return flatten(tensor(c, 0)); }

static tnw_tensor *run_reshape(const call *c) {
    expr_integers shape = integers(c, 1);
    return tnw_reshape(tensor(c, 0), shape.values, shape.count);
}

static tnw_tensor *run_broadcast_to(const call *c) {
    expr_integers shape = integers(c, 1);
    return tnw_broadcast_to(tensor(c, 0), shape.values, shape.count);
}

static tnw_tensor *run_transpose(const call *c) {
    if (!given(c, 1))
        return reverse_axes(tensor(c, 0));
    expr_integers axes = integers(c, 1);
    return tnw_permute(tensor(c, 0), axes.values, axes.count);
}

static tnw_tensor *run_swapaxes(const call *c) {
    return tnw_transpose(tensor(c, 0), axis(c, 1), axis(c, 2));
}

static tnw_tensor *run_expand_dims(const call *c) {
    return tnw_expand_dims(tensor(c, 0), axis(c, 1));
}

static tnw_tensor *run_squeeze(const call *c) {
    tnw_tensor *x = tensor(c, 0);
    if (given(c, 1))
        return tnw_squeeze(x, axis(c, 1));
    for (int i = tnw_rank(x) - 1; i >= 0; i--)
        x = tnw_dim(x, i) == 1 ? tnw_squeeze(x, i) : x;
    return x;
}

static tnw_tensor *run_concat(const call *c) {
    return expr_join(c->state, c->args[0], axis_or(c, 1, 0), false);
}

static tnw_tensor *run_stack(const call *c) {
    return expr_join(c->state, c->args[0], axis_or(c, 1, 0), true);
}

/* The widths before and after one axis, from one number or two. */
static void add_widths(expr_state *state, expr_value given_widths, expr_integers *widths) {
    expr_integers pair = expr_to_integers(state, given_widths);
    if (pair.count != 1 && pair.count != 2)
        expr_fail(state, given_widths.at, "expected one width, or a pair (before, after)");
    widths->values[widths->count++] = pair.values[0];
    widths->values[widths->count++] = pair.values[pair.count == 2];
}

/* As in NumPy, one width or one pair of widths serves every axis. */
static tnw_tensor *run_pad(const call *c) {
    tnw_tensor *x = tensor(c, 0);
    expr_value all_widths = c->args[1];
    bool has_rows = expr_is_sequence(all_widths) && all_widths.count > 1 &&
                    expr_is_sequence(all_widths.first->value);
    if (has_rows && all_widths.count != tnw_rank(x))
        expr_fail(c->state, all_widths.at, "expected a pair of widths for each of the %d axes",
                  tnw_rank(x));
    const expr_item *row = has_rows ? all_widths.first : NULL;
    expr_integers widths = {0};
    for (int i = 0; i < tnw_rank(x); i++, row = row ? row->next : NULL)
        add_widths(c->state, row ? row->value : all_widths, &widths);
    return tnw_pad(x, widths.values, widths.count, element_or(c, 2, tnw_tensor_dtype(x), 0));
}

static tnw_tensor *run_take(const call *c) {
    tnw_tensor *x = tensor(c, 0);
    return given(c, 2) ? tnw_take(x, tensor(c, 1), axis(c, 2))
                       : tnw_take(flatten(x), tensor(c, 1), 0);
}

static tnw_tensor *run_gather(const call *c) {
    return tnw_gather(tensor(c, 0), tensor(c, 1), axis_or(c, 2, -1));
}

static tnw_tensor *run_scatter_add(const call *c) {
    return tnw_scatter_add(tensor(c, 0), tensor(c, 1), operand(c, 2), axis_or(c, 3, -1));
}

/* ---- Creation and conversion ---- */

static tnw_tensor *run_cast(const call *c) {
    if (given(c, 1) || c->function->required == 2)
        return expr_to_typed(c->state, c->args[0], expr_to_dtype(c->state, c->args[1]));
    tnw_tensor *x = tensor(c, 0);
    return tnw_cast(x, tnw_tensor_dtype(x));
}

static tnw_tensor *run_dequantize(const call *c) { return tnw_dequantize(tensor(c, 0)); }

static tnw_tensor *filled(const call *c, tnw_dtype dtype, double value) {
    expr_integers shape = integers(c, 0);
    return tnw_full(c->state->ctx, dtype, shape.values, shape.count, value);
}

static tnw_tensor *run_zeros(const call *c) { return filled(c, dtype_or(c, 1, TNW_F32), 0); }

static tnw_tensor *run_ones(const call *c) { return filled(c, dtype_or(c, 1, TNW_F32), 1); }

static tnw_tensor *run_full(const call *c) {
    tnw_dtype dtype = dtype_or(c, 2, expr_dtype_of_number(c->args[1]));
    return filled(c, dtype, expr_to_element(c->state, c->args[1], dtype));
}

static tnw_tensor *run_arange(const call *c) {
    tnw_dtype natural = TNW_I32;
    for (int i = 0; i < 3; i++)
        natural = c->args[i].kind == EXPR_FLOAT ? TNW_F32 : natural;
    double first = expr_to_number(c->state, c->args[0]);
    tnw_dtype dtype = dtype_or(c, 3, natural);
    for (int i = 0; i < 2 && (dtype == TNW_F32 || dtype == TNW_F16 || dtype == TNW_BF16); i++)
        element_or(c, i, dtype, 0); /* for its check of the range */
    return tnw_arange(c->state->ctx, dtype, given(c, 1) ? first : 0, number_or(c, 1, first),
                      number_or(c, 2, 1));
}

/* ---- The table. The elementwise ops come from the library's own. ---- */

static const function functions[] = {
    {"clip", run_clip, 1, {"x", "min", "max"}, NULL},
    {"leaky_relu", run_leaky_relu, 1, {"x", "negative_slope"}, NULL},
    {"matmul", run_matmul, 2, {"a", "b"}, NULL},
    {"sum", run_reduction, 1, {"x", "axis", "keepdims"}, tnw_sum},
    {"prod", run_reduction, 1, {"x", "axis", "keepdims"}, tnw_prod},
    {"mean", run_reduction, 1, {"x", "axis", "keepdims"}, tnw_mean},
    {"min", run_reduction, 1, {"x", "axis", "keepdims"}, tnw_min},
    {"max", run_reduction, 1, {"x", "axis", "keepdims"}, tnw_max},
    {"argmin", run_reduction, 1, {"x", "axis", "keepdims"}, tnw_argmin},
    {"argmax", run_reduction, 1, {"x", "axis", "keepdims"}, tnw_argmax},
    {"any", run_reduction, 1, {"x", "axis", "keepdims"}, any},
    {"all", run_reduction, 1, {"x", "axis", "keepdims"}, all},
    {"var", run_var, 1, {"x", "axis", "keepdims", "ddof"}, NULL},
    {"std", run_std, 1, {"x", "axis", "keepdims", "ddof"}, NULL},
    {"softmax", run_softmax, 1, {"x", "axis"}, NULL},
    {"log_softmax", run_log_softmax, 1, {"x", "axis"}, NULL},
    {"cumsum", run_cumsum, 1, {"x", "axis"}, NULL},
    {"sort", run_sort, 1, {"x", "axis"}, NULL},
    {"flatten", run_flatten, 1, {"x"}, NULL},
    {"reshape", run_reshape, 2, {"x", "*shape"}, NULL},
    {"broadcast_to", run_broadcast_to, 2, {"x", "shape"}, NULL},
    {"transpose", run_transpose, 1, {"x", "*axes"}, NULL},
    {"swapaxes", run_swapaxes, 3, {"x", "axis1", "axis2"}, NULL},
    {"expand_dims", run_expand_dims, 2, {"x", "axis"}, NULL},
    {"squeeze", run_squeeze, 1, {"x", "axis"}, NULL},
    {"concat", run_concat, 1, {"tensors", "axis"}, NULL},
    {"stack", run_stack, 1, {"tensors", "axis"}, NULL},
    {"pad", run_pad, 2, {"x", "pad_width", "constant_values"}, NULL},
    {"take", run_take, 2, {"x", "indices", "axis"}, NULL},
    {"gather", run_gather, 2, {"x", "indices", "axis"}, NULL},
    {"scatter_add", run_scatter_add, 3, {"x", "indices", "values", "axis"}, NULL},
    {"cast", run_cast, 2, {"x", "dtype"}, NULL},
    {"array", run_cast, 1, {"x", "dtype"}, NULL},
    {"dequantize", run_dequantize, 1, {"x"}, NULL},
    {"zeros", run_zeros, 1, {"shape", "dtype"}, NULL},
    {"ones", run_ones, 1, {"shape", "dtype"}, NULL},
    {"full", run_full, 2, {"shape", "fill_value", "dtype"}, NULL},
    {"arange", run_arange, 1, {"start", "stop", "step", "dtype"}, NULL},
};

/* NumPy's name, then ours. */
static const char *const aliases[][2] = {
    {"absolute", "abs"},      {"arccos", "acos"},
    {"arccosh", "acosh"},     {"arcsin", "asin"},
    {"arcsinh", "asinh"},     {"arctan", "atan"},
    {"arctan2", "atan2"},     {"arctanh", "atanh"},
    {"astype", "cast"},       {"concatenate", "concat"},
    {"divide", "div"},        {"invert", "bitwise_not"},
    {"mod", "remainder"},     {"left_shift", "shift_left"},
    {"multiply", "mul"},      {"negative", "neg"},
    {"permute", "transpose"}, {"power", "pow"},
    {"ravel", "flatten"},     {"right_shift", "shift_right"},
    {"subtract", "sub"},      {"take_along_axis", "gather"},
};

static bool find_function(expr_word name, function *out) {
    for (size_t i = 0; i < TWI_COUNT(aliases); i++)
        if (expr_word_is(name, aliases[i][0]))
            name = (expr_word){aliases[i][1], (int)strlen(aliases[i][1]), name.at};
    for (size_t i = 0; i < TWI_COUNT(functions); i++) {
        if (expr_word_is(name, functions[i].name)) {
            *out = functions[i];
            return true;
        }
    }
    for (int i = 0; tnw_op_name(i); i++) {
        const char *op = tnw_op_name(i);
        if (expr_word_is(name, op)) {
            *out = (function){op, run_elementwise, tnw_op_arity(op), {"a", "b", "c"}, NULL};
            out->parameters[out->required] = NULL;
            return true;
        }
    }
    return false;
}

/* ---- Calls ---- */

static const char *parameter_name(const function *f, int i) {
    return f->parameters[i] + (f->parameters[i][0] == '*');
}

/* The parameter that an argument fills, or -1 after a fault. */
static int find_parameter(const call *c, const expr_item *item, int position) {
    const function *f = c->function;
    expr_word keyword = item->keyword;
    int i = 0;
    for (; i < MAX_PARAMETERS && f->parameters[i]; i++)
        if (keyword.length ? expr_word_is(keyword, parameter_name(f, i)) : i == position)
            return i;
    if (keyword.length)
        expr_fail(c->state, keyword.at, "%s has no parameter '%.*s'", f->name, keyword.length,
                  keyword.chars);
    else
        expr_fail(c->state, item->value.at, "too many arguments: %s takes %d", f->name, i);
    return -1;
}

/* Packs `*item` and the positional arguments after it, and leaves `*item` at the last of them. */
static expr_value pack_rest(expr_state *state, const expr_item **item) {
    expr_value rest = expr_sequence(EXPR_TUPLE, (*item)->value.at);
    expr_append(state, &rest, (*item)->value, (expr_word){0});
    while ((*item)->next && !(*item)->next->keyword.length) {
        *item = (*item)->next;
        expr_append(state, &rest, (*item)->value, (expr_word){0});
    }
    return rest.count == 1 ? rest.first->value : rest;
}

/* NumPy has other parameters before keepdims, so a bare number there was meant for one of those. */
static bool is_flag(const expr_item *item) {
    return item->value.kind == EXPR_BOOL ||
           (item->value.kind == EXPR_INTEGER && item->keyword.length);
}

static void bind_arguments(call *c, expr_value arguments, size_t at) {
    const function *f = c->function;
    bool *bound = c->bound;
    int position = 0;
    for (const expr_item *item = arguments.first; item; item = item->next) {
        int i = find_parameter(c, item, position++);
        if (i < 0)
            return;
        if (bound[i])
            expr_fail(c->state, item->keyword.at, "'%s' is given twice", parameter_name(f, i));
        if (strcmp(f->parameters[i], "keepdims") == 0 && !is_flag(item))
            expr_fail_kind(c->state, item->value, "True or False for keepdims");
        c->args[i] = f->parameters[i][0] == '*' ? pack_rest(c->state, &item) : item->value;
        bound[i] = true;
    }
    for (int i = 0; i < f->required; i++)
        if (!bound[i])
            expr_fail(c->state, at, "%s needs the argument '%s'", f->name, parameter_name(f, i));
}

expr_value expr_call(expr_state *state, expr_word name, expr_value arguments) {
    function f;
    if (!find_function(name, &f))
        return expr_fail(state, name.at, "unknown function '%.*s'", name.length, name.chars);
    call c = {.state = state, .function = &f};
    bind_arguments(&c, arguments, name.at);
    return expr_result(state, state->failed ? NULL : f.run(&c), name.at);
}

static expr_value shape_of(expr_state *state, const tnw_tensor *t, size_t at) {
    expr_value shape = expr_sequence(EXPR_TUPLE, at);
    for (int i = 0; i < tnw_rank(t); i++)
        expr_append(state, &shape, expr_number(EXPR_INTEGER, (double)tnw_dim(t, i), at),
                    (expr_word){0});
    return shape;
}

expr_value expr_attribute(expr_state *state, expr_value x, expr_word name) {
    tnw_tensor *t = expr_to_tensor(state, x);
    expr_result(state, t, x.at);
    if (expr_word_is(name, "T"))
        return expr_result(state, reverse_axes(t), name.at);
    if (expr_word_is(name, "mT"))
        return expr_result(state, tnw_transpose(t, -1, -2), name.at);
    if (expr_word_is(name, "shape"))
        return shape_of(state, t, name.at);
    if (expr_word_is(name, "ndim"))
        return expr_number(EXPR_INTEGER, tnw_rank(t), name.at);
    if (expr_word_is(name, "size"))
        return expr_number(EXPR_INTEGER, (double)tnw_numel(t), name.at);
    if (expr_word_is(name, "dtype"))
        return (expr_value){.kind = EXPR_DTYPE, .at = name.at, .dtype = tnw_tensor_dtype(t)};
    return expr_fail(state, name.at, "unknown attribute '%.*s'", name.length, name.chars);
}
