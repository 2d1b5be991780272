/* Cleans a noisy colour image with a median filter and finds its edges, in a recorded program. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <tenweft/tenweft.h>

enum { HEIGHT = 21, WIDTH = 34, CHANNELS = 3, WINDOW = 9, FRAMES = 2 };

static const float luma[CHANNELS] = {0.25f, 0.625f, 0.125f};
static const float sobel[2][WINDOW] = {{-1, 0, 1, -2, 0, 2, -1, 0, 1},
                                       {-1, -2, -1, 0, 0, 0, 1, 2, 1}};
static uint8_t image[HEIGHT][WIDTH][CHANNELS];

/* Repeats the first and the last position of an axis. */
static tnw_tensor *with_border(tnw_tensor *x, int axis) {
    tnw_context *ctx = tnw_tensor_context(x);
    int64_t size = tnw_dim(x, axis);
    tnw_tensor *at = tnw_arange(ctx, TNW_I32, -1, (double)size + 1, 1);
    return tnw_take(x, tnw_clip(at, tnw_integer(ctx, 0), tnw_integer(ctx, size - 1)), axis);
}

static tnw_tensor *median(tnw_tensor *grey) {
    tnw_scope scope = tnw_scope_begin(tnw_tensor_context(grey));
    tnw_tensor *wide = with_border(with_border(grey, 0), 1), *shifted[WINDOW];
    for (int i = 0; i < WINDOW; i++) {
        int down = i / 3, right = i % 3;
        tnw_tensor *rows = tnw_slice(wide, 0, down, down + HEIGHT, 1);
        shifted[i] = tnw_slice(rows, 1, right, right + WIDTH, 1);
    }
    tnw_tensor *sorted = tnw_sort(tnw_stack(shifted, WINDOW, -1), -1, false);
    return tnw_scope_return(scope, tnw_squeeze(tnw_slice(sorted, -1, 4, 5, 1), -1));
}

static tnw_tensor *edges(tnw_tensor *colour) {
    tnw_context *ctx = tnw_tensor_context(colour);
    tnw_tensor *grey = tnw_matmul(colour, tnw_from_host(ctx, TNW_F32, TNW_SHAPE(CHANNELS), luma));
    tnw_tensor *filters = tnw_from_host(ctx, TNW_F32, TNW_SHAPE(2, 1, 3, 3), sobel);
    tnw_conv_options options = TNW_CONV_OPTIONS_INIT;
    options.padding[0] = options.padding[1] = 1;
    tnw_tensor *slopes = tnw_conv2d(tnw_expand_dims(median(grey), 0), filters, NULL, &options);
    return tnw_cast(tnw_round(tnw_sqrt(tnw_sum(tnw_square(slopes), TNW_AXES(0), false))), TNW_U8);
}

static int clamp(int at, int size) { return at < 0 ? 0 : (at < size ? at : size - 1); }

static int compare(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double host_median(int y, int x) {
    if (y != clamp(y, HEIGHT) || x != clamp(x, WIDTH))
        return 0;
    double grey[WINDOW] = {0};
    for (int i = 0; i < WINDOW; i++) {
        const uint8_t *pixel = image[clamp(y + i / 3 - 1, HEIGHT)][clamp(x + i % 3 - 1, WIDTH)];
        for (int c = 0; c < CHANNELS; c++)
            grey[i] += (double)luma[c] * pixel[c];
    }
    qsort(grey, WINDOW, sizeof *grey, compare);
    return grey[4];
}

static double host_edge(int y, int x) {
    double slopes[2] = {0};
    for (int k = 0; k < 2; k++)
        for (int i = 0; i < WINDOW; i++)
            slopes[k] += sobel[k][i] * host_median(y + i / 3 - 1, x + i % 3 - 1);
    return fmin(hypot(slopes[0], slopes[1]), 255);
}

/* A disc on a ramp, with white specks. */
static void draw(int frame) {
    for (int y = 0; y < HEIGHT; y++) {
        for (int x = 0; x < WIDTH; x++) {
            bool in_disc = hypot(y - 10, x - 12 - 7 * frame) < 6, speck = (7 * x + 3 * y) % 23 == 0;
            for (int c = 0; c < CHANNELS; c++)
                image[y][x][c] = (uint8_t)(speck ? 255 : 40 * in_disc + (c + 1) * x);
        }
    }
}

static bool filters_well(tnw_context *ctx, tnw_program *filter) {
    uint8_t out[HEIGHT][WIDTH];
    tnw_scope scope = tnw_scope_begin(ctx);
    tnw_tensor *in = tnw_from_host(ctx, TNW_U8, TNW_SHAPE(HEIGHT, WIDTH, CHANNELS), image), *result;
    tnw_run(filter, &in, 1, &result, 1);
    bool right = tnw_read(result, out, sizeof out) == TNW_OK;
    tnw_scope_end(scope);
    for (int y = 0; y < HEIGHT; y++)
        for (int x = 0; x < WIDTH; x++)
            right = right && fabs(out[y][x] - host_edge(y, x)) < 0.501;
    return right;
}

int main(void) {
    tnw_context *ctx = tnw_open(NULL);
    tnw_scope scope = tnw_scope_begin(ctx);
    tnw_program *filter = tnw_record_begin(ctx);
    tnw_tensor *out = edges(tnw_record_input(filter, TNW_U8, TNW_SHAPE(HEIGHT, WIDTH, CHANNELS)));
    bool right = tnw_record_end(filter, &out, 1) == TNW_OK;
    tnw_scope_end(scope);
    for (int frame = 0; right && frame < FRAMES; frame++) {
        draw(frame);
        right = filters_well(ctx, filter);
    }
    if (!right)
        fprintf(stderr, "wrong edges. %s\n", tnw_last_error(ctx));
    tnw_program_release(filter);
    tnw_close(ctx);
    return !right;
}
