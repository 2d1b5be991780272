/* The periods in which evaluation keeps the history that a gradient will need. */
#include "graph/graph.h"

static twi_graph *next_of(twi_graph *graph) {
    return graph->watches_with ? graph->watches_with : graph;
}

static void start_watching(twi_graph *graph) {
    graph->watch_epoch += !graph->watching;
    graph->watching = true;
}

void twi_watch_begin(twi_graph *graph) {
    graph->watchers++;
    start_watching(graph);
}

static bool ring_has_watchers(twi_graph *graph) {
    twi_graph *member = next_of(graph);
    while (member != graph && !member->watchers)
        member = next_of(member);
    return member->watchers;
}

static void stop_if_unwatched(twi_graph *graph) {
    if (ring_has_watchers(graph))
        return;
    while (graph->watching) {
        twi_graph *next = next_of(graph);
        graph->watching = false;
        graph->watches_with = NULL;
        graph = next;
    }
}

void twi_watch_end(twi_graph *graph) {
    if (graph->watchers && --graph->watchers == 0)
        stop_if_unwatched(graph);
}

void twi_watch_together(twi_graph *graph, twi_graph *other) {
    twi_graph *after = next_of(graph);
    for (twi_graph *member = after; member != graph; member = next_of(member))
        if (member == other)
            return;
    start_watching(other);
    graph->watches_with = next_of(other);
    other->watches_with = after;
}

void twi_watch_leave(twi_graph *graph) {
    twi_graph *before = next_of(graph);
    if (before == graph)
        return;
    while (next_of(before) != graph)
        before = next_of(before);
    before->watches_with = next_of(graph);
    stop_if_unwatched(before);
}
