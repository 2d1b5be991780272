/* In WebAssembly the caller's thread also serves a page, so the CPU's work is queued, as a GPU's
 * is, and JavaScript has it done in slices. Steps take effect in order. Natively they are done at
 * once. */
#ifndef TWI_CPU_BACKLOG_H
#define TWI_CPU_BACKLOG_H

#include "cpu/job.h"
#include "plan/backend.h"
#include "plan/family.h"

#include <stdlib.h>
#include <string.h>

/* A place in the order of steps. Memory has that of the last step that uses it. */
typedef uint64_t twi_turn;

#if TWI_NATIVE
static inline twi_turn twi_backlog_run(const twi_job *job, bool at_once) {
    (void)at_once;
    twi_family_of(job->kernel)->cpu->run(job);
    return 0;
}

static inline twi_turn twi_backlog_write(twi_turn after, void *to, const void *from, size_t bytes) {
    memcpy(to, from, bytes);
    return after;
}

static inline twi_turn twi_backlog_next(void) { return 0; }

static inline void twi_backlog_read(void *to, const void *from, size_t bytes, twi_done done) {
    if (bytes)
        memcpy(to, from, bytes);
    done.call(done.user, NULL);
}

static inline void twi_backlog_free(twi_turn after, void *memory, size_t bytes) {
    (void)after, (void)bytes;
    free(memory);
}

static inline bool twi_backlog_clear(void) { return false; }
static inline void twi_backlog_poll(bool wait) { (void)wait; }

#else
/* The kernel is copied. */
twi_turn twi_backlog_run(const twi_job *job, bool at_once);
/* `from` is copied, if the write has to wait. */
twi_turn twi_backlog_write(twi_turn after, void *to, const void *from, size_t bytes);
/* The turn of a read, to be noted before it: its call back may free the memory. */
twi_turn twi_backlog_next(void);
void twi_backlog_read(void *to, const void *from, size_t bytes, twi_done done);
void twi_backlog_free(twi_turn after, void *memory, size_t bytes);

/* Does all the steps now, but calls nobody back. Gives whether there were any. */
bool twi_backlog_clear(void);
/* Makes the calls back that are due, after doing all the steps if `wait` is set. */
void twi_backlog_poll(bool wait);
#endif

#endif
