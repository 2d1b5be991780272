/* Tensors whose elements follow from their positions, and triangles cut out by position. */
#include "ops/array/array.h"

#include "base/system/float_mode.h"

static tnw_dtype or_f32(tnw_dtype dtype) { return dtype ? dtype : TNW_F32; }

static tnw_tensor *filled_like(const char *name, tnw_tensor *x, double value, tnw_dtype dtype) {
    TWI_REQUIRE(name, x);
    return tnw_full(twi_context_of(x), dtype ? dtype : twi_value_dtype(x), x->shape.size,
                    x->shape.rank, value);
}

tnw_tensor *tnw_full_like(tnw_tensor *x, double value, tnw_dtype dtype) {
    return filled_like("full_like", x, value, dtype);
}

tnw_tensor *tnw_zeros_like(tnw_tensor *x, tnw_dtype dtype) {
    return filled_like("zeros_like", x, 0, dtype);
}

tnw_tensor *tnw_ones_like(tnw_tensor *x, tnw_dtype dtype) {
    return filled_like("ones_like", x, 1, dtype);
}

static tnw_tensor *bad_size(tnw_context *ctx, const char *name, int64_t size) {
    if (size >= 0 && size <= INT32_MAX)
        return NULL;
    return twi_refuse(ctx, TNW_ERROR_VALUE,
                      "%s: a size cannot be negative or over 2^31 - 1, as %lld is", name,
                      (long long)size);
}

tnw_tensor *tnw_linspace(tnw_context *ctx, tnw_dtype dtype, double start, double stop, int64_t num,
                         bool endpoint) {
    tnw_tensor *bad = bad_size(ctx, "linspace", num);
    if (bad)
        return bad;
    int64_t steps = twi_max(endpoint ? num - 1 : num, 1);
    volatile double step = stop; /* which keeps the arithmetic within the mode */
    TWI_IN_DEFAULT_MODE(step = (step - start) / (double)steps);
    tnw_scope scope = tnw_scope_begin(ctx);
    tnw_tensor *index = twi_iota(ctx, &(twi_shape){1, {num}});
    /* Counting from the nearer end makes both ends exact. */
    tnw_tensor *rising = tnw_add(twi_number(index, start), twi_times(index, step));
    tnw_tensor *left = tnw_sub(twi_integer(index, steps), index);
    tnw_tensor *falling = tnw_sub(twi_number(index, stop), twi_times(left, step));
    tnw_tensor *is_early = tnw_less_equal(index, twi_integer(index, steps / 2));
    return tnw_scope_return(scope, tnw_cast(tnw_where(is_early, rising, falling), or_f32(dtype)));
}

typedef tnw_tensor *(*comparison)(tnw_tensor *, tnw_tensor *);

/* Compares with `k` the number of each element's diagonal: its column less its row. */
static tnw_tensor *diagonals(tnw_context *ctx, comparison compare, int64_t rows, int64_t columns,
                             int64_t k) {
    tnw_tensor *numbers = tnw_sub(twi_iota(ctx, &(twi_shape){1, {columns}}),
                                  twi_iota(ctx, &(twi_shape){2, {rows, 1}}));
    /* All diagonals past a corner are alike, and the nearest fits i32. */
    return compare(numbers, twi_integer(numbers, twi_min(twi_max(k, -rows), columns)));
}

tnw_tensor *tnw_eye(tnw_context *ctx, tnw_dtype dtype, int64_t rows, int64_t columns, int64_t k) {
    if (columns == TNW_NONE)
        columns = rows;
    tnw_tensor *bad = bad_size(ctx, "eye", rows);
    if (!bad)
        bad = bad_size(ctx, "eye", columns);
    if (bad)
        return bad;
    tnw_scope scope = tnw_scope_begin(ctx);
    tnw_tensor *ones = diagonals(ctx, tnw_equal, rows, columns, k);
    return tnw_scope_return(scope, tnw_cast(ones, or_f32(dtype)));
}

static tnw_tensor *triangle(const char *name, tnw_tensor *x, comparison keeps, int64_t k) {
    TWI_REQUIRE(name, x);
    tnw_context *ctx = twi_context_of(x);
    if (x->shape.rank < 2)
        return twi_refuse(ctx, TNW_ERROR_VALUE,
                          "%s: a triangle needs at least two axes, not shape %s", name,
                          TWI_SHOW(&x->shape));
    tnw_scope scope = twi_enter(x);
    tnw_tensor *kept = diagonals(ctx, keeps, tnw_dim(x, -2), tnw_dim(x, -1), k);
    tnw_tensor *zero = twi_const(ctx, twi_value_dtype(x), &(twi_shape){0}, 0);
    return tnw_scope_return(scope, tnw_where(kept, x, zero));
}

tnw_tensor *tnw_tril(tnw_tensor *x, int64_t k) { return triangle("tril", x, tnw_less_equal, k); }
tnw_tensor *tnw_triu(tnw_tensor *x, int64_t k) { return triangle("triu", x, tnw_greater_equal, k); }
