#include "base/system/fork.h"

#if defined(_WIN32) || defined(__wasm__)
void twi_watch_forks(twi_fork_watcher *watcher) { (void)watcher; }
void twi_unwatch_forks(twi_fork_watcher *watcher) { (void)watcher; }

#else
#include <pthread.h>

/* It is held across a fork, so that the child finds a whole list. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static twi_fork_watcher *watchers;

static void enter(void) { pthread_mutex_lock(&lock); }
static void leave(void) { pthread_mutex_unlock(&lock); }

static void tell_watchers(void) {
    for (twi_fork_watcher *watcher = watchers; watcher; watcher = watcher->next)
        watcher->in_child(watcher->user);
    leave();
}

static void install(void) { pthread_atfork(enter, leave, tell_watchers); }

/* The link that points to the watcher, or the list's end. */
static twi_fork_watcher **link_to(const twi_fork_watcher *watcher) {
    twi_fork_watcher **link = &watchers;
    while (*link && *link != watcher)
        link = &(*link)->next;
    return link;
}

void twi_watch_forks(twi_fork_watcher *watcher) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install);
    enter();
    if (!*link_to(watcher)) {
        watcher->next = watchers;
        watchers = watcher;
    }
    leave();
}

void twi_unwatch_forks(twi_fork_watcher *watcher) {
    enter();
    twi_fork_watcher **link = link_to(watcher);
    if (*link)
        *link = watcher->next;
    leave();
}
#endif
