/* Futures: the results of work that completes later.
 *
 * Natively a future makes progress only inside calls on its context, on the caller's thread.
 */
#ifndef TENWEFT_FUTURE_H
#define TENWEFT_FUTURE_H

#include "core.h"

typedef void (*tnw_callback)(tnw_future *future, void *user);

/* Calls `callback` exactly once: on completion, or now if that is past. A future takes one. */
TNW_API tnw_status tnw_future_then(tnw_future *future, tnw_callback callback, void *user);

/* Waits for at most `seconds` (0 only polls), and says whether the future is complete. */
TNW_API bool tnw_future_poll(tnw_future *future, double seconds);

TNW_API tnw_status tnw_future_wait(tnw_future *future);

/* The outcome so far: TNW_OK and NULL while the future is pending, and if it succeeded. */
TNW_API tnw_status tnw_future_status(const tnw_future *future);
TNW_API const char *tnw_future_error(const tnw_future *future);

/* Gives up the handle. Pending work still completes, and its callback still fires. */
TNW_API void tnw_future_release(tnw_future *future);

#endif
