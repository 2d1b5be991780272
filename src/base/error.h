/* A failure with its message, passed up by pointer. */
#ifndef TWI_BASE_ERROR_H
#define TWI_BASE_ERROR_H

#include <stdarg.h>
#include <tenweft/core.h>

#if defined(__MINGW32__) && !defined(__clang__) /* There "printf" means Microsoft's, before C99.   \
                                                 */
#define TWI_PRINTF(format_at, args_at) __attribute__((format(gnu_printf, format_at, args_at)))
#else
#define TWI_PRINTF(format_at, args_at) __attribute__((format(printf, format_at, args_at)))
#endif

typedef struct twi_error {
    tnw_status code;
    char message[1024];
    bool in_bookkeeping; /* memory ran out for the library's own records, not for a tensor's data */
} twi_error;

extern const twi_error twi_no_memory;

/* Each fills `error` and returns its code. */
tnw_status twi_fail(twi_error *error, tnw_status code, const char *format, ...) TWI_PRINTF(3, 4);
tnw_status twi_vfail(twi_error *error, tnw_status code, const char *format, va_list args)
    TWI_PRINTF(3, 0);

/* The same for a function that returns whether it succeeded: this returns false. */
bool twi_reject(twi_error *error, tnw_status code, const char *format, ...) TWI_PRINTF(3, 4);

static inline tnw_status twi_out_of_memory(twi_error *error) {
    *error = twi_no_memory;
    return TNW_ERROR_MEMORY;
}

static inline bool twi_reject_no_memory(twi_error *error) {
    *error = twi_no_memory;
    return false;
}

/* For differences of platform: a browser cannot block, and has another WebGPU runtime. */
#ifdef __wasm__
#define TWI_NATIVE 0
#define TWI_THREAD_LOCAL
#else
#define TWI_NATIVE 1
#define TWI_THREAD_LOCAL _Thread_local
#endif

/* Returns from the calling function if `call` fails. */
#define TWI_TRY(call)                                                                              \
    do {                                                                                           \
        tnw_status tried = (call);                                                                 \
        if (tried != TNW_OK)                                                                       \
            return tried;                                                                          \
    } while (0)

#endif
