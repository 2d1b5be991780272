#ifdef __linux__
#define _DEFAULT_SOURCE /* NOLINT(bugprone-reserved-identifier): for madvise */
#include <sys/mman.h>
#endif

#include "cpu/cpu.h"

#include "cpu/backlog.h"
#include "cpu/job.h"
#include "plan/family.h"
#include "plan/pool.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct cpu_storage {
    twi_pooled base;
    char *data;
    twi_turn last_use;
} cpu_storage;

typedef struct cpu {
    twi_backend base;
    const twi_simd *simd;
    twi_threads *threads;
    twi_pool tensors;
    cpu_storage *scratch; /* large enough for every launch prepared so far */
    size_t scratch_bytes;
    char name[64];
} cpu;

struct twi_launch {
    const twi_kernel *kernel;
    twi_needs needs;
};

static char *aligned(char *address, size_t alignment) {
    return address + (alignment - (uintptr_t)address % alignment) % alignment;
}

static cpu_storage *new_storage(uint64_t bytes) {
    const size_t overhead = sizeof(cpu_storage) + 2 * TWI_CPU_ALIGNMENT;
    cpu_storage *storage = bytes < SIZE_MAX / 2 ? malloc((size_t)bytes + overhead) : NULL;
    if (!storage)
        return twi_backlog_clear() ? new_storage(bytes) : NULL; /* Its steps may free some. */
    storage->last_use = 0;
    storage->data = aligned((char *)(storage + 1), TWI_CPU_ALIGNMENT);
#ifdef MADV_HUGEPAGE
    /* Large pages spare page faults and address translations. */
    if (bytes >= 4 << 20)
        madvise(aligned(storage->data, 65536), (size_t)bytes - 65536, MADV_HUGEPAGE);
#endif
    return storage;
}

static tnw_status create(twi_pool *pool, int64_t bytes, twi_pooled **made, twi_error *error) {
    (void)pool;
    *made = (twi_pooled *)new_storage((uint64_t)bytes);
    return *made ? TNW_OK
                 : twi_fail(error, TNW_ERROR_MEMORY, "out of memory for a tensor of %lld bytes",
                            (long long)bytes);
}

static void destroy(twi_pooled *pooled) {
    twi_backlog_free(((cpu_storage *)pooled)->last_use, pooled, (size_t)pooled->storage.capacity);
}

static void free_scratch(cpu *c) {
    if (c->scratch)
        twi_backlog_free(c->scratch->last_use, c->scratch, c->scratch_bytes);
}

static char *data_of(twi_storage *storage) { return ((cpu_storage *)storage)->data; }

static tnw_status allocate(twi_backend *backend, int64_t bytes, twi_storage **storage,
                           twi_error *error) {
    return twi_pool_take(&((cpu *)backend)->tensors, bytes, storage, error);
}

static tnw_status write_data(twi_backend *backend, twi_storage *storage, int64_t offset,
                             const void *data, size_t bytes, twi_error *error) {
    (void)error;
    cpu_storage *to = (cpu_storage *)storage;
    if (data != to->data + offset)
        to->last_use = twi_backlog_write(to->last_use, to->data + offset, data, bytes);
    backend->stats.bytes_uploaded += bytes;
    return TNW_OK;
}

static void read_data(twi_backend *backend, twi_storage *storage, void *out, size_t bytes,
                      twi_done done) {
    backend->stats.bytes_downloaded += bytes;
    ((cpu_storage *)storage)->last_use = twi_backlog_next();
    twi_backlog_read(out, data_of(storage), bytes, done);
}

static int64_t splits(twi_backend *backend, const twi_kernel *kernel) {
    (void)backend;
    const twi_cpu_family *family = twi_family_of(kernel)->cpu;
    return family && family->splits ? family->splits(kernel) : 1;
}

static tnw_status describe(twi_backend *backend, const twi_kernel *kernel, twi_text *text,
                           twi_error *error) {
    (void)backend, (void)kernel, (void)text;
    return twi_fail(error, TNW_ERROR_UNSUPPORTED,
                    "the cpu back end runs no WGSL; use the device 'gpu'");
}

static tnw_status prepare(twi_backend *backend, const twi_kernel *kernel, twi_launch **launch,
                          twi_error *error) {
    cpu *c = (cpu *)backend;
    const twi_cpu_family *family = twi_family_of(kernel)->cpu;
    if (!family)
        return describe(backend, kernel, NULL, error);
    twi_needs needs = family->needs ? family->needs(kernel, c->simd) : (twi_needs){0, 0};
    needs.shared_bytes = (size_t)twi_round_up((int64_t)needs.shared_bytes, TWI_CPU_ALIGNMENT);
    needs.worker_bytes = (size_t)twi_round_up((int64_t)needs.worker_bytes, TWI_CPU_ALIGNMENT);
    size_t bytes = needs.shared_bytes + needs.worker_bytes * (size_t)twi_threads_count(c->threads);
    if (!c->scratch || bytes > c->scratch_bytes) {
        cpu_storage *larger = new_storage(bytes);
        if (!larger)
            return twi_out_of_memory(error);
        free_scratch(c);
        c->scratch = larger;
        c->scratch_bytes = bytes;
    }
    *launch = malloc(sizeof **launch);
    if (!*launch)
        return twi_out_of_memory(error);
    **launch = (twi_launch){kernel, needs};
    return TNW_OK;
}

static tnw_status run(twi_backend *backend, twi_launch *launch, twi_storage *const *buffers,
                      twi_error *error) {
    cpu *c = (cpu *)backend;
    const twi_kernel *kernel = launch->kernel;
    twi_job job = {kernel,
                   c->simd,
                   c->threads,
                   .shared = c->scratch->data,
                   .workers = c->scratch->data + launch->needs.shared_bytes,
                   .worker_pitch = launch->needs.worker_bytes};
    for (int b = 0; b < kernel->buffer_count; b++)
        job.data[b] = data_of(buffers[b]) + kernel->buffers[b].offset;
    twi_threads_heed(c->threads, backend->interrupt);
    /* A profile times this call. */
    c->scratch->last_use = twi_backlog_run(&job, backend->observer.run != NULL);
    for (int b = 0; b < kernel->buffer_count; b++)
        ((cpu_storage *)buffers[b])->last_use = c->scratch->last_use;
    backend->stats.dispatches++;
    if (!twi_threads_stopped(c->threads))
        return TNW_OK;
    *error = twi_interrupted;
    return error->code;
}

static void discard(twi_backend *backend, twi_launch *launch) {
    (void)backend;
    free(launch);
}

static tnw_status start(twi_backend *backend, twi_error *error) {
    (void)backend, (void)error;
    return TNW_OK;
}

static void finish(twi_backend *backend, twi_done done) {
    (void)backend;
    twi_backlog_read(NULL, NULL, 0, done);
}

static void poll_backlog(twi_backend *backend, bool wait) {
    (void)backend;
    twi_backlog_poll(wait);
}

static void close_cpu(twi_backend *backend) {
    cpu *c = (cpu *)backend;
    twi_pool_trim(&c->tensors, 0);
    twi_threads_destroy(c->threads);
    free_scratch(c);
    free(c);
}

static const twi_backend_ops cpu_ops = {.allocate = allocate,
                                        .write = write_data,
                                        .address = TWI_NATIVE ? data_of : NULL,
                                        .read = read_data,
                                        .splits = splits,
                                        .prepare = prepare,
                                        .run = run,
                                        .discard = discard,
                                        .describe = describe,
                                        .start = start,
                                        .finish = finish,
                                        .poll = poll_backlog,
                                        .close = close_cpu};

tnw_status twi_cpu_open(twi_backend **backend, int threads, const twi_simd *simd,
                        twi_error *error) {
    cpu *c = calloc(1, sizeof *c);
    if (c)
        c->threads = twi_threads_create(threads);
    if (!c || !c->threads) {
        free(c);
        return twi_out_of_memory(error);
    }
    snprintf(c->name, sizeof c->name, "CPU (%s, %d thread%s)", simd->name, threads,
             threads == 1 ? "" : "s");
    c->simd = simd;
    c->tensors = (twi_pool){&c->base, create, destroy, true, (int64_t)512 << 20};
    c->base.pool = &c->tensors;
    c->base.ops = &cpu_ops;
    c->base.info = (tnw_device_info){.name = c->name,
                                     .driver = simd->name,
                                     .api = "CPU",
                                     .kind = TNW_DEVICE_CPU,
                                     .index = -1,
                                     .max_buffer_bytes = SIZE_MAX / 2,
                                     .max_binding_bytes = SIZE_MAX / 2,
                                     .max_storage_buffers = TWI_MAX_BUFFERS,
                                     .matrix_note = "the CPU back end uses none",
                                     .runtime = ""};
    *backend = &c->base;
    return TNW_OK;
}
