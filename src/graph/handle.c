/* What callers do with a tensor handle: own it, and ask about it. */
#include "graph/graph.h"

tnw_scope tnw_scope_begin(tnw_context *ctx) {
    twi_graph *graph = twi_graph_of(ctx);
    if (!graph || !graph->destroy)
        return (tnw_scope){0};
    return (tnw_scope){ctx, graph->scoped.count, graph->scope_depth++};
}

void tnw_scope_end(tnw_scope scope) {
    twi_graph *graph = twi_graph_of(scope.ctx);
    if (!graph || scope.depth >= graph->scope_depth)
        return;
    graph->scope_depth = scope.depth;
    while (graph->scoped.count > scope.mark) {
        tnw_tensor *t = graph->scoped.items[--graph->scoped.count];
        t->scoped--;
        twi_unref(t);
    }
}

tnw_tensor *tnw_scope_return(tnw_scope scope, tnw_tensor *result) {
    twi_ref(result);
    tnw_scope_end(scope);
    if (!result)
        return twi_refuse(scope.ctx, TNW_ERROR_VALUE, "scope_return: the result is NULL");
    tnw_tensor *handed = twi_result(result);
    twi_unref(result);
    return handed;
}

void twi_scope_return_all(tnw_scope scope, tnw_tensor *const *results, tnw_tensor **out, int count,
                          const twi_error *error) {
    for (int i = 0; out && !error && i < count; i++)
        twi_ref(results[i]);
    tnw_scope_end(scope);
    for (int i = 0; out && i < count; i++) {
        tnw_tensor *held = error ? NULL : results[i];
        out[i] = error ? twi_error_tensor(scope.ctx, error) : twi_result(held);
        twi_unref(held);
    }
}

tnw_tensor *tnw_retain(tnw_tensor *t) {
    if (t && t->graph)
        twi_ref(t)->handles++;
    return t;
}

void tnw_release(tnw_tensor *t) {
    /* A tensor that only a scope owns is left to that scope. */
    if (t && t->handles) {
        t->handles--;
        twi_unref(t);
    }
}

tnw_status tnw_tensor_status(const tnw_tensor *t) {
    if (!t)
        return TNW_ERROR_VALUE;
    return twi_failed(t) ? t->error->code : TNW_OK;
}

const char *tnw_tensor_error(const tnw_tensor *t) {
    if (!t)
        return "the tensor is NULL";
    return twi_failed(t) ? t->error->message : NULL;
}

tnw_context *tnw_tensor_context(const tnw_tensor *t) { return twi_context_of(t); }
tnw_dtype tnw_tensor_dtype(const tnw_tensor *t) { return t ? t->dtype : TNW_NO_DTYPE; }
int tnw_rank(const tnw_tensor *t) { return t ? t->shape.rank : 0; }
const int64_t *tnw_shape(const tnw_tensor *t) { return t ? t->shape.size : NULL; }
int64_t tnw_numel(const tnw_tensor *t) { return t ? t->numel : 0; }

int64_t tnw_dim(const tnw_tensor *t, int axis) {
    int rank = tnw_rank(t);
    if (axis < -rank || axis >= rank)
        return -1;
    return t->shape.size[axis < 0 ? axis + rank : axis];
}

size_t tnw_nbytes(const tnw_tensor *t) {
    if (!tnw_numel(t))
        return 0;
    uint64_t bytes = (uint64_t)tnw_dtype_bytes(t->dtype, t->numel);
    return bytes > SIZE_MAX ? SIZE_MAX : (size_t)bytes;
}
