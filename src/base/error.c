#include "base/error.h"

#include "base/strings/utf8.h"
#include "base/text.h"

#include <stdio.h>
#include <string.h>

const twi_error twi_no_memory = {TNW_ERROR_MEMORY, "out of host memory", true};

/* A long message loses its middle, as the reason often follows a path or a name. */
TWI_PRINTF(2, 0)
static void keep_both_ends(twi_error *error, const char *format, va_list args) {
    enum { KEPT = sizeof error->message / 2 - 4 };
    twi_text whole = {0};
    twi_text_vprintf(&whole, format, args);
    char *cut = error->message + KEPT;
    const char *end = whole.failed ? "" : whole.chars + whole.length - KEPT;
    for (int i = 0; i < 3; i++) {
        cut -= twi_utf8_continues(*cut);
        end += twi_utf8_continues(*end);
    }
    snprintf(cut, KEPT + 4, "...%s", end);
    twi_text_free(&whole);
}

tnw_status twi_vfail(twi_error *error, tnw_status code, const char *format, va_list args) {
    va_list again;
    va_copy(again, args);
    error->code = code;
    error->in_bookkeeping = false;
    int length = vsnprintf(error->message, sizeof error->message, format, args);
    if (length >= (int)sizeof error->message)
        keep_both_ends(error, format, again);
    va_end(again);
    return code;
}

tnw_status twi_fail(twi_error *error, tnw_status code, const char *format, ...) {
    va_list args;
    va_start(args, format);
    twi_vfail(error, code, format, args);
    va_end(args);
    return code;
}

bool twi_reject(twi_error *error, tnw_status code, const char *format, ...) {
    va_list args;
    va_start(args, format);
    twi_vfail(error, code, format, args);
    va_end(args);
    return false;
}
