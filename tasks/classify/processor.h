/* What transformers' image processors do to a picture, on the device. */
#ifndef TASKS_CLASSIFY_PROCESSOR_H
#define TASKS_CLASSIFY_PROCESSOR_H

#include "tasks/config.h"

enum { IMAGE_LONGEST_SIDE = 1 << 14, IMAGE_MOST_PIXELS = 1 << 27 };

/* With no width, `height` is that of the shortest edge. With neither, there is no such step. */
typedef struct image_size {
    int height, width;
} image_size;

typedef struct image_processor {
    tnw_interpolation filter;
    image_size size;
    image_size crops[2]; /* ConvNeXt's own, and do_center_crop's */
    double scale;
    float mean[3], deviation[3];
} image_processor;

/* From preprocessor_config.json. If that names no processor, the model's type picks one. */
void image_read_processor(image_processor *processor, task_config model);

/* As tnw_classifier_pixels, in the caller's scope. */
tnw_tensor *image_process(const image_processor *processor, tnw_tensor *picture);

#endif
