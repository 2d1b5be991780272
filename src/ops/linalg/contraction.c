#include "ops/linalg/contraction.h"

#include <math.h>

enum {
    /* Every order of so many terms is tried, in 3^n steps. More are first cut down greedily. */
    SEARCHED_TERMS = 8,
    /* Storing an element and loading it again takes about as long as so many multiplications. */
    ELEMENT_COST = 32
};

static double volume(const twi_network *network, twi_label_set labels) {
    double product = 1;
    for (int label = 0; labels; label++, labels >>= 1)
        if (labels & 1)
            product *= (double)network->size[label];
    return fmin(product, 1e200);
}

static double pair_cost(const twi_network *network, twi_label_set both, twi_label_set kept) {
    return volume(network, both) + ELEMENT_COST * volume(network, both & kept);
}

twi_label_set twi_labels_beside(const twi_network *network, twi_term_pair pair) {
    twi_label_set labels = network->output;
    for (int i = 0; i < network->count; i++)
        if (i != pair.first && i != pair.second)
            labels |= network->terms[i];
    return labels;
}

/* The pair that frees the most memory. Those that share no label come last. */
static twi_term_pair greedy_pair(const twi_network *network) {
    twi_term_pair best = {0, 1};
    double least = INFINITY;
    bool best_shares = false;
    for (int second = 1; second < network->count; second++)
        for (int first = 0; first < second; first++) {
            twi_term_pair pair = {first, second};
            twi_label_set a = network->terms[first], b = network->terms[second];
            double growth = volume(network, (a | b) & twi_labels_beside(network, pair)) -
                            volume(network, a) - volume(network, b);
            bool shares = (a & b) != 0;
            if (shares == best_shares ? growth < least : shares) {
                best = pair;
                least = growth;
                best_shares = shares;
            }
        }
    return best;
}

/* The cheapest way to the product of a subset of the terms. */
typedef struct subset {
    twi_label_set labels; /* of that product */
    double cost;
    unsigned part; /* the subset that is multiplied by the rest, last */
} subset;

static twi_label_set labels_within(const twi_network *network, unsigned members) {
    twi_label_set labels = 0;
    for (int i = 0; i < network->count; i++)
        if (members >> i & 1)
            labels |= network->terms[i];
    return labels;
}

static bool is_single(unsigned members) { return !(members & (members - 1)); }

static void search(const twi_network *network, subset *subsets, unsigned members) {
    subset *s = &subsets[members];
    s->labels =
        labels_within(network, members) & (network->output | labels_within(network, ~members));
    s->cost = is_single(members) ? 0 : INFINITY;
    s->part = 0;
    for (unsigned part = (members - 1) & members; part > (members ^ part);
         part = (part - 1) & members) {
        const subset *a = &subsets[part], *b = &subsets[members ^ part];
        double cost = a->cost + b->cost + pair_cost(network, a->labels | b->labels, s->labels);
        if (cost < s->cost) {
            s->cost = cost;
            s->part = part;
        }
    }
}

static twi_term_pair optimal_pair(const twi_network *network) {
    subset subsets[1 << SEARCHED_TERMS] = {{0}};
    unsigned members = (1u << network->count) - 1;
    for (unsigned each = 1; each <= members; each++)
        search(network, subsets, each);
    /* Down the best tree, to a product of two terms. */
    for (;;) {
        unsigned part = subsets[members].part, rest = members ^ part;
        if (is_single(part) && is_single(rest))
            return (twi_term_pair){__builtin_ctz(rest), __builtin_ctz(part)};
        members = is_single(rest) ? part : rest;
    }
}

twi_term_pair twi_next_pair(const twi_network *network) {
    if (network->count == 2)
        return (twi_term_pair){0, 1};
    return network->count > SEARCHED_TERMS ? greedy_pair(network) : optimal_pair(network);
}
