/* tenweft chat: a conversation with a language model. */
#include "cli/console.h"
#include "cli/llm/keyboard.h"
#include "cli/llm/session.h"

#include <stdlib.h>
#include <string.h>

static const char help[] =
    "/reset starts again, and /exit or " CONSOLE_END_KEY " leaves. Ctrl-C stops an answer.\n"
    "A line that ends in \\ goes on in the next.\n";

typedef struct chat {
    session session;
    TWI_VECTOR(tnw_llm_message) messages;
    twi_arena contents;
    bool has_failed; /* some message got no answer */
} chat;

static bool add_message(chat *c, const char *role, const char *text, size_t length) {
    tnw_llm_message message = {role, twi_arena_string(&c->contents, length ? text : "", length),
                               length};
    return message.content && TWI_PUSH(c->messages, message);
}

static bool reset(chat *c) {
    const char *system = c->session.system;
    c->messages.count = 0;
    twi_arena_free(&c->contents);
    return !system || add_message(c, "system", system, strlen(system));
}

static tnw_llm_job *start(const chat *c) {
    return tnw_llm_chat(c->session.model, c->messages.items, (int)c->messages.count,
                        &c->session.options);
}

static void explain_end(chat *c, const tnw_llm_report *report) {
    const tnw_llm_info *info = tnw_llm_describe(c->session.model);
    if (keyboard_was_interrupted(NULL) &&
        (!report->end || report->status == TNW_ERROR_INTERRUPTED)) {
        fputs("(stopped)\n", stderr);
    } else if (report->status != TNW_OK) {
        c->has_failed = true;
        cli_fail(CLI_FAILED, "%s", report->error);
        if (report->prompt_tokens > info->context_length)
            fputs("(that message was left out: write a shorter one, or /reset to start again)\n",
                  stderr);
    } else if (report->end == TNW_LLM_END_CONTEXT) {
        fprintf(stderr,
                "(the context of %lld tokens is full: /reset starts again, and --context may be up "
                "to %lld)\n",
                (long long)info->context_length, (long long)info->trained_context_length);
    }
}

/* What was shown of an answer stays in the chat. A message that got none is taken back. False if
 * out of memory. */
static bool take_turn(chat *c, const twi_text *question) {
    if (question->failed || !add_message(c, "user", question->chars, question->length))
        return false;
    keyboard_catch_interrupt();
    tnw_llm_job *job = start(c);
    session_answer answer = {.should_stop = keyboard_was_interrupted};
    session_print(job, &answer);
    const tnw_llm_report *report = tnw_llm_job_report(job);
    explain_end(c, report);
    bool ok = !answer.text.failed;
    if (answer.text.length || (report->end && report->status == TNW_OK))
        ok = ok && add_message(c, "assistant", answer.text.chars, answer.text.length);
    else
        c->messages.count--;
    tnw_llm_finish(job);
    twi_text_free(&answer.text);
    c->session.options.seed++;
    return ok;
}

static bool is_command(const twi_text *line, const char *name) {
    size_t length = strlen(name);
    return line->length >= length && memcmp(line->chars, name, length) == 0 &&
           length + strspn(line->chars + length, " \t") == line->length;
}

/* Any other line is a message, even one that starts with a slash, as /no_think does. */
static bool converse(chat *c) {
    twi_text line = {0};
    bool ok = reset(c);
    while (ok && !ferror(stdout) && keyboard_read(&line) && !is_command(&line, "/exit") &&
           !is_command(&line, "/quit")) {
        if (is_command(&line, "/help")) {
            fputs(help, stderr);
        } else if (is_command(&line, "/reset")) {
            ok = reset(c);
            fputs("(a new chat)\n", stderr);
        } else {
            ok = take_turn(c, &line);
        }
    }
    twi_text_free(&line);
    return ok;
}

static int run(chat *c) {
    session *s = &c->session;
    int code = session_open(s);
    if (code != CLI_OK)
        return code;
    /* A job that never runs finds a bad format or option before the user has typed anything. */
    if (!reset(c) || !add_message(c, "user", "", 0))
        return cli_fail(CLI_FAILED, "out of memory");
    if (tnw_llm_finish(start(c)) != TNW_OK)
        return cli_fail(CLI_FAILED, "%s", tnw_last_error(s->ctx));
    tnw_set_interrupt(s->ctx, keyboard_was_interrupted, NULL);
    bool is_typed = console_is_terminal(stdin);
    fputs(is_typed ? help : "", stderr);
    if (!converse(c))
        return cli_fail(CLI_FAILED, "out of memory");
    if (ferror(stdin))
        return cli_fail(CLI_FAILED, "cannot read standard input");
    return c->has_failed && !is_typed ? CLI_FAILED : CLI_OK;
}

int cli_chat(char **args, int count) {
    chat c = {0};
    bool ok = session_parse(&c.session, args, count, (cli_option){0}, (cli_option){0});
    int code = ok ? run(&c) : CLI_USAGE;
    free(c.messages.items);
    twi_arena_free(&c.contents);
    session_close(&c.session);
    return code;
}
