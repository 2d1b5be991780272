#include "model.h"

#include <math.h>

static array without_values(const int64_t *shape, int rank) {
    array a = {.rank = rank, .count = shape_numel(shape, rank)};
    for (int i = 0; i < rank; i++)
        a.shape[i] = shape[i];
    return a;
}

array array_zeros(const int64_t *shape, int rank) {
    array a = without_values(shape, rank);
    a.values = check_alloc((size_t)a.count, sizeof *a.values);
    return a;
}

array array_counting(const int64_t *shape, int rank) {
    array a = array_zeros(shape, rank);
    for (int64_t i = 0; i < a.count; i++)
        a.values[i] = (double)(i + 1);
    return a;
}

array array_reals(const int64_t *shape, int rank, double low, double high) {
    array a = without_values(shape, rank);
    a.values = random_reals(a.count, low, high);
    return a;
}

array array_ints(const int64_t *shape, int rank, int64_t low, int64_t high) {
    array a = without_values(shape, rank);
    a.values = random_ints(a.count, low, high);
    return a;
}

tnw_tensor *array_upload(tnw_context *ctx, tnw_dtype dtype, array a) {
    return upload(ctx, dtype, a.shape, a.rank, a.values);
}

void array_position(array a, int64_t flat, int64_t *position) {
    for (int i = a.rank - 1; i >= 0; i--) {
        position[i] = flat % a.shape[i];
        flat /= a.shape[i];
    }
}

double *array_at(array a, const int64_t *position, int rank) {
    int64_t flat = 0;
    for (int i = 0; i < a.rank; i++)
        flat = flat * a.shape[i] + (a.shape[i] == 1 ? 0 : position[rank - a.rank + i]);
    return &a.values[flat];
}

array array_reshape(array a, const int64_t *shape, int rank) {
    array out = without_values(shape, rank);
    out.values = a.values;
    return out;
}

array array_permute(array a, const int64_t *axes) {
    int64_t shape[TNW_MAX_RANK] = {0}, to[TNW_MAX_RANK], from[TNW_MAX_RANK];
    for (int i = 0; i < a.rank; i++)
        shape[i] = a.shape[axes[i]];
    array out = array_zeros(shape, a.rank);
    for (int64_t flat = 0; flat < out.count; flat++) {
        array_position(out, flat, to);
        for (int i = 0; i < a.rank; i++)
            from[axes[i]] = to[i];
        out.values[flat] = *array_at(a, from, a.rank);
    }
    return out;
}

array array_transpose(array a) {
    int64_t axes[TNW_MAX_RANK] = {0, 1, 2, 3, 4, 5, 6, 7};
    axes[a.rank - 2]++;
    axes[a.rank - 1]--;
    return array_permute(a, axes);
}

static array zeros_with_size(array like, int axis, int64_t size) {
    like.shape[axis] = size;
    return array_zeros(like.shape, like.rank);
}

array array_slice(array a, int axis, int64_t first, int64_t length, int64_t step) {
    array out = zeros_with_size(a, axis, length);
    int64_t at[TNW_MAX_RANK];
    for (int64_t flat = 0; flat < out.count; flat++) {
        array_position(out, flat, at);
        at[axis] = first + at[axis] * step;
        out.values[flat] = *array_at(a, at, a.rank);
    }
    return out;
}

array array_broadcast(array a, const int64_t *shape, int rank) {
    return array_add(array_zeros(shape, rank), a);
}

array array_concat(array a, array b, int axis) {
    array out = zeros_with_size(a, axis, a.shape[axis] + b.shape[axis]);
    int64_t at[TNW_MAX_RANK];
    for (int64_t flat = 0; flat < out.count; flat++) {
        array_position(out, flat, at);
        bool second = at[axis] >= a.shape[axis];
        if (second)
            at[axis] -= a.shape[axis];
        out.values[flat] = *array_at(second ? b : a, at, a.rank);
    }
    return out;
}

array array_add(array a, array b) {
    array out = array_zeros(a.shape, a.rank);
    int64_t at[TNW_MAX_RANK];
    for (int64_t flat = 0; flat < out.count; flat++) {
        array_position(out, flat, at);
        out.values[flat] = a.values[flat] + *array_at(b, at, a.rank);
    }
    return out;
}

static array zeros_for_product(array a, array b) {
    array longer = a.rank > b.rank ? a : b, shorter = a.rank > b.rank ? b : a;
    int64_t *aligned = longer.shape + longer.rank - shorter.rank;
    for (int i = 0; i < shorter.rank - 2; i++)
        if (aligned[i] == 1)
            aligned[i] = shorter.shape[i];
    longer.shape[longer.rank - 2] = a.shape[a.rank - 2];
    return zeros_with_size(longer, longer.rank - 1, b.shape[b.rank - 1]);
}

array array_matmul(array a, array b) {
    array out = zeros_for_product(a, b);
    int64_t depth = a.shape[a.rank - 1], width = b.shape[b.rank - 1], at[TNW_MAX_RANK];
    for (int64_t flat = 0; flat < out.count; flat += width) {
        array_position(out, flat, at);
        const double *row = array_at(a, at, out.rank);
        at[out.rank - 2] = 0;
        const double *matrix = array_at(b, at, out.rank);
        for (int64_t k = 0; k < depth; k++)
            for (int64_t j = 0; j < width; j++)
                out.values[flat + j] += row[k] * matrix[k * width + j];
    }
    return out;
}

array array_reduce(array a, unsigned mask, bool keepdims, array_fold *fold) {
    int64_t order[TNW_MAX_RANK] = {0}, shape[TNW_MAX_RANK] = {0}, length = 1;
    int placed = 0, rank = 0;
    for (int i = 0; i < a.rank; i++) {
        bool reduced = mask >> i & 1;
        if (reduced)
            length *= a.shape[i];
        else
            order[placed++] = i;
        if (!reduced || keepdims)
            shape[rank++] = reduced ? 1 : a.shape[i];
    }
    for (int i = 0; i < a.rank; i++)
        if (mask >> i & 1)
            order[placed++] = i;
    array rows = array_permute(a, order), out = array_zeros(shape, rank);
    for (int64_t i = 0; i < out.count; i++)
        out.values[i] = fold(rows.values + i * length, length);
    return out;
}

double fold_sum(const double *values, int64_t count) {
    double sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += values[i];
    return sum;
}

double fold_argmax(const double *values, int64_t count) {
    int64_t best = 0;
    for (int64_t i = 1; i < count && !isnan(values[best]); i++)
        if (!(values[i] <= values[best]))
            best = i;
    return (double)best;
}

double fold_max(const double *values, int64_t count) {
    return values[(int64_t)fold_argmax(values, count)];
}

array array_log_softmax(array a) {
    array out = array_zeros(a.shape, a.rank);
    int64_t length = a.shape[a.rank - 1];
    for (int64_t start = 0; start < a.count; start += length) {
        const double *row = a.values + start;
        double top = fold_max(row, length), total = 0;
        for (int64_t i = 0; i < length; i++)
            total += exp(row[i] - top);
        for (int64_t i = 0; i < length; i++)
            out.values[start + i] = row[i] - top - log(total);
    }
    return out;
}

array array_softmax(array a) {
    array out = array_log_softmax(a);
    for (int64_t i = 0; i < out.count; i++)
        out.values[i] = exp(out.values[i]);
    return out;
}

uint8_t *random_q4_0(const int64_t *shape, int rank, array *values) {
    static const uint16_t scales[] = {0x3400, 0xb800, 0x3c00, 0x4000, 0xbc00};
    *values = array_zeros(shape, rank);
    uint8_t *bytes = check_alloc((size_t)values->count / 32, 18);
    for (int64_t b = 0; b < values->count / 32; b++) {
        uint8_t *block = bytes + b * 18;
        uint16_t scale = scales[random_int(0, COUNT(scales) - 1)];
        block[1] = (uint8_t)(scale >> 8);
        for (int i = 0; i < 16; i++) {
            block[2 + i] = (uint8_t)random_bits();
            int low = block[2 + i] & 15, high = block[2 + i] >> 4;
            values->values[b * 32 + i] = f16_value(scale) * (low - 8);
            values->values[b * 32 + 16 + i] = f16_value(scale) * (high - 8);
        }
    }
    return bytes;
}

bool expect_array(const char *file, int line, tnw_tensor *t, array want, double relative,
                  double absolute) {
    return expect_shape(file, line, t, want.shape, want.rank) &&
           expect_close(file, line, t, want.values, want.count, relative, absolute);
}

array array_pad(array a, const int64_t *widths, double fill) {
    int64_t shape[TNW_MAX_RANK], at[TNW_MAX_RANK];
    for (int axis = 0; axis < a.rank; axis++)
        shape[axis] = a.shape[axis] + widths[2 * axis] + widths[2 * axis + 1];
    array padded = array_zeros(shape, a.rank);
    for (int64_t i = 0; i < padded.count; i++)
        padded.values[i] = fill;
    for (int64_t i = 0; i < a.count; i++) {
        array_position(a, i, at);
        for (int axis = 0; axis < a.rank; axis++)
            at[axis] += widths[2 * axis];
        *array_at(padded, at, a.rank) = a.values[i];
    }
    return padded;
}

array array_conv2d(array x, array weight, int64_t stride) {
    array y = array_zeros(TNW_SHAPE(x.shape[0], weight.shape[0],
                                    (x.shape[2] - weight.shape[2]) / stride + 1,
                                    (x.shape[3] - weight.shape[3]) / stride + 1));
    int64_t taps = weight.count / weight.shape[0], out[4], tap[4];
    for (int64_t i = 0; i < y.count; i++) {
        array_position(y, i, out);
        for (int64_t t = out[1] * taps; t < (out[1] + 1) * taps; t++) {
            array_position(weight, t, tap);
            const int64_t in[] = {out[0], tap[1], out[2] * stride + tap[2],
                                  out[3] * stride + tap[3]};
            y.values[i] += weight.values[t] * *array_at(x, in, 4);
        }
    }
    return y;
}
