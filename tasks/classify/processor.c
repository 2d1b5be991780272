/* Reads preprocessor_config.json. What it leaves out, its processor's class decides. */
#include "tasks/classify/processor.h"

enum { NEAREST = 0, BILINEAR = 2, BICUBIC = 3 }; /* Pillow's numbers */
enum { SQUARE = 1, CROPS = 2, CLIP_COLOURS = 4, CONVNEXT = 8 };

static const struct family {
    const char *names, *model_types;
    int filter, size, traits;
} families[] = {
    {"ViT", "vit swin swinv2 vit_msn", BILINEAR, 224, SQUARE},
    {"DeiT", "deit", BICUBIC, 256, SQUARE | CROPS},
    {"Beit Siglip", "beit data2vec-vision siglip", BICUBIC, 224, SQUARE},
    {"Bit CLIP", "bit dinov2 clip", BICUBIC, 224, CROPS | CLIP_COLOURS},
    {"MobileNetV1 MobileNetV2", "mobilenet_v1 mobilenet_v2", BILINEAR, 256, CROPS},
    {"ConvNext", "convnext convnextv2 resnet regnet cvt", BICUBIC, 384, CONVNEXT},
};

static const struct family *find_family(task_config config, task_config model) {
    const char *key = llm_member(config.node, "image_processor_type") ? "image_processor_type"
                                                                      : "feature_extractor_type";
    const char *type = task_text(config, key, NULL);
    const char *model_type = task_text(model, "model_type", "");
    const char *end = type ? strstr(type, "ImageProcessor") : NULL;
    end = type && !end ? strstr(type, "FeatureExtractor") : end;
    for (const struct family *f = families; f < families + TWI_COUNT(families); f++)
        if (type ? end && llm_is_one_of((llm_slice){type, end}, f->names)
                 : llm_is_one_of(llm_string(model_type), f->model_types))
            return f;
    task_refuse(type ? config : model, type ? key : "model_type", type ? type : model_type);
    return families;
}

/* One number for all, or a list of `count`. It leaves `values` if the key is missing. */
static void read_numbers(task_config config, const char *key, float *values, int count) {
    const llm_node *node = llm_member(config.node, key);
    const llm_node *item = node && node->kind == LLM_NODE_ARRAY ? node->first : node;
    for (int i = 0; node && i < count; i++) {
        if (!item || item->kind != LLM_NODE_NUMBER ||
            (item != node && !item->next != (i == count - 1))) {
            task_malformed(config, key);
            return;
        }
        values[i] = (float)item->number;
        item = item == node ? item : item->next;
    }
}

static image_size read_size(task_config config, const char *key, image_size usual, bool is_square) {
    const llm_node *node = llm_member(config.node, key);
    if (!node)
        return usual;
    if (node->kind == LLM_NODE_NUMBER) {
        int side = task_integer(config, key, 1, 1, IMAGE_LONGEST_SIDE);
        return (image_size){side, is_square ? side : 0};
    }
    task_config sides = task_object(config, key);
    task_refuse_others(sides, "height width shortest_edge");
    int shortest = task_integer(sides, "shortest_edge", 0, 1, IMAGE_LONGEST_SIDE);
    image_size size = {task_integer(sides, "height", 0, 1, IMAGE_LONGEST_SIDE),
                       task_integer(sides, "width", 0, 1, IMAGE_LONGEST_SIDE)};
    if (shortest ? size.height || size.width : !size.height || !size.width)
        task_malformed(config, key);
    return shortest ? (image_size){shortest} : size;
}

/* Below 384, ConvNeXt keeps the middle of a larger picture. From there on it squeezes the whole. */
static void apply_crop_pct(image_processor *p, task_config config) {
    int side = p->size.height;
    if (p->size.width)
        task_malformed(config, "size");
    p->crops[0] = (image_size){side, side};
    double share = task_number(config, "crop_pct", 224.0 / 256, 0.1, 10);
    p->size = side < 384 ? (image_size){(int)twi_max((int)(side / share), 1)} : p->crops[0];
}

static void read_resizing(image_processor *p, task_config config, const struct family *f) {
    bool is_square = f->traits & SQUARE;
    p->size = read_size(config, "size", (image_size){f->size, is_square ? f->size : 0},
                        task_flag(config, "default_to_square", is_square));
    int filter = task_integer(config, "resample", f->filter, 0, 5);
    p->filter = filter == BICUBIC    ? TNW_INTERPOLATION_BICUBIC
                : filter == BILINEAR ? TNW_INTERPOLATION_BILINEAR
                                     : TNW_INTERPOLATION_NEAREST_EXACT;
    if (filter != NEAREST && filter != BILINEAR && filter != BICUBIC)
        task_refuse(config, "resample", (char[]){(char)('0' + filter), '\0'});
    if (f->traits & CONVNEXT)
        apply_crop_pct(p, config);
    else if (llm_member(config.node, "crop_pct"))
        task_refuse(config, "crop_pct", NULL);
}

static void read_colours(image_processor *p, task_config config, const struct family *f) {
    static const float clip[2][3] = {{0.48145466f, 0.4578275f, 0.40821073f},
                                     {0.26862954f, 0.26130258f, 0.27577711f}};
    bool rescales = task_flag(config, "do_rescale", true);
    bool normalizes = task_flag(config, "do_normalize", true);
    p->scale = rescales ? task_number(config, "rescale_factor", 1.0 / 255, -1e9, 1e9) : 1;
    for (int i = 0; i < 3; i++) {
        p->mean[i] = !normalizes ? 0 : f->traits & CLIP_COLOURS ? clip[0][i] : 0.5f;
        p->deviation[i] = !normalizes ? 1 : f->traits & CLIP_COLOURS ? clip[1][i] : 0.5f;
    }
    if (normalizes) {
        read_numbers(config, "image_mean", p->mean, 3);
        read_numbers(config, "image_std", p->deviation, 3);
    }
    if (p->deviation[0] == 0 || p->deviation[1] == 0 || p->deviation[2] == 0)
        task_malformed(config, "image_std");
}

void image_read_processor(image_processor *p, task_config model) {
    task_config config = task_read_config(model.folder, "preprocessor_config.json", true);
    const struct family *family = find_family(config, model);
    task_refuse_others(config,
                       "image_processor_type feature_extractor_type do_resize size resample "
                       "default_to_square crop_pct do_center_crop crop_size do_rescale "
                       "rescale_factor do_normalize image_mean image_std data_format "
                       /* These change no pixel of an RGB picture. */
                       "do_convert_rgb do_reduce_labels reduce_labels processor_class "
                       "return_tensors device disable_grouping _valid_processor_keys");
    task_expect(config, "data_format", "channels_first");
    if (task_flag(config, "do_resize", true))
        read_resizing(p, config, family);
    if (task_flag(config, "do_center_crop", family->traits & CROPS)) {
        p->crops[1] = read_size(config, "crop_size", (image_size){224, 224}, true);
        if (!p->crops[1].width)
            task_malformed(config, "crop_size");
    }
    read_colours(p, config, family);
}
