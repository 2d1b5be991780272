#include "plan/access.h"

#include <string.h>

/* A view's axes, merged where they continue one another, from fastest to slowest. An element
 * number is then a numeral with one digit for each. */
typedef struct digits {
    int count;
    int64_t size[TNW_MAX_RANK], stride[TNW_MAX_RANK];
    int64_t low[TNW_MAX_RANK], high[TNW_MAX_RANK]; /* the range that each digit takes */
} digits;

static digits digits_of(const twi_shape *shape, const twi_view *view) {
    digits g = {0};
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        if (shape->size[axis] == 1)
            continue;
        int last = g.count - 1;
        if (g.count && view->stride[axis] == g.stride[last] * g.size[last]) {
            g.size[last] *= shape->size[axis];
        } else {
            g.size[g.count] = shape->size[axis];
            g.stride[g.count++] = view->stride[axis];
        }
    }
    return g;
}

/* Maps the stride of one dimension, and widens the digits' ranges by what it sweeps. If the sweep
 * alone overruns a digit, `*fit` is set to the number of steps that would fill that digit. */
static int64_t sweep(digits *g, int64_t stride, int64_t extent, int64_t *fit) {
    int64_t rest = twi_abs(stride);
    int64_t mapped = 0;
    for (int j = 0; j < g->count && rest && extent > 1; j++) {
        int64_t step = j == g->count - 1 ? rest : rest % g->size[j];
        int64_t reach = step * (extent - 1);
        rest /= g->size[j];
        mapped += step * g->stride[j];
        if (reach >= g->size[j] && g->size[j] % step == 0 && !*fit)
            *fit = g->size[j] / step;
        if (stride < 0)
            g->low[j] -= reach;
        else
            g->high[j] += reach;
    }
    return stride < 0 ? -mapped : mapped;
}

bool twi_compose(const twi_space *space, twi_access *access, const twi_shape *shape,
                 const twi_view *view, twi_cut *cut) {
    digits g = digits_of(shape, view);
    twi_access mapped = *access;
    mapped.offset = view->offset;
    int64_t rest = access->offset;
    for (int j = 0; j < g.count; j++) {
        g.low[j] = g.high[j] = rest % g.size[j];
        mapped.offset += g.low[j] * g.stride[j];
        rest /= g.size[j];
    }
    cut->dim = -1;
    for (int d = 0; d < space->count; d++) {
        int64_t fit = 0;
        mapped.stride[d] = sweep(&g, access->stride[d], space->extent[d], &fit);
        if (fit > 1 && space->extent[d] % fit == 0)
            *cut = (twi_cut){d, fit};
    }
    int64_t no_cut = 0;
    mapped.index_stride = sweep(&g, access->index_stride, access->index_size, &no_cut);
    /* The map is affine as long as no digit carries into the next. */
    for (int j = 0; j < g.count; j++)
        if (g.low[j] < 0 || g.high[j] >= g.size[j])
            return false;
    *access = mapped;
    return true;
}

twi_space twi_space_of(const twi_shape *shape) {
    twi_space space = {0};
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->size[axis] > 1)
            space.extent[space.count++] = shape->size[axis];
    return space;
}

twi_access twi_access_of(const twi_shape *shape, const twi_view *view) {
    twi_access access = {view->offset, {0}, view->index_stride, view->index_size, TWI_NO_INDEX};
    for (int axis = 0, d = 0; axis < shape->rank; axis++)
        if (shape->size[axis] > 1)
            access.stride[d++] = view->stride[axis];
    return access;
}

bool twi_access_equal(const twi_access *a, const twi_access *b) {
    return a->offset == b->offset && a->index == b->index && a->index_stride == b->index_stride &&
           a->index_size == b->index_size && !memcmp(a->stride, b->stride, sizeof a->stride);
}
