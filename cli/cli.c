#include "cli/cli.h"

#include "cli/escape.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int cli_fail(int code, const char *format, ...) {
    twi_text message = {0};
    va_list args;
    va_start(args, format);
    twi_text_vprintf(&message, format, args);
    va_end(args);
    fputs(message.failed ? "tenweft: out of memory" : "tenweft: ", stderr);
    escape_terminal(stderr, message.chars, message.length);
    twi_text_free(&message);
    fputs(code == CLI_USAGE ? "\nTry 'tenweft --help'.\n" : "\n", stderr);
    return code;
}

static const cli_option *find_option(const cli_option *options, const char *arg) {
    size_t length = strcspn(arg, "=");
    for (; options->name; options++)
        if (strlen(options->name) == length && strncmp(options->name, arg, length) == 0)
            return options;
    return NULL;
}

/* Returns the number of arguments used, or 0 after reporting a fault. */
static int take_option(const cli_option *option, char **args, int count) {
    const char *equals = strchr(args[0], '=');
    if (option->flag && !equals) {
        *option->flag = true;
        return 1;
    }
    if (option->flag || (!equals && count < 2)) {
        cli_fail(CLI_USAGE, "%s %s value", option->name, option->flag ? "takes no" : "needs a");
        return 0;
    }
    const char *value = equals ? equals + 1 : args[1];
    if (option->values && !TWI_PUSH(*option->values, value)) {
        cli_fail(CLI_FAILED, "out of memory");
        return 0;
    }
    if (option->values)
        return equals ? 1 : 2;
    if (*option->value && strcmp(*option->value, value) != 0) {
        cli_fail(CLI_USAGE, "%s is given twice, as '%s' and as '%s'", option->name, *option->value,
                 value);
        return 0;
    }
    *option->value = value;
    return equals ? 1 : 2;
}

/* One dash does not make an option, as an expression may start with a minus. */
static bool looks_like_option(const char *arg) {
    return arg[0] == '-' && arg[1] == '-' && isalpha((unsigned char)arg[2]);
}

static int take_options(char **args, int count, const cli_option *options) {
    int kept = 0, i = 0;
    while (i < count && strcmp(args[i], "--") != 0) {
        const cli_option *option = find_option(options, args[i]);
        if (option) {
            int used = take_option(option, args + i, count - i);
            if (!used)
                return -1;
            i += used;
        } else if (looks_like_option(args[i])) {
            cli_fail(CLI_USAGE, "unknown option '%s'", args[i]);
            return -1;
        } else {
            args[kept++] = args[i++];
        }
    }
    for (i++; i < count; i++)
        args[kept++] = args[i];
    return kept;
}

static bool help_was_asked;

bool cli_help_was_asked(void) { return help_was_asked; }

static bool asks_for_help(char **args, int count, const cli_option *options) {
    for (int i = 0; i < count && strcmp(args[i], "--") != 0; i++) {
        const cli_option *option = find_option(options, args[i]);
        if (strcmp(args[i], "--help") == 0)
            return true;
        i += option && !option->flag && !strchr(args[i], '=');
    }
    return false;
}

int cli_parse(char **args, int count, const cli_option *options, int least, int most) {
    help_was_asked = asks_for_help(args, count, options);
    if (help_was_asked)
        return -1;
    int kept = take_options(args, count, options);
    if (kept < 0 || (kept >= least && kept <= most))
        return kept;
    if (kept < least)
        cli_fail(CLI_USAGE, "an argument is missing");
    else
        cli_fail(CLI_USAGE, "unexpected argument '%s'", args[most]);
    return -1;
}

bool cli_integer(const char *name, const char *text, int64_t least, int64_t most, int64_t *out) {
    if (!text)
        return true;
    char *end;
    errno = 0;
    *out = strtoll(text, &end, 10);
    if (end != text && !*end && !errno && *out >= least && *out <= most)
        return true;
    cli_fail(CLI_USAGE, "%s takes an integer from %lld to %lld, not '%s'", name, (long long)least,
             (long long)most, text);
    return false;
}

bool cli_number(const char *name, const char *text, double least, double most, double *out) {
    if (!text)
        return true;
    char *end;
    *out = strtod(text, &end);
    if (end != text && !*end && *out >= least && *out <= most)
        return true;
    cli_fail(CLI_USAGE, "%s takes a number from %g to %g, not '%s'", name, least, most, text);
    return false;
}

bool cli_print_json(const twi_json_writer *writer) {
    twi_text *text = writer->out;
    bool failed = text->failed;
    if (!failed && text->length)
        fputs(text->chars, stdout);
    twi_text_free(text);
    text->failed = failed; /* What follows a gap must not be printed either. */
    return !failed;
}

tnw_context *cli_open(const char *device) {
    tnw_options options = TNW_OPTIONS_INIT;
    options.device = device;
    tnw_context *ctx = tnw_open(&options);
    if (tnw_context_status(ctx) == TNW_OK)
        return ctx;
    cli_fail(CLI_NO_DEVICE, "%s", tnw_last_error(ctx));
    tnw_close(ctx);
    return NULL;
}

void cli_set_fast(tnw_context *ctx, bool on) {
    tnw_set_precision(ctx, on ? TNW_PRECISION_HALF : TNW_PRECISION_FULL);
    tnw_set_int8_activations(ctx, on);
}
