#include "llm/models/config/rotary.h"

#include "base/memory.h"

#include <math.h>

#define TURN 6.283185307179586

void llm_rotary_init(llm_rotary *rotary, int64_t pairs, double base) {
    *rotary = (llm_rotary){.amplitude = 1};
    for (int64_t j = 0; j < pairs; j++)
        rotary->frequencies[j] = pow(base, -(double)j / (double)pairs);
}

void llm_rotary_stretch(llm_rotary *rotary, double factor) {
    for (size_t j = 0; j < TWI_COUNT(rotary->frequencies); j++)
        rotary->frequencies[j] /= factor;
}

static double partly_stretched(double frequency, double factor, double share) {
    share = fmin(fmax(share, 0), 1);
    return frequency * (share / factor + 1 - share);
}

void llm_rotary_blend_llama3(llm_rotary *rotary, llm_blend blend) {
    for (size_t j = 0; j < TWI_COUNT(rotary->frequencies); j++) {
        double turns = blend.original_context * rotary->frequencies[j] / TURN;
        double share = blend.fast > blend.slow ? (blend.fast - turns) / (blend.fast - blend.slow)
                                               : turns < blend.slow;
        rotary->frequencies[j] = partly_stretched(rotary->frequencies[j], blend.factor, share);
    }
}

void llm_rotary_blend_yarn(llm_rotary *rotary, int64_t pairs, double base, llm_blend blend,
                           bool whole_pairs) {
    double per_log = (double)pairs / logf((float)base), turns = blend.original_context / TURN;
    double first = per_log * logf((float)(turns / blend.fast)),
           last = per_log * logf((float)(turns / blend.slow));
    first = fmax(whole_pairs ? floor(first) : first, 0);
    last = fmin(whole_pairs ? ceil(last) : last, 2 * (double)pairs - 1);
    double span = last == first ? 1e-3 : last - first;
    for (int64_t j = 0; j < pairs; j++)
        rotary->frequencies[j] =
            partly_stretched(rotary->frequencies[j], blend.factor, ((double)j - first) / span);
}

double llm_yarn_amplitude(double factor, double weight) {
    return factor <= 1 ? 1 : 1 + 0.1 * weight * logf((float)factor);
}
