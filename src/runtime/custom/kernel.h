/* A user's compiled kernel. */
#ifndef TWI_RUNTIME_CUSTOM_KERNEL_H
#define TWI_RUNTIME_CUSTOM_KERNEL_H

#include "gpu/custom/custom.h"
#include "runtime/runtime.h"

struct tnw_kernel {
    twi_custom custom; /* first, so that a call leads back to its kernel */
    size_t refs;       /* the caller's, and each call's; 0 in the static out-of-memory kernel */
    tnw_context *ctx;  /* held; NULL if there is none to hold */
    bool writes_all;
    twi_error error;
    twi_text strings; /* the text and the entry point */
};

#endif
