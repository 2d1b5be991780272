#include "cpu/backlog.h"

#if !TWI_NATIVE
#include "base/system/clock.h"
#include "base/threads/slices.h"

#include <math.h>

/* Past this, a caller that never lets the event loop turn does the oldest steps itself. */
enum { MOST_HELD_BYTES = 128 << 20 };

/* Runs a job, copies, frees or calls back. What it borrows from its caller is copied behind it. */
typedef struct step {
    struct step *next;
    size_t held_bytes;
    twi_job job;
    twi_kernel kernel;
    int64_t tasks_done;
    void *to, *garbage;
    const void *from;
    size_t bytes;
    twi_done done;
} step;

typedef struct list {
    step *first, *last;
} list;

/* There is one thread, so one backlog serves all contexts. */
static list waiting, due;
static twi_turn queued, finished;
static size_t held_bytes;

/* Asks for calls of twi_web_work, after this call into the library has returned. */
__attribute__((import_module("host"), import_name("wake"))) void twi_js_wake(void);

static void push(list *l, step *s) {
    s->next = NULL;
    *(l->first ? &l->last->next : &l->first) = s;
    l->last = s;
}

/* Works on the oldest step. */
static void advance(double deadline) {
    step *s = waiting.first;
    if (s->job.kernel) {
        twi_slice_begin(s->tasks_done, deadline);
        twi_family_of(s->job.kernel)->cpu->run(&s->job);
        s->tasks_done = twi_slice_end();
        if (s->tasks_done)
            return;
    }
    if (s->bytes)
        memcpy(s->to, s->from, s->bytes);
    free(s->garbage);
    waiting.first = s->next;
    held_bytes -= s->held_bytes;
    finished++;
    if (s->done.call)
        push(&due, s);
    else
        free(s);
}

bool twi_backlog_clear(void) {
    bool had_steps = waiting.first;
    while (waiting.first)
        advance(INFINITY);
    return had_steps;
}

/* Queues an empty step with `room` bytes behind it. Without the memory for that, it clears the
 * backlog and gives NULL: the caller's turn has then come. */
static step *add(size_t room, size_t garbage_bytes) {
    size_t bytes = sizeof(step) + room + garbage_bytes;
    while (waiting.first && held_bytes + bytes > MOST_HELD_BYTES)
        advance(INFINITY);
    step *s = bytes <= MOST_HELD_BYTES ? malloc(sizeof *s + room) : NULL;
    if (!s) {
        twi_backlog_clear();
        return NULL;
    }
    if (!waiting.first)
        twi_js_wake();
    *s = (step){.held_bytes = bytes};
    push(&waiting, s);
    held_bytes += bytes;
    queued++;
    return s;
}

static void *append(char **end, const void *data, size_t bytes) {
    *end += bytes;
    return bytes ? memcpy(*end - bytes, data, bytes) : NULL;
}

twi_turn twi_backlog_run(const twi_job *job, bool at_once) {
    const twi_kernel *k = job->kernel;
    size_t accesses = (size_t)k->access_count * sizeof(twi_access),
           buffers = (size_t)k->buffer_count * sizeof(twi_binding),
           instrs = (size_t)k->instr_count * sizeof(twi_instr);
    step *s = at_once ? NULL : add(accesses + buffers + instrs, 0);
    if (!s) {
        twi_backlog_clear();
        twi_family_of(k)->cpu->run(job);
        return queued;
    }
    char *end = (char *)(s + 1);
    s->job = *job;
    s->job.kernel = &s->kernel;
    s->kernel = *k;
    s->kernel.accesses = append(&end, k->accesses, accesses);
    s->kernel.buffers = append(&end, k->buffers, buffers);
    s->kernel.instrs = append(&end, k->instrs, instrs);
    return queued;
}

static twi_turn copy(step *s, void *to, const void *from, size_t bytes) {
    s->to = to;
    s->from = from;
    s->bytes = bytes;
    return queued;
}

twi_turn twi_backlog_write(twi_turn after, void *to, const void *from, size_t bytes) {
    step *s = after > finished ? add(bytes, 0) : NULL;
    if (s)
        return copy(s, to, memcpy(s + 1, from, bytes), bytes);
    memcpy(to, from, bytes);
    return after;
}

twi_turn twi_backlog_next(void) { return queued + 1; }

void twi_backlog_read(void *to, const void *from, size_t bytes, twi_done done) {
    step *s = add(0, 0);
    if (s) {
        s->done = done;
        copy(s, to, from, bytes);
        return;
    }
    if (bytes)
        memcpy(to, from, bytes);
    done.call(done.user, NULL);
}

void twi_backlog_free(twi_turn after, void *memory, size_t bytes) {
    step *s = after > finished ? add(0, bytes) : NULL;
    if (s)
        s->garbage = memory;
    else
        free(memory);
}

void twi_backlog_poll(bool wait) {
    if (wait)
        twi_backlog_clear();
    for (step *s; (s = due.first) != NULL; free(s)) {
        due.first = s->next;
        s->done.call(s->done.user, NULL);
    }
}

/* Works for about so long, and makes the calls back. Gives whether work is left. */
__attribute__((export_name("twi_web_work"))) bool twi_web_work(double seconds);
bool twi_web_work(double seconds) {
    for (double deadline = twi_now() + seconds; waiting.first;) {
        advance(deadline);
        if (twi_now() >= deadline)
            break;
    }
    twi_backlog_poll(false);
    return waiting.first;
}
#endif
