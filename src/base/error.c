#include "base/error.h"

#include <stdio.h>

const twi_error twi_no_memory = {TNW_ERROR_MEMORY, "out of host memory"};

tnw_status twi_vfail(twi_error *error, tnw_status code, const char *format, va_list args) {
    error->code = code;
    vsnprintf(error->message, sizeof error->message, format, args);
    return code;
}

tnw_status twi_fail(twi_error *error, tnw_status code, const char *format, ...) {
    va_list args;
    va_start(args, format);
    twi_vfail(error, code, format, args);
    va_end(args);
    return code;
}
