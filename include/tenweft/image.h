/* Resizing and sampling, as in torch.nn.functional. Inputs are [batch, channels, ...]. */
#ifndef TENWEFT_IMAGE_H
#define TENWEFT_IMAGE_H

#include "core.h"

typedef enum tnw_interpolation {
    TNW_INTERPOLATION_NEAREST = 0,
    TNW_INTERPOLATION_NEAREST_EXACT = 1, /* measures from the pixels' centres, not their corners */
    TNW_INTERPOLATION_LINEAR = 2,        /* one axis */
    TNW_INTERPOLATION_BILINEAR = 3,
    TNW_INTERPOLATION_TRILINEAR = 4,
    TNW_INTERPOLATION_BICUBIC = 5,
    TNW_INTERPOLATION_AREA = 6 /* as tnw_adaptive_avg_pool2d */
} tnw_interpolation;

/* Start from TNW_INTERPOLATE_OPTIONS_INIT. */
typedef struct tnw_interpolate_options {
    tnw_interpolation mode;
    /* Factors for the last three axes, in place of a size. 0 for an axis that the input lacks. */
    double scale_depth, scale_height, scale_width;
    bool align_corners;          /* the linear and cubic modes only */
    bool recompute_scale_factor; /* positions follow from the rounded size, not from the factors */
    bool antialias;              /* bilinear and bicubic only */
} tnw_interpolate_options;
#define TNW_INTERPOLATE_OPTIONS_INIT {TNW_INTERPOLATION_NEAREST, 0, 0, 0, false, false, false}

/* Resizes the one to three axes after the channels to `size`, or by the factors if `count` is 0.
 * The result has x's dtype: a float or u8, or any in the nearest modes. */
TNW_API tnw_tensor *tnw_interpolate(tnw_tensor *x, const int64_t *size, int count,
                                    const tnw_interpolate_options *options);

/* Means over windows that cover the last two axes evenly. The batch axis may be missing. */
TNW_API tnw_tensor *tnw_adaptive_avg_pool2d(tnw_tensor *x, int64_t height, int64_t width);

/* From [..., channels * factor^2, height, width] to [..., channels, height * factor, width *
 * factor]. */
TNW_API tnw_tensor *tnw_pixel_shuffle(tnw_tensor *x, int64_t upscale_factor);

typedef enum tnw_sampling {
    TNW_SAMPLING_BILINEAR = 0, /* trilinear in a volume */
    TNW_SAMPLING_NEAREST = 1,
    TNW_SAMPLING_BICUBIC = 2 /* not in a volume */
} tnw_sampling;

/* What lies outside the input. */
typedef enum tnw_grid_padding {
    TNW_GRID_PADDING_ZEROS = 0,
    TNW_GRID_PADDING_BORDER = 1,
    TNW_GRID_PADDING_REFLECTION = 2
} tnw_grid_padding;

/* Start from TNW_GRID_SAMPLE_OPTIONS_INIT. */
typedef struct tnw_grid_sample_options {
    tnw_sampling mode;
    tnw_grid_padding padding_mode;
    bool align_corners; /* -1 and 1 are the centres of the outer pixels, not their outer edges */
} tnw_grid_sample_options;
#define TNW_GRID_SAMPLE_OPTIONS_INIT {TNW_SAMPLING_BILINEAR, TNW_GRID_PADDING_ZEROS, false}

/* Reads an image at the points of a grid [batch, height, width, 2], or a volume at those of [batch,
 * depth, height, width, 3]. A point is x, y and z, each from -1 to 1; a NaN counts as -1. */
TNW_API tnw_tensor *tnw_grid_sample(tnw_tensor *x, tnw_tensor *grid,
                                    const tnw_grid_sample_options *options);

#endif
