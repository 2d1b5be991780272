/* What the subcommands share: exit codes, options, error messages and opening a device. */
#ifndef CLI_CLI_H
#define CLI_CLI_H

#include "base/json/writer.h"
#include "base/memory.h"

#include <tenweft/tenweft.h>

enum {
    CLI_OK = 0,
    CLI_FAILED = 1,   /* a file, an expression or a computation */
    CLI_USAGE = 2,    /* the command line */
    CLI_NO_DEVICE = 3 /* none matches, or it does not open */
};

typedef TWI_VECTOR(const char *) cli_values;

/* Sets `flag`, takes `value` or adds to `values`, whichever is not NULL. A value starts as NULL. A
 * list ends with a zeroed row. */
typedef struct cli_option {
    const char *name;
    bool *flag;
    const char **value;
    cli_values *values;
} cli_option;

/* Takes the options out of `args` and moves the rest to its front. Returns how many are left, or
 * reports the fault and returns -1, also if they are not between `least` and `most`. */
int cli_parse(char **args, int count, const cli_option *options, int least, int most);

/* Whether cli_parse met --help, other than as a value. It then reports nothing, and returns -1. */
bool cli_help_was_asked(void);

/* These read an option's value, and leave `*out` as it is if `text` is NULL. They report a value
 * that is no such number from `least` to `most`, and return false. */
bool cli_integer(const char *name, const char *text, int64_t least, int64_t most, int64_t *out);
bool cli_number(const char *name, const char *text, double least, double most, double *out);

/* Prints the JSON written so far, and empties its text. False if memory ran out while it was
 * written. */
bool cli_print_json(const twi_json_writer *writer);

/* Prints one escaped line to stderr, and returns `code`. */
int cli_fail(int code, const char *format, ...) TWI_PRINTF(2, 3);

/* Opens the device that --device names, if any. Reports a failure and returns NULL. */
tnw_context *cli_open(const char *device);

/* What --fast turns on: half precision, and int8 activations. */
void cli_set_fast(tnw_context *ctx, bool on);

/* The subcommands take the arguments after their name, and return the exit code. */
int cli_bench(char **args, int count);
int cli_chat(char **args, int count);
int cli_devices(char **args, int count);
int cli_eval(char **args, int count);
int cli_generate(char **args, int count);
int cli_inspect(char **args, int count);
int cli_run(char **args, int count);
int cli_tune(char **args, int count);

#endif
