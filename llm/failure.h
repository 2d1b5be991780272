/* Why a call on a model failed. */
#ifndef LLM_FAILURE_H
#define LLM_FAILURE_H

#include <tenweft/tenweft.h>

/* It may quote a file's own bytes: escape it before showing it. */
typedef struct llm_failure {
    char message[512];
} llm_failure;

/* Sets the message, and returns false. */
#ifdef __GNUC__
__attribute__((format(printf, 2, 3)))
#endif
bool llm_fail(llm_failure *failure, const char *format, ...);

/* Whether `status` is TNW_OK; if not, takes the context's last error. */
bool llm_check(llm_failure *failure, const tnw_context *ctx, tnw_status status);

#endif
