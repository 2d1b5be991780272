/* Each pass in a span writes two timestamps. They are read back a page at a time. */
#include "gpu/timing/timer.h"

#include <math.h>
#include <stdlib.h>

/* A span starts only in the first half of a page, which leaves it room for 256 submits. */
enum { PAGE_STAMPS = 1024, PAGE_SPANS = PAGE_STAMPS / 4 };

typedef struct owed {
    twi_timed timed;
    uint32_t first, end; /* its timestamps */
} owed;

typedef struct page {
    twi_gpu *gpu;
    twi_gpu_buffer *staging;
    uint32_t stamp_count, span_count;
    owed spans[PAGE_SPANS];
    uint64_t stamps[PAGE_STAMPS];
} page;

typedef struct twi_timer {
    twi_gpu_queries *queries; /* shared by the pages, as work runs in order */
    page *open, *spare;
    int pages_in_flight;
    uint64_t origin;
} twi_timer;

static const twi_time_span unknown = {NAN, NAN};

static void free_page(page *p) {
    if (p)
        p->gpu->driver->ops->release_buffer(p->gpu->driver, p->staging);
    free(p);
}

static tnw_status open_page(twi_gpu *gpu, twi_error *error) {
    page *p = gpu->timer->spare;
    gpu->timer->spare = NULL;
    if (!p) {
        p = calloc(1, sizeof *p);
        if (!p)
            return twi_out_of_memory(error);
        if (gpu->driver->ops->create_buffer(gpu->driver, TWI_USAGE_STAGING, sizeof p->stamps,
                                            &p->staging, error) != TNW_OK) {
            free(p);
            return error->code;
        }
    }
    p->gpu = gpu;
    p->stamp_count = p->span_count = 0;
    gpu->timer->open = p;
    return TNW_OK;
}

static twi_time_span span_of(const page *p, const owed *span) {
    twi_timer *timer = p->gpu->timer;
    uint64_t ticks = 0;
    for (uint32_t i = span->first; i < span->end; i += 2) {
        if (!p->stamps[i] || p->stamps[i + 1] < p->stamps[i])
            return unknown;
        ticks += p->stamps[i + 1] - p->stamps[i];
    }
    if (!ticks) /* no pass, or a clock too coarse for it */
        return unknown;
    if (!timer->origin)
        timer->origin = p->stamps[span->first];
    double tick = p->gpu->driver->ops->tick_seconds(p->gpu->driver);
    return (twi_time_span){(double)(int64_t)(p->stamps[span->first] - timer->origin) * tick,
                           (double)ticks * tick};
}

static void deliver(void *user, const twi_error *error) {
    page *p = user;
    twi_timer *timer = p->gpu->timer;
    for (const owed *span = p->spans; span < p->spans + p->span_count; span++)
        span->timed.call(span->timed.user, error ? unknown : span_of(p, span));
    timer->pages_in_flight--;
    free_page(timer->spare);
    timer->spare = p;
}

void twi_timer_flush(twi_gpu *gpu) {
    page *p = gpu->timer ? gpu->timer->open : NULL;
    if (!p)
        return;
    gpu->timer->open = NULL;
    gpu->timer->pages_in_flight++;
    if (!p->stamp_count) {
        deliver(p, NULL);
        return;
    }
    twi_error error;
    gpu->driver->ops->resolve(gpu->driver, gpu->timer->queries, p->stamp_count, p->staging);
    gpu->batch.commands++;
    if (twi_batch_submit(gpu, &error) == TNW_OK)
        gpu->driver->ops->download(gpu->driver, p->staging, p->stamps,
                                   p->stamp_count * sizeof *p->stamps, (twi_done){deliver, p});
    else
        deliver(p, &error);
}

tnw_status twi_timer_begin(twi_gpu *gpu, twi_error *error) {
    if (!gpu->base.info.has_timestamps)
        return TNW_OK;
    if (!gpu->timer)
        gpu->timer = calloc(1, sizeof *gpu->timer);
    twi_timer *timer = gpu->timer;
    if (!timer)
        return twi_out_of_memory(error);
    if (!timer->queries)
        TWI_TRY(gpu->driver->ops->create_queries(gpu->driver, PAGE_STAMPS, &timer->queries, error));
    if (timer->open &&
        (timer->open->span_count == PAGE_SPANS || timer->open->stamp_count >= PAGE_STAMPS / 2))
        twi_timer_flush(gpu);
    if (!timer->open)
        TWI_TRY(open_page(gpu, error));
    gpu->driver->ops->begin_stamps(gpu->driver, timer->queries, timer->open->stamp_count);
    return TNW_OK;
}

void twi_timer_end(twi_gpu *gpu, twi_timed timed) {
    page *p = gpu->timer ? gpu->timer->open : NULL;
    if (!p) {
        timed.call(timed.user, unknown);
        return;
    }
    uint32_t end = gpu->driver->ops->end_stamps(gpu->driver);
    if (end > PAGE_STAMPS)
        end = p->stamp_count;
    p->spans[p->span_count++] = (owed){timed, p->stamp_count, end};
    p->stamp_count = end;
}

void twi_timer_close(twi_gpu *gpu) {
    twi_timer *timer = gpu->timer;
    if (!timer)
        return;
    twi_timer_flush(gpu);
    while (timer->pages_in_flight)
        gpu->driver->ops->poll(gpu->driver, true);
    free_page(timer->spare);
    if (timer->queries)
        gpu->driver->ops->release_queries(gpu->driver, timer->queries);
    free(timer);
    gpu->timer = NULL;
}
