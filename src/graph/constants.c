/* Constants that ops work out on the host and upload. The latest are kept, as an upload costs a GPU
 * more than a small kernel does. */
#include "graph/graph.h"

#include <string.h>

enum { MOST_BYTES = 16 << 20 };

static int64_t bytes_of(const tnw_tensor *t) {
    return t ? twi_device_bytes(t->dtype, t->numel) : 0;
}

static void move_to_front(twi_graph *graph, int place) {
    twi_kept_constant kept = graph->constants[place];
    memmove(graph->constants + 1, graph->constants, (size_t)place * sizeof kept);
    graph->constants[0] = kept;
}

static void forget(twi_kept_constant *kept) {
    twi_unref(kept->value);
    kept->value = NULL;
}

tnw_tensor *twi_find_constant(twi_graph *graph, const twi_constant_key *key) {
    for (int i = 0; i < TWI_KEPT_CONSTANTS && graph->constants[i].value; i++)
        if (!memcmp(&graph->constants[i].key, key, sizeof *key)) {
            move_to_front(graph, i);
            return twi_result(graph->constants[0].value);
        }
    return NULL;
}

void twi_keep_constant(const twi_constant_key *key, tnw_tensor *value) {
    if (twi_failed(value) || bytes_of(value) > MOST_BYTES)
        return;
    twi_graph *graph = value->graph;
    move_to_front(graph, TWI_KEPT_CONSTANTS - 1);
    forget(graph->constants);
    graph->constants[0] = (twi_kept_constant){*key, twi_ref(value)};
    int64_t bytes = 0;
    for (int i = 0; i < TWI_KEPT_CONSTANTS; i++) {
        bytes += bytes_of(graph->constants[i].value);
        if (bytes > MOST_BYTES)
            forget(&graph->constants[i]);
    }
}

void twi_forget_constants(twi_graph *graph) {
    for (int i = 0; i < TWI_KEPT_CONSTANTS; i++)
        forget(&graph->constants[i]);
}
