#include "onnx/run/fusion/fusion.h"

#include <stdlib.h>
#include <string.h>

/* Without it, the ops only stay apart. */
void onnx_note_origin(onnx_call *c, onnx_origin origin) {
    onnx_value *result = onnx_first_result(c);
    if (result->origin || result->numbers || !(result->origin = malloc(sizeof origin)))
        return;
    *result->origin = origin;
    tnw_retain(origin.base);
    tnw_retain(origin.keys);
    tnw_retain(origin.mask);
}

/* ---- Integer products that are only wanted as floats ---- */

tnw_tensor *onnx_set_sums(onnx_call *c, tnw_tensor *sums, tnw_tensor *floats) {
    onnx_set(c, 0, ONNX_INT32, sums);
    if (onnx_ok(c, floats) && onnx_wants(c, 0))
        onnx_note_origin(c, (onnx_origin){ONNX_SUMS, floats});
    return NULL;
}

static void cast(onnx_call *c) {
    const onnx_origin *sums = onnx_origin_of(onnx_in(c, 0), ONNX_SUMS);
    if (sums && onnx_first_result(c)->type == ONNX_FLOAT)
        onnx_set(c, 0, ONNX_FLOAT, sums->base);
}

static const onnx_follower sum_followers[] = {{"Cast", cast}, {0}};

void onnx_fuse(onnx_call *c) {
    static const onnx_follower *const tables[] = {onnx_attention_followers, onnx_rotary_followers,
                                                  sum_followers};
    const char *op = c->node->op->name;
    if (!onnx_wants(c, 0) || onnx_first_result(c)->numbers)
        return;
    for (size_t i = 0; i < TWI_COUNT(tables); i++)
        for (const onnx_follower *f = tables[i]; f->op; f++)
            if (*op == *f->op && !strcmp(op, f->op))
                f->follow(c);
}
