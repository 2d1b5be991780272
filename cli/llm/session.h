/* What generate and chat share: their options, loading the model, and printing what it writes. */
#ifndef CLI_LLM_SESSION_H
#define CLI_LLM_SESSION_H

#include "cli/cli.h"

#include <stdio.h>
#include <tenweft/llm.h>

typedef struct session {
    const char *path, *device, *system;
    bool fast;
    tnw_llm_options loading;
    tnw_llm_job_options options;
    cli_values stops;

    tnw_context *ctx;
    tnw_llm *model;
} session;

/* Reads the command line, with the command's own two options, which may be zero. Reports a fault
 * and returns false. Close the session either way. */
bool session_parse(session *s, char **args, int count, cli_option first, cli_option second);

/* Opens the device and loads the model. Returns the exit code. */
int session_open(session *s);
void session_close(session *s);

typedef struct session_answer {
    bool is_raw;                         /* control characters go to stdout as they are */
    bool (*should_stop)(void *);         /* may be NULL */
    twi_text text;                       /* the caller frees it */
    double first_seconds, later_seconds; /* until the first token, and for the rest */
} session_answer;

/* Runs the job. Its text goes to stdout, with a line break after it, and its reasoning to stderr.
 * It stops early if stdout cannot be written, as when a pipe has closed; main reports that. */
void session_print(tnw_llm_job *job, session_answer *answer);

#endif
