/* Elementwise kernels on the CPU. */
#include "cpu/machine.h"
#include "cpu/repack.h"

enum { TASK_ELEMENTS = 32 * 1024, BAND_LINES = 16 };

static void run_task(void *user, int64_t task, int worker) {
    const twi_job *job = user;
    const twi_space *space = &job->kernel->space;
    unsigned dims = twi_role_mask(space, TWI_ROLE_OUTER);
    int64_t step = (int64_t)twi_tile_capacity(job->kernel);
    int64_t end = twi_min((task + 1) * TASK_ELEMENTS, twi_volume(space, dims));
    twi_machine m;
    twi_machine_init(&m, job, twi_worker_memory(job, worker), (size_t)step);
    for (int64_t first = task * TASK_ELEMENTS; first < end; first += step) {
        twi_machine_move(&m, (twi_tile){TWI_ONE_POINT, {dims, first, twi_min(step, end - first)}});
        twi_machine_store(&m, 0);
    }
}

/* A transposing map goes in bands of lines, and along each band in narrow tiles, so that both sides
 * use whole cache lines. */
static void run_band(void *user, int64_t band, int worker) {
    const twi_job *job = user;
    const twi_space *space = &job->kernel->space;
    unsigned last = 1u << (space->count - 1);
    int64_t length = space->extent[space->count - 1];
    int64_t step = 512 / BAND_LINES;
    twi_points lines = {last - 1, band * BAND_LINES, 0};
    lines.count = twi_min(BAND_LINES, twi_volume(space, lines.dims) - lines.first);
    twi_machine m;
    twi_machine_init(&m, job, twi_worker_memory(job, worker), twi_tile_capacity(job->kernel));
    for (int64_t first = 0; first < length && !twi_gives_up(job, worker, first / step, 64);
         first += step) {
        twi_machine_move(&m, (twi_tile){lines, {last, first, twi_min(step, length - first)}});
        twi_machine_store(&m, 0);
    }
}

static bool transposes(const twi_kernel *kernel) {
    const twi_access *main = twi_main_access(kernel);
    int last = kernel->space.count - 1;
    return last > 0 && twi_abs(main->stride[last - 1]) == 1 && twi_abs(main->stride[last]) >= 16 &&
           kernel->space.extent[last] >= 256 && kernel->accesses[0].index == TWI_NO_INDEX;
}

static void run(const twi_job *job) {
    twi_repacked room;
    job = twi_repack(job, job->kernel->space.count - 1, &room);
    int64_t elements = twi_role_size(&job->kernel->space, TWI_ROLE_OUTER);
    const twi_space *space = &job->kernel->space;
    if (transposes(job->kernel))
        twi_share_tasks(job, run_band, (void *)job,
                        twi_ceil_div(elements / space->extent[space->count - 1], BAND_LINES));
    else
        twi_share_tasks(job, run_task, (void *)job, twi_ceil_div(elements, TASK_ELEMENTS));
}

static twi_needs needs(const twi_kernel *kernel, const twi_simd *simd) {
    (void)simd;
    return (twi_needs){twi_repack_bytes(kernel, kernel->space.count - 1),
                       twi_register_bytes(kernel, twi_tile_capacity(kernel))};
}

const twi_cpu_family twi_map_cpu = {NULL, needs, run};
