/* The armed fault, and the wrappers of the host's services. */
#include "inject.h"

#include "base/threads/system.h"

#include <errno.h>
#include <malloc.h>
#include <stdatomic.h>

holdings held;

static fault_kind armed;
static long to_skip;
static const char *struck;

void fault_arm(fault_kind kind, long skipped) {
    armed = kind;
    to_skip = skipped;
    struck = NULL;
}

void fault_disarm(void) { armed = FAULT_NONE; }
const char *fault_struck(void) { return struck; }

bool fault_is_due(fault_kind kind, const char *call) {
    if (kind != armed || to_skip-- > 0)
        return false;
    if (struck)
        return kind == FAULT_HOST_ONWARDS || kind == FAULT_DEVICE_MEMORY;
    struck = call;
    return true;
}

static bool runs_out(const char *call) {
    if (!fault_is_due(FAULT_HOST_ONCE, call) && !fault_is_due(FAULT_HOST_ONWARDS, call))
        return false;
    errno = ENOMEM;
    return true;
}

static void *counted(void *block, long sign) {
    if (block) {
        held.blocks += sign;
        held.bytes += sign * (long)malloc_usable_size(block);
    }
    return block;
}

WRAP(void *, malloc, size_t size) {
    return runs_out("malloc") ? NULL : counted(__real_malloc(size), 1);
}

WRAP(void *, calloc, size_t count, size_t size) {
    return runs_out("calloc") ? NULL : counted(__real_calloc(count, size), 1);
}

WRAP(void *, realloc, void *block, size_t size) {
    return runs_out("realloc") ? NULL : counted(__real_realloc(counted(block, -1), size), 1);
}

WRAP(char *, strdup, const char *text) {
    return runs_out("strdup") ? NULL : counted(__real_strdup(text), 1);
}

WRAP(void, free, void *block) { __real_free(counted(block, -1)); }

WRAP(bool, twi_thread_start, twi_thread *thread) {
    return !runs_out("twi_thread_start") && __real_twi_thread_start(thread);
}

static double tick;
static atomic_long ticks;

void fault_set_tick(double seconds) { tick = seconds; }

WRAP(double, twi_now, void) { return tick > 0 ? tick * (double)++ticks : __real_twi_now(); }
