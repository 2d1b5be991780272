/* The line of threads that wait for a device, which they get in the order of their coming.
 *
 * A long call would keep them all out. So at the pauses in which it is asked whether to stop, it
 * plays host: threads that only upload or build lazy tensors come in as visitors, one at a time.
 */
#include "core.h"

enum {
    STOP_CHECK_MICROSECONDS = 20000,
    MOST_OPEN_NAPS = 20,
    MOST_VISITORS_BYTES = 256 << 20 /* what visitors drop is freed only when the long call ends */
};

struct waiter {
    uint64_t ticket;
    const call *visit; /* what it would do as a visitor, or NULL */
    PyThread_type_lock bell;
    bool is_rung;
    struct waiter *next;
};

static void ring(struct waiter *w) {
    if (w && !w->is_rung) {
        w->is_rung = true;
        PyThread_release_lock(w->bell);
    }
}

static void join_line(Device *device, struct waiter *w) {
    struct waiter **link = &device->line;
    while (*link && (*link)->ticket < w->ticket)
        link = &(*link)->next;
    w->next = *link;
    *link = w;
}

static void leave_line(Device *device, const struct waiter *w) {
    struct waiter **link = &device->line;
    while (*link != w)
        link = &(*link)->next;
    *link = w->next;
    if (!device->taken)
        ring(device->line);
}

void end_turn(Device *device) {
    device->taken = false;
    ring(device->line);
}

/* ---- Visits ---- */

/* An op may look through a lazy tensor to its inputs, and the host may be overwriting those. */
static bool is_apart(PyObject *object) {
    const Tensor *t = (Tensor *)object;
    return !t->variable && (t->is_settled || t->visited_turn == t->device->turns);
}

static bool may_visit(const call *c) {
    if (!c || c->device->visitors_bytes > MOST_VISITORS_BYTES)
        return false;
    bool apart = true;
    for (const argument *a = c->args; a < c->args + c->count; a++) {
        apart &= !a->variable && !a->variables && (a->kind != TENSOR || is_apart(a->object));
        for (int i = 0; a->kind == TENSORS && i < a->count; i++)
            apart &= is_apart(PyTuple_GetItem(a->object, i));
    }
    return apart;
}

static bool ring_visitors(Device *device) {
    bool any = false;
    for (struct waiter *w = device->line; w; w = w->next)
        if (may_visit(w->visit)) {
            ring(w);
            any = true;
        }
    return any;
}

static uint64_t bytes_uploaded(const Device *device) {
    return tnw_context_stats(device->ctx)->bytes_uploaded;
}

/* The scope keeps the visitor's tensors out of any that the host has open. */
static bool begin_visit(Device *device, const call *visit) {
    if (!device->door_is_open || device->owner != device->host || !may_visit(visit) ||
        must_wait_for_fork())
        return false;
    device->visit = tnw_scope_begin(device->ctx);
    return true;
}

void end_visit(Device *device) {
    tnw_scope_end(device->visit);
    device->owner = device->host;
    ring_visitors(device);
}

void admit_visitors(Device *device) {
    if (device->owner != PyThread_get_thread_ident() || device->host || device->recording ||
        device->callbacks || !ring_visitors(device))
        return;
    uint64_t before = bytes_uploaded(device);
    device->host = device->owner;
    device->door_is_open = true;
    for (int naps = 0; naps < MOST_OPEN_NAPS && (!naps || ring_visitors(device)); naps++)
        doze();
    device->door_is_open = false;
    while (device->owner != device->host)
        doze();
    device->host = 0;
    device->visitors_bytes += bytes_uploaded(device) - before;
}

/* ---- Turns ---- */

static bool begin_turn(Device *device, bool is_first) {
    if (device->taken || !is_first)
        return false;
    device->taken = true;
    device->turns++;
    device->visitors_bytes = 0;
    return true;
}

/* It steps out of the line while signal handlers run, as one of those may want the device too. */
static bool wait_in_line(Device *device, struct waiter *w) {
    bool is_in;
    do {
        join_line(device, w);
        if (!device->taken)
            ring(device->line);
        PyLockStatus status;
        WITHOUT_GIL(status = PyThread_acquire_lock_timed(w->bell, STOP_CHECK_MICROSECONDS, 0));
        w->is_rung &= status != PY_LOCK_ACQUIRED;
        is_in = begin_turn(device, device->line == w || is_exiting_thread()) ||
                begin_visit(device, w->visit);
        leave_line(device, w);
    } while (!is_in && may_go_on());
    return is_in;
}

bool enter_device(Device *device, const call *visit) {
    static uint64_t tickets;
    if (begin_turn(device, !device->line) || begin_visit(device, visit))
        return true;
    /* Not on the stack: at exit, a daemon thread is ended wherever it waits. */
    struct waiter *w = PyMem_Malloc(sizeof *w);
    PyThread_type_lock bell = w ? PyThread_allocate_lock() : NULL;
    bool is_in = false;
    if (bell) {
        PyThread_acquire_lock(bell, NOWAIT_LOCK);
        *w = (struct waiter){tickets++, visit, bell};
        is_in = wait_in_line(device, w);
        PyThread_free_lock(bell);
    } else {
        PyErr_NoMemory();
    }
    PyMem_Free(w);
    return is_in;
}
