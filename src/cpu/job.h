/* One kernel, running on the CPU. */
#ifndef TWI_CPU_JOB_H
#define TWI_CPU_JOB_H

#include "base/threads/threads.h"
#include "cpu/simd.h"
#include "plan/kernel.h"

/* Every buffer starts on a multiple of this many bytes, and has as many to spare at its end. */
enum { TWI_CPU_ALIGNMENT = 64 };

/* The working memory of a kernel, which is set aside before any kernel runs. */
typedef struct twi_needs {
    size_t shared_bytes, worker_bytes;
} twi_needs;

typedef struct twi_job {
    const twi_kernel *kernel;
    const twi_simd *simd;
    twi_threads *threads;
    char *data[TWI_MAX_BUFFERS];
    char *shared; /* aligned, as is each worker's memory */
    char *workers;
    size_t worker_pitch;
} twi_job;

static inline void *twi_worker_memory(const twi_job *job, int worker) {
    return job->workers + (size_t)worker * job->worker_pitch;
}

/* For the loops of a task that has no bound on its length: whether to give up before turn number
 * `turn`. It asks every `period` turns, which should take some milliseconds at most. */
static inline bool twi_gives_up(const twi_job *job, int worker, int64_t turn, int64_t period) {
    return turn % period == period - 1 && twi_task_should_stop(job->threads, worker);
}

/* How a family of kernels runs. The order of every sum follows from the kernel alone, never from
 * the number of threads. */
typedef struct twi_cpu_family {
    int64_t (*splits)(const twi_kernel *kernel); /* see twi_kernel.splits; NULL for always 1 */
    twi_needs (*needs)(const twi_kernel *kernel, const twi_simd *simd); /* NULL for none */
    /* In WebAssembly it is called again for each slice, so what it does outside its tasks must bear
     * repeating. */
    void (*run)(const twi_job *job);
} twi_cpu_family;

/* The part of an access's element number that the dimensions in `dims` give at their point number
 * `point`, counted row-major. */
int64_t twi_offset_at(const twi_space *space, const twi_access *access, unsigned dims,
                      int64_t point);

#endif
