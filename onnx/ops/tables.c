#include "onnx/ops/tables.h"

#include <string.h>

#define LIST_TABLE(name) onnx_##name##_ops,
const onnx_op *const onnx_tables[] = {ONNX_TABLES(LIST_TABLE) NULL};

const onnx_op *onnx_find_op(const char *name, int64_t opset, bool *known) {
    const onnx_op *found = NULL;
    *known = false;
    for (const onnx_op *const *table = onnx_tables; *table; table++) {
        for (const onnx_op *op = *table; op->name; op++) {
            if (*op->name != *name || strcmp(op->name, name))
                continue;
            *known = true;
            if (op->since <= opset && (!found || op->since > found->since))
                found = op;
        }
    }
    return found;
}
