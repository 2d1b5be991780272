/* A forked child has its parent's memory, but only the thread that forked. Code that relies on
 * other threads registers a watcher here, to be told in the child. */
#ifndef TWI_BASE_SYSTEM_FORK_H
#define TWI_BASE_SYSTEM_FORK_H

typedef struct twi_fork_watcher {
    /* Runs before fork returns in the child. It must not allocate, nor wait. */
    void (*in_child)(void *user);
    void *user;
    struct twi_fork_watcher *next;
} twi_fork_watcher;

/* Any thread may call these. To watch twice, or to unwatch what is not watched, does nothing. */
void twi_watch_forks(twi_fork_watcher *watcher);
void twi_unwatch_forks(twi_fork_watcher *watcher);

#endif
