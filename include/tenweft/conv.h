/* Convolution and pooling, as in torch.nn.functional. Inputs are [batch, channels, ...], or have no
 * batch axis. */
#ifndef TENWEFT_CONV_H
#define TENWEFT_CONV_H

#include "core.h"

/* Start from TNW_CONV_OPTIONS_INIT. Pairs are height and width; an op of one axis reads the
 * first of each. */
typedef struct tnw_conv_options {
    int64_t stride[2], padding[2], dilation[2];
    int64_t output_padding[2]; /* of a transposed convolution only */
    int64_t groups;
} tnw_conv_options;
#define TNW_CONV_OPTIONS_INIT {{1, 1}, {0, 0}, {1, 1}, {0, 0}, 1}

/* The weight is [out channels, in channels / groups, ...]. `bias` may be NULL. */
TNW_API tnw_tensor *tnw_conv1d(tnw_tensor *x, tnw_tensor *weight, tnw_tensor *bias,
                               const tnw_conv_options *options);
TNW_API tnw_tensor *tnw_conv2d(tnw_tensor *x, tnw_tensor *weight, tnw_tensor *bias,
                               const tnw_conv_options *options);

/* The weight is [in channels, out channels / groups, ...]. */
TNW_API tnw_tensor *tnw_conv_transpose1d(tnw_tensor *x, tnw_tensor *weight, tnw_tensor *bias,
                                         const tnw_conv_options *options);
TNW_API tnw_tensor *tnw_conv_transpose2d(tnw_tensor *x, tnw_tensor *weight, tnw_tensor *bias,
                                         const tnw_conv_options *options);

/* Start from TNW_CONV3D_OPTIONS_INIT. Triples are depth, height and width. */
typedef struct tnw_conv3d_options {
    int64_t stride[3], padding[3], dilation[3];
    int64_t output_padding[3]; /* conv_transpose3d only */
    int64_t groups;
} tnw_conv3d_options;
#define TNW_CONV3D_OPTIONS_INIT {{1, 1, 1}, {0, 0, 0}, {1, 1, 1}, {0, 0, 0}, 1}

TNW_API tnw_tensor *tnw_conv3d(tnw_tensor *x, tnw_tensor *weight, tnw_tensor *bias,
                               const tnw_conv3d_options *options);
TNW_API tnw_tensor *tnw_conv_transpose3d(tnw_tensor *x, tnw_tensor *weight, tnw_tensor *bias,
                                         const tnw_conv3d_options *options);

/* Start from TNW_POOL_OPTIONS_INIT. An op of one axis reads the first of each pair. */
typedef struct tnw_pool_options {
    int64_t stride[2]; /* 0 for the window's size */
    int64_t padding[2];
    int64_t dilation[2]; /* of a maximum only */
    bool ceil_mode;
    bool count_include_pad; /* of an average only */
    int64_t divisor;        /* of an average only; 0 for the number of elements */
} tnw_pool_options;
#define TNW_POOL_OPTIONS_INIT {{0, 0}, {0, 0}, {1, 1}, false, true, 0}

/* The gradient of a maximum goes to the first element that has it. */
TNW_API tnw_tensor *tnw_max_pool1d(tnw_tensor *x, int64_t length, const tnw_pool_options *options);
TNW_API tnw_tensor *tnw_max_pool2d(tnw_tensor *x, int64_t height, int64_t width,
                                   const tnw_pool_options *options);
TNW_API tnw_tensor *tnw_avg_pool1d(tnw_tensor *x, int64_t length, const tnw_pool_options *options);
TNW_API tnw_tensor *tnw_avg_pool2d(tnw_tensor *x, int64_t height, int64_t width,
                                   const tnw_pool_options *options);

#endif
