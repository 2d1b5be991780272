/* A vocabulary is too large to sort for each token, so heaps pick out the few that matter. */
#include "llm/sampler.h"

#include <math.h>
#include <stdlib.h>

/* A weight of e^-30 of the likeliest token's: even millions of these add up to nothing. */
#define NEGLIGIBLE_EXPONENT (-30.0)

typedef struct candidate {
    float key; /* a heap has the largest on top */
    int32_t token;
} candidate;

struct llm_sampler {
    llm_sampling sampling;
    uint64_t state;
    int32_t vocabulary;
    candidate candidates[];
};

llm_sampler *llm_sampler_new(llm_sampling sampling, int32_t vocabulary) {
    llm_sampler *sampler = malloc(sizeof *sampler + (size_t)vocabulary * sizeof(candidate));
    if (sampler) {
        sampler->sampling = sampling;
        sampler->state = sampling.seed;
        sampler->vocabulary = vocabulary;
    }
    return sampler;
}

void llm_sampler_free(llm_sampler *sampler) { free(sampler); }

/* In [0, 1), by SplitMix64. */
static double next_uniform(uint64_t *state) {
    uint64_t bits = *state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return (double)((bits ^ bits >> 31) >> 11) * 0x1p-53;
}

static void sift_down(candidate *heap, int32_t count, int32_t at) {
    candidate moved = heap[at];
    for (int32_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && heap[child + 1].key > heap[child].key;
        if (heap[child].key <= moved.key)
            break;
        heap[at] = heap[child];
    }
    heap[at] = moved;
}

static void make_heap(candidate *heap, int32_t count) {
    for (int32_t i = count / 2; i-- > 0;)
        sift_down(heap, count, i);
}

/* The keys are negated logits, so that the worst of those kept is on top. */
static int32_t keep_top_k(const float *logits, int32_t vocabulary, int32_t k, candidate *kept) {
    int32_t count = 0, token = 0;
    for (; token < vocabulary && count < k; token++)
        if (logits[token] > -INFINITY)
            kept[count++] = (candidate){-logits[token], token};
    if (token < vocabulary)
        make_heap(kept, count);
    for (; token < vocabulary; token++)
        if (-logits[token] < kept[0].key) {
            kept[0] = (candidate){-logits[token], token};
            sift_down(kept, count, 0);
        }
    return count;
}

/* Turns negated logits into weights, and drops those that are negligible. */
static int32_t weigh(candidate *candidates, int32_t count, double temperature, double *total) {
    float best = INFINITY;
    for (int32_t i = 0; i < count; i++)
        best = candidates[i].key < best ? candidates[i].key : best;
    int32_t kept = 0;
    for (int32_t i = 0; i < count; i++) {
        double exponent = (best - candidates[i].key) / temperature;
        if (exponent > NEGLIGIBLE_EXPONENT) {
            candidates[kept] = (candidate){expf((float)exponent), candidates[i].token};
            *total += candidates[kept++].key;
        }
    }
    return kept;
}

/* Top-p: moves the likeliest tokens to the end until they have `share` of the total weight, and
 * sets the total to their weight. Returns where they start. */
static int32_t keep_top_p(candidate *candidates, int32_t *count, double share, double *total) {
    /* The tokens under this weight add up to less than top-p drops, so they need no sorting. */
    double least = (1 - share) * *total / *count, wanted = share * *total;
    int32_t left = 0;
    for (int32_t i = 0; i < *count; i++)
        if (candidates[i].key >= least)
            candidates[left++] = candidates[i];
    *count = left;
    make_heap(candidates, left);
    *total = 0;
    do {
        candidate best = candidates[0];
        candidates[0] = candidates[--left];
        sift_down(candidates, left, 0);
        candidates[left] = best;
        *total += best.key;
    } while (left > 0 && *total < wanted);
    return left;
}

int32_t llm_sample(llm_sampler *sampler, const float *logits) {
    const llm_sampling *s = &sampler->sampling;
    candidate *candidates = sampler->candidates;
    int32_t all = sampler->vocabulary, k = s->top_k > 0 && s->top_k < all ? (int32_t)s->top_k : all;
    double total = 0;
    int32_t count =
        weigh(candidates, keep_top_k(logits, all, k, candidates), s->temperature, &total);
    if (!count)
        return -1;
    int32_t at = s->top_p < 1 ? keep_top_p(candidates, &count, s->top_p, &total) : 0;
    double rest = next_uniform(&sampler->state) * total;
    while (at + 1 < count && (rest -= candidates[at].key) >= 0)
        at++;
    return candidates[at].token;
}
