/* NonMaxSuppression. The host chooses the boxes, one after another. */
#include "onnx/op.h"

#include <math.h>
#include <stdlib.h>

enum { BOXES, SCORES, MOST, OVERLAP, LEAST_SCORE };

typedef struct candidate {
    float score, low[2], high[2], area;
    int64_t index;
} candidate;

typedef struct suppression {
    const onnx_value *boxes, *scores;
    int64_t classes, count, most;
    bool centred, has_least_score;
    float overlap, least_score;
    candidate *candidates; /* room for all of one class */
} suppression;

static candidate candidate_at(const suppression *s, int64_t sample, int64_t index, float score) {
    candidate box = {score, .index = index};
    for (int d = 0; d < 2; d++) {
        int64_t at = 4 * (sample * s->count + index) + d;
        float a = (float)onnx_real_at(s->boxes, at), b = (float)onnx_real_at(s->boxes, at + 2);
        box.low[d] = s->centred ? a - b / 2 : fminf(a, b);
        box.high[d] = s->centred ? a + b / 2 : fmaxf(a, b);
    }
    box.area = (box.high[0] - box.low[0]) * (box.high[1] - box.low[1]);
    return box;
}

static int best_first(const void *first, const void *second) {
    const candidate *a = first, *b = second;
    if (a->score != b->score)
        return a->score > b->score ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

static bool overlaps(const candidate *a, const candidate *b, float threshold) {
    float shared = 1;
    for (int d = 0; d < 2; d++) {
        float low = a->low[d] > b->low[d] ? a->low[d] : b->low[d];
        float high = a->high[d] < b->high[d] ? a->high[d] : b->high[d];
        if (!(high > low))
            return false;
        shared *= high - low;
    }
    return shared / (a->area + b->area - shared) > threshold;
}

/* Moves the chosen boxes of one row of the scores to the front, and gives their number. */
static int64_t choose(const suppression *s, int64_t row) {
    int64_t count = 0, chosen = 0;
    for (int64_t i = 0; i < s->count; i++) {
        float score = (float)onnx_real_at(s->scores, row * s->count + i);
        if (s->has_least_score ? score > s->least_score : !isnan(score))
            s->candidates[count++] = candidate_at(s, row / s->classes, i, score);
    }
    qsort(s->candidates, (size_t)count, sizeof *s->candidates, best_first);
    for (int64_t i = 0; i < count && chosen < s->most; i++) {
        int64_t rival = 0;
        while (rival < chosen && !overlaps(&s->candidates[rival], &s->candidates[i], s->overlap))
            rival++;
        if (rival == chosen)
            s->candidates[chosen++] = s->candidates[i];
    }
    return chosen;
}

/* [chosen, 3]: the sample, the class and the box. */
static onnx_value *selection(onnx_call *c, const suppression *s) {
    int64_t rows = s->most ? s->scores->count / s->count : 0, total = 0;
    int64_t *places = onnx_allocate(c, rows * s->most, sizeof *places); /* in the scores */
    for (int64_t row = 0; row < rows && onnx_ok(c, NULL); row++) {
        int64_t chosen = choose(s, row);
        for (int64_t i = 0; i < chosen; i++)
            places[total++] = row * s->count + s->candidates[i].index;
    }
    onnx_value *result = onnx_host_value(c, ONNX_INT64, &(onnx_shape){2, {total, 3}});
    for (int64_t i = 0; i < result->count / 3; i++) {
        result->numbers[3 * i].integer = places[i] / s->count / s->classes;
        result->numbers[3 * i + 1].integer = places[i] / s->count % s->classes;
        result->numbers[3 * i + 2].integer = places[i] % s->count;
    }
    return result;
}

/* They only choose indices, so they may be read while they are differentiated. NULL if it waits. */
static const onnx_value *numbers_of(onnx_call *c, int input) {
    const onnx_value *value = onnx_in(c, input);
    return value->numbers ? value : onnx_fetch(c, onnx_tensor(c, input));
}

static tnw_tensor *non_max_suppression(onnx_call *c) {
    suppression s = {numbers_of(c, BOXES)};
    s.scores = numbers_of(c, SCORES);
    if (!s.boxes || !s.scores)
        return NULL;
    const onnx_shape *boxes = &s.boxes->shape, *scores = &s.scores->shape;
    if (boxes->rank != 3 || scores->rank != 3 || boxes->size[2] != 4 ||
        boxes->size[0] != scores->size[0] || boxes->size[1] != scores->size[2])
        return onnx_fail(c, "it needs [batch, boxes, 4] and [batch, classes, boxes], not %s and %s",
                         ONNX_SHOW(boxes), ONNX_SHOW(scores));
    s.classes = scores->size[1];
    s.count = s.scores->count ? scores->size[2] : 0;
    s.most = twi_clamp(onnx_int_input(c, MOST, 0), 0, s.count);
    s.centred = onnx_int(c, "center_point_box", 0);
    s.overlap = (float)onnx_real_input(c, OVERLAP, 0);
    s.has_least_score = onnx_has(c, LEAST_SCORE);
    s.least_score = (float)onnx_real_input(c, LEAST_SCORE, 0);
    if (!(s.overlap >= 0 && s.overlap <= 1))
        return onnx_fail(c, "iou_threshold must be from 0 to 1, not %g", s.overlap);
    s.candidates = onnx_allocate(c, s.count, sizeof *s.candidates);
    return onnx_set_value(c, 0, selection(c, &s));
}

const onnx_op onnx_suppression_ops[] = {
    {"NonMaxSuppression", 10, non_max_suppression, 2, 5, 1, "center_point_box:i=0|1",
     ONNX_INPUT(MOST) | ONNX_INPUT(OVERLAP) | ONNX_INPUT(LEAST_SCORE)},
    {0},
};
