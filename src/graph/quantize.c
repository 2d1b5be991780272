/* Rounds floats to Q4_0 and Q8_0 blocks. Each step is in f32 and in GGUF's order, as any other
 * changes some bytes. */
#include "base/system/float_mode.h"
#include "graph/blocks.h"

#include <math.h>
#include <string.h>
#include <tenweft/tensor.h>

/* The first of the largest size, with its sign; or the first NaN. */
static float extreme(const float *x) {
    float found = x[0];
    for (int i = 1; i < TWI_RUN && !isnan(found); i++)
        if (!(fabsf(x[i]) <= fabsf(found)))
            found = x[i];
    return found;
}

static int code_of(float x, float inverse, bool nibble) {
    volatile float steps = x * inverse; /* or a compiler may fuse it with the addition */
    if (!isfinite(steps))
        return 0;
    if (nibble)
        return steps >= 7 ? 15 : (int)(steps + 8.5f);
    return (int)(steps * 2) - (int)steps; /* to nearest, with ties away from zero */
}

static uint8_t *put_block(const float *x, bool nibbles, uint8_t *out) {
    float largest = extreme(x);
    float scale = nibbles ? largest / -8 : fabsf(largest) / 127;
    float inverse = scale == 0 ? 0 : 1 / scale;
    uint16_t bits = twi_float_to_f16(scale);
    *out++ = (uint8_t)bits;
    *out++ = (uint8_t)(bits >> 8);
    for (int i = 0; i < (nibbles ? TWI_RUN / 2 : TWI_RUN); i++) {
        int high = nibbles ? code_of(x[i + TWI_RUN / 2], inverse, true) << 4 : 0;
        *out++ = (uint8_t)(code_of(x[i], inverse, nibbles) + high);
    }
    return out;
}

tnw_status tnw_quantize_blocks(tnw_dtype dtype, const float *values, int64_t count, void *blocks) {
    if (dtype != TNW_Q4_0 && dtype != TNW_Q8_0)
        return TNW_ERROR_TYPE;
    if (count < 0 || count % TWI_RUN || (count && !(values && blocks)))
        return TNW_ERROR_VALUE;
    twi_float_mode mode = twi_float_mode_enter();
    for (; count; count -= TWI_RUN, values += TWI_RUN) {
        float run[TWI_RUN]; /* a copy, as the block may lie on top of it */
        memcpy(run, values, sizeof run);
        blocks = put_block(run, dtype == TNW_Q4_0, blocks);
    }
    twi_float_mode_leave(mode);
    return TNW_OK;
}
