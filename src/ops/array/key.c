/* Reads a key into a selection. */
#include "ops/array/selection.h"

#include <string.h>

typedef struct parser {
    tnw_tensor *x;
    twi_selection *s;
    twi_view in_x; /* has a stride for each axis of x, and the box's offset */
    int axis;      /* the next of x */
    int box_rank;  /* may pass the limit, which is checked at the end */
} parser;

static bool is_mask(const tnw_key_item *item) {
    return item->kind == TNW_KEY_TENSOR && item->tensor->dtype == TNW_BOOL;
}

static int axes_used(const tnw_key_item *item) {
    if (item->kind == TNW_KEY_NEW_AXIS || item->kind == TNW_KEY_ELLIPSIS)
        return 0;
    return is_mask(item) ? item->tensor->shape.rank : 1;
}

static tnw_tensor *bad_item(tnw_tensor *x, const tnw_key_item *item) {
    tnw_context *ctx = twi_context_of(x);
    if ((unsigned)item->kind > TNW_KEY_TENSOR)
        return twi_refuse(ctx, TNW_ERROR_VALUE, "index: unknown kind of item %d", item->kind);
    if (item->kind == TNW_KEY_SLICE && item->step == 0)
        return twi_refuse(ctx, TNW_ERROR_VALUE, "index: the step of a slice is 0");
    if (item->kind != TNW_KEY_TENSOR)
        return NULL;
    TWI_REQUIRE("index", x, item->tensor);
    if (twi_is_float(item->tensor->dtype))
        return twi_refuse(ctx, TNW_ERROR_INDEX, "index: a tensor must be integers or bool, not %s",
                          tnw_dtype_name(item->tensor->dtype));
    return NULL;
}

/* Also sets `*spare` to the number of axes that the key leaves to its ellipsis. */
static tnw_tensor *bad_key(tnw_tensor *x, const tnw_key_item *key, int count, int *spare) {
    tnw_context *ctx = twi_context_of(x);
    if (count < 0 || (count && !key))
        return twi_refuse(ctx, TNW_ERROR_VALUE, "index: the key is NULL");
    int64_t used = 0, ellipses = 0;
    for (int i = 0; i < count; i++) {
        tnw_tensor *bad = bad_item(x, &key[i]);
        if (bad)
            return bad;
        used += axes_used(&key[i]);
        ellipses += key[i].kind == TNW_KEY_ELLIPSIS;
    }
    if (ellipses > 1)
        return twi_refuse(ctx, TNW_ERROR_INDEX, "an index can have only one ellipsis");
    if (used > x->shape.rank)
        return twi_refuse(ctx, TNW_ERROR_INDEX, "too many indices: %lld for a tensor of rank %d",
                          (long long)used, x->shape.rank);
    *spare = x->shape.rank - (int)used;
    return NULL;
}

static void add_to_box(parser *p, int64_t size, int64_t stride) {
    if (p->box_rank < TNW_MAX_RANK) {
        p->s->box.size[p->box_rank] = size;
        p->s->view.stride[p->box_rank] = stride;
    }
    p->box_rank++;
}

/* Uses up an axis of x. */
static void cut(parser *p, const int64_t bounds[3], bool stays) {
    int axis = p->axis++;
    memcpy(&p->s->bounds[(ptrdiff_t)3 * axis], bounds, 3 * sizeof *bounds);
    twi_slice_axis(&p->s->part, &p->in_x, axis, bounds);
    if (stays)
        add_to_box(p, p->s->part.size[axis], p->in_x.stride[axis]);
}

static void keep_whole(parser *p, int axis_count) {
    for (int i = 0; i < axis_count; i++)
        cut(p, (const int64_t[]){TNW_NONE, TNW_NONE, 1}, true);
}

static tnw_tensor *add_integer(parser *p, int64_t index) {
    int64_t size = p->x->shape.size[p->axis];
    if (index < -size || index >= size)
        return twi_refuse(twi_context_of(p->x), TNW_ERROR_INDEX,
                          "index %lld is out of range for an axis of size %lld", (long long)index,
                          (long long)size);
    index += index < 0 ? size : 0;
    cut(p, (const int64_t[]){index, index + 1, 1}, false);
    return NULL;
}

/* A mask with no axes picks from a new one. */
static tnw_tensor *add_tensor(parser *p, const tnw_key_item *item) {
    twi_shape sizes = {.rank = axes_used(item)};
    for (int i = 0; i < sizes.rank; i++)
        sizes.size[i] = p->x->shape.size[p->axis + i];
    if (is_mask(item) && !twi_shape_equal(&sizes, &item->tensor->shape))
        return twi_refuse(twi_context_of(p->x), TNW_ERROR_INDEX,
                          "a mask of shape %s does not match axes of sizes %s",
                          TWI_SHOW(&item->tensor->shape), TWI_SHOW(&sizes));
    if (p->box_rank < TNW_MAX_RANK)
        p->s->picks[p->s->pick_count++] = (twi_pick){
            item->tensor, p->box_rank, sizes.rank ? sizes.rank : 1, is_mask(item), is_mask(item)};
    if (!sizes.rank)
        add_to_box(p, 1, 0);
    keep_whole(p, sizes.rank);
    return NULL;
}

static tnw_tensor *add_item(parser *p, const tnw_key_item *item, int spare) {
    if (item->kind == TNW_KEY_INTEGER)
        return add_integer(p, item->start);
    if (item->kind == TNW_KEY_TENSOR)
        return add_tensor(p, item);
    if (item->kind == TNW_KEY_SLICE)
        cut(p, (const int64_t[]){item->start, item->stop, item->step}, true);
    else if (item->kind == TNW_KEY_NEW_AXIS)
        add_to_box(p, 1, 0);
    else
        keep_whole(p, spare);
    return NULL;
}

/* The picks' axes take their place, unless something stands between two of the key's tensors and
 * integers: then they come first. */
static int place_of_picks(const tnw_key_item *key, int count, const twi_selection *s) {
    int runs = 0;
    bool in_run = false;
    for (int i = 0; i < count; i++) {
        bool picks = key[i].kind == TNW_KEY_INTEGER || key[i].kind == TNW_KEY_TENSOR;
        runs += picks && !in_run;
        in_run = picks;
    }
    return s->pick_count && runs == 1 ? s->picks[0].axis : 0;
}

tnw_tensor *twi_parse_key(tnw_tensor *x, const tnw_key_item *key, int count, twi_selection *s) {
    TWI_REQUIRE("index", x);
    *s = (twi_selection){.part = x->shape};
    parser p = {x, s, twi_dense_view(&x->shape)};
    int spare = 0;
    tnw_tensor *bad = bad_key(x, key, count, &spare);
    for (int i = 0; !bad && i < count; i++)
        bad = add_item(&p, &key[i], spare);
    if (bad)
        return bad;
    keep_whole(&p, x->shape.rank - p.axis);
    if (p.box_rank > TNW_MAX_RANK)
        return twi_refuse(twi_context_of(x), TNW_ERROR_VALUE,
                          "index: the selection's rank %d is over %d", p.box_rank, TNW_MAX_RANK);
    s->box.rank = p.box_rank;
    s->view.offset = p.in_x.offset;
    s->place = place_of_picks(key, count, s);
    return NULL;
}
