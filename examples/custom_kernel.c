/* A custom WGSL kernel between built-in ops: how many points of a plane stay in the Mandelbrot set.
 * Each point loops for as long as it needs, which no tensor op can do. */
#include <math.h>
#include <stdio.h>
#include <tenweft/tenweft.h>

enum { SIDE = 256, STEPS = 200 };

static const char *const ESCAPE = "let c = vec2f(re[id.x], im[id.y]);\n"
                                  "var z = vec2f();\n"
                                  "var n = 0;\n"
                                  "for (; n < most && dot(z, z) <= 4.0; n++) {\n"
                                  "    z = vec2f(z.x * z.x - z.y * z.y, 2.0 * z.x * z.y) + c;\n"
                                  "}\n"
                                  "steps[i] = n;\n";

static tnw_tensor *area_of_the_set(tnw_context *ctx, tnw_kernel *escape) {
    tnw_tensor *ramp = tnw_div(tnw_arange(ctx, TNW_F32, 0.5, SIDE, 1), tnw_scalar(ctx, SIDE / 3.0));
    tnw_tensor *axes[] = {tnw_sub(ramp, tnw_scalar(ctx, 2)), tnw_sub(ramp, tnw_scalar(ctx, 1.5))};
    tnw_tensor *start = tnw_zeros(ctx, TNW_I32, TNW_SHAPE(SIDE, SIDE));
    tnw_tensor *steps;
    tnw_kernel_run(escape, &start, 1, axes, 2, (double[]){STEPS}, 1, TNW_SHAPE(SIDE, SIDE), &steps);
    tnw_tensor *inside = tnw_cast(tnw_equal(steps, tnw_integer(ctx, STEPS)), TNW_F32);
    return tnw_mul(tnw_mean(inside, TNW_ALL_AXES, false), tnw_scalar(ctx, 3 * 3));
}

int main(void) {
    tnw_options options = TNW_OPTIONS_INIT;
    options.device = "gpu";
    tnw_context *ctx = tnw_open(&options);
    tnw_scope scope = tnw_scope_begin(ctx);
    tnw_kernel *escape = tnw_kernel_from_body(ctx, "steps: i32", "re: f32, im: f32", "most: i32",
                                              ESCAPE, TNW_KERNEL_WRITES_ALL);
    /* Any failure so far, a mistake in the WGSL included, reaches this read. */
    double area = NAN;
    bool ok = tnw_item(area_of_the_set(ctx, escape), &area) == TNW_OK;
    if (ok)
        printf("the Mandelbrot set's area is about %.1f\n", area);
    else
        fprintf(stderr, "error: %s\n", tnw_last_error(ctx));
    tnw_kernel_release(escape);
    tnw_scope_end(scope);
    tnw_close(ctx);
    return !ok;
}
