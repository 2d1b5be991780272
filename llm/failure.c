#include "llm/failure.h"

#include <stdarg.h>
#include <stdio.h>

bool llm_fail(llm_failure *failure, const char *format, ...) {
    va_list args;
    va_start(args, format);
    vsnprintf(failure->message, sizeof failure->message, format, args);
    va_end(args);
    return false;
}

bool llm_check(llm_failure *failure, const tnw_context *ctx, tnw_status status) {
    return status == TNW_OK || llm_fail(failure, "%s", tnw_last_error(ctx));
}
