/* Moves channels into the plane of an image. It is only a view. */
#include "ops/ops.h"

tnw_tensor *tnw_pixel_shuffle(tnw_tensor *x, int64_t upscale_factor) {
    TWI_REQUIRE("pixel_shuffle", x);
    int64_t r = upscale_factor;
    int rank = x->shape.rank;
    if (rank < 3 || r < 1 || r > 1 << 14 || tnw_dim(x, -3) % (r * r))
        return twi_refuse(
            twi_context_of(x), TNW_ERROR_VALUE,
            "pixel_shuffle: input %s, upscale_factor %lld: it needs [..., channels, "
            "height, width], and a factor from 1 to 2^14 whose square divides the channels",
            TWI_SHOW(&x->shape), (long long)r);
    int64_t height = tnw_dim(x, -2), width = tnw_dim(x, -1);
    twi_shape shape = x->shape;
    shape.size[rank - 3] /= r * r;
    shape.size[rank - 2] *= r;
    shape.size[rank - 1] *= r;
    tnw_scope scope = twi_enter(x);
    if (x->numel) {
        x = tnw_reshape(x, TNW_SHAPE(-1, r, r, height, width));
        x = tnw_permute(x, TNW_AXES(0, 3, 1, 4, 2));
    }
    return tnw_scope_return(scope, twi_reshaped(x, &shape));
}
