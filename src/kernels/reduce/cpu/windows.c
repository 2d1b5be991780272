#include "kernels/reduce/cpu/windows.h"

enum { MOST_TAPS = 256, MOST_PATCH_VALUES = 1 << 16 };

static int64_t stride_along(const twi_access *access, int dim) {
    return dim < 0 ? 0 : access->stride[dim];
}

/* Of a load's own access, for 0, or else of that bound's. */
static int access_of(const twi_kernel *kernel, const twi_instr *load, int number) {
    return number ? kernel->instrs[load->args[number]].access : load->access;
}

static int access_count(const twi_instr *load) { return load->arg_count ? load->arg_count : 1; }

/* The patch's length along an axis, for that many results. */
static int64_t span_of(const twi_window_axis *axis, int64_t results) {
    return (results - 1) * axis->stride + (axis->taps - 1) * axis->dilation + 1;
}

/* ---- Recognising the kernel ---- */

static int64_t common_divisor(int64_t a, int64_t b) { return b ? common_divisor(b, a % b) : a; }

/* False unless results and taps move along one axis of the input, and of its bounds alike. */
static bool find_axis(const twi_kernel *kernel, const twi_instr *input, twi_window_axis *axis) {
    const twi_access *own = &kernel->accesses[input->access];
    int64_t step = stride_along(own, axis->dim), tap_step = stride_along(own, axis->tap_dim);
    if (step <= 0 || tap_step < 0)
        return false;
    axis->results = kernel->space.extent[axis->dim];
    axis->taps = axis->tap_dim < 0 ? 1 : kernel->space.extent[axis->tap_dim];
    axis->stride = step / common_divisor(step, tap_step);
    axis->dilation = tap_step / common_divisor(step, tap_step);
    for (int a = 1; a < access_count(input); a++) {
        const twi_access *bound = &kernel->accesses[access_of(kernel, input, a)];
        int64_t unit = bound->stride[axis->dim] / axis->stride;
        if (bound->stride[axis->dim] != unit * axis->stride ||
            stride_along(bound, axis->tap_dim) != unit * axis->dilation)
            return false;
    }
    return true;
}

static bool is_float_load(const twi_kernel *kernel, const twi_instr *instr) {
    return instr->kind == TWI_INSTR_LOAD && twi_is_plain(instr->dtype) &&
           twi_is_float(instr->dtype) && kernel->accesses[instr->access].index == TWI_NO_INDEX;
}

static bool find_loads(const twi_kernel *kernel, twi_windows *w) {
    w->reduce = &kernel->instrs[twi_kernel_anchor(kernel)];
    const twi_instr *term = w->input = &kernel->instrs[w->reduce->args[0]];
    if (w->reduce->op == TWI_OP_ADD && term->kind == TWI_INSTR_OP && term->op == TWI_OP_MUL) {
        int side = kernel->instrs[term->args[1]].dims >> w->across.dim & 1;
        w->input = &kernel->instrs[term->args[side]];
        w->weights = &kernel->instrs[term->args[1 - side]];
        if (!is_float_load(kernel, w->weights) || w->weights->arg_count ||
            w->weights->dims >> w->across.dim & 1)
            return false;
    }
    return is_float_load(kernel, w->input) &&
           (w->reduce->op == TWI_OP_ADD || w->reduce->op == TWI_OP_MAXIMUM);
}

static bool find_axes(const twi_kernel *kernel, twi_windows *w) {
    int x = w->across.dim, tap_dims = kernel->space.count - 1 - x;
    twi_window_axis down = {x - 1, tap_dims == 2 ? x + 1 : -1};
    if (x > 0 && !(w->weights && w->weights->dims >> down.dim & 1) &&
        find_axis(kernel, w->input, &down))
        w->down = down;
    return tap_dims <= (w->down.dim < 0 ? 1 : 2) && find_axis(kernel, w->input, &w->across) &&
           w->across.stride <= 2 && w->down.taps * w->across.taps <= MOST_TAPS;
}

twi_windows twi_windows_of(const twi_kernel *kernel, int64_t block) {
    twi_windows w = {.down = {-1, -1, 1, 1, 1, 0},
                     {twi_last_dim(&kernel->space, TWI_ROLE_OUTER), kernel->space.count - 1}};
    if (twi_revisits_rows(kernel) || !find_loads(kernel, &w) || !find_axes(kernel, &w))
        return w;
    int64_t cols = twi_min(w.across.results, block), rows = twi_min(w.down.results, block / cols);
    int64_t planes = block / cols / rows, taps = w.down.taps * w.across.taps;
    double values =
        (double)planes * (double)span_of(&w.down, rows) * (double)span_of(&w.across, cols);
    /* Without taps that share elements, a patch would be a needless copy. */
    if (values <= MOST_PATCH_VALUES && values < (double)(planes * rows * cols * taps))
        w.patch_bytes = (size_t)(values + 2 * TWI_LANE_PAD) * sizeof(float);
    return w;
}

/* ---- Running it ---- */

/* The kernel's input, over a space that has the patches' axes in place of the results'. */
typedef struct patches {
    twi_job job;
    twi_kernel kernel;
    twi_access accesses[TWI_MAX_ACCESSES];
} patches;

static void describe_patches(patches *p, const twi_job *job, const twi_windows *w) {
    const twi_window_axis *axes[] = {&w->across, &w->down};
    p->job = *job;
    p->job.kernel = &p->kernel;
    p->kernel = *job->kernel;
    p->kernel.accesses = p->accesses;
    for (int a = 0; a < access_count(w->input); a++) {
        int number = access_of(job->kernel, w->input, a);
        p->accesses[number] = job->kernel->accesses[number];
        for (int i = 0; i < 2 && axes[i]->dim >= 0; i++) {
            p->accesses[number].stride[axes[i]->dim] /= axes[i]->stride;
            p->kernel.space.extent[axes[i]->dim] = span_of(axes[i], axes[i]->results);
        }
    }
}

/* Part of a row of results, whole rows of a plane, or whole planes. */
typedef struct box {
    int64_t plane, planes, row, rows, col, cols;
} box;

static box box_at(const twi_windows *w, int64_t first, int64_t count) {
    int64_t width = w->across.results, height = w->down.results;
    box b = {first / width / height, 1, first / width % height, 1, first % width};
    b.cols = twi_min(count, width - b.col);
    if (b.cols == width)
        b.rows = twi_min(count / width, height - b.row);
    if (b.cols == width && b.rows == height)
        b.planes = count / width / height;
    return b;
}

static void load_patch(const patches *p, const twi_windows *w, box b, float *patch) {
    unsigned across = 1u << w->across.dim;
    int64_t first_line = b.plane * span_of(&w->down, w->down.results) + b.row * w->down.stride;
    twi_tile tile = {{across - 1, first_line, b.planes * span_of(&w->down, b.rows)},
                     {across, b.col * w->across.stride, span_of(&w->across, b.cols)}};
    twi_region region = {&p->job, &tile, &p->accesses[w->input->access], w->input->buffer};
    if (w->input->arg_count)
        twi_region_load_masked(&region, w->input, (uint32_t *)patch);
    else
        twi_region_load(&region, (uint32_t *)patch);
    memset(patch + twi_tile_size(&tile), 0, 2 * TWI_LANE_PAD * sizeof *patch);
}

static void load_weights(const twi_job *job, const twi_windows *w, int64_t plane, float *weights) {
    const twi_space *space = &job->kernel->space;
    int plane_dims = w->down.dim < 0 ? w->across.dim : w->down.dim;
    twi_tile tile = {{(1u << plane_dims) - 1, plane, 1},
                     {twi_role_mask(space, TWI_ROLE_INNER), 0, w->down.taps * w->across.taps}};
    twi_region region = {job, &tile, &job->kernel->accesses[w->weights->access],
                         w->weights->buffer};
    twi_region_load(&region, (uint32_t *)weights);
}

static void fold_box(const twi_job *job, const twi_windows *w, box b, float *sums,
                     const float *patch) {
    int64_t offsets[MOST_TAPS], pitch = span_of(&w->across, b.cols);
    float weights[MOST_TAPS];
    twi_stencil taps = {patch,
                        b.rows,
                        b.cols,
                        pitch * w->down.stride,
                        w->across.stride,
                        offsets,
                        w->reduce->op == TWI_OP_ADD ? weights : NULL};
    for (int64_t i = 0; i < w->down.taps; i++)
        for (int64_t j = 0; j < w->across.taps; j++) {
            weights[taps.count] = 1;
            offsets[taps.count++] = i * w->down.dilation * pitch + j * w->across.dilation;
        }
    for (int64_t plane = 0; plane < b.planes; plane++) {
        if (w->weights)
            load_weights(job, w, b.plane + plane, weights);
        taps.values = patch + plane * span_of(&w->down, b.rows) * pitch;
        job->simd->data->fold_taps(sums + plane * b.rows * b.cols, &taps);
    }
}

void twi_fold_windows(const twi_job *job, const twi_windows *w, twi_points results, float *sums,
                      float *patch) {
    patches p;
    describe_patches(&p, job, w);
    for (int64_t done = 0; done < results.count;) {
        box b = box_at(w, results.first + done, results.count - done);
        load_patch(&p, w, b, patch);
        fold_box(job, w, b, sums + done, patch);
        done += b.planes * b.rows * b.cols;
    }
}
