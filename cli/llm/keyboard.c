#include "cli/llm/keyboard.h"

#include "cli/console.h"

#include <signal.h>
#include <string.h>

#ifdef _WIN32
#include <io.h>
#define write _write
#else
#include <unistd.h>
#endif

static volatile sig_atomic_t was_interrupted;

/* Reads and writes go on after the handler. */
static void on_interrupt(void (*handler)(int)) {
#ifdef _WIN32
    signal(SIGINT, handler);
#else
    sigaction(SIGINT, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_RESTART}, NULL);
#endif
}

static void note_interrupt(int number) {
    (void)number;
    was_interrupted = true;
    on_interrupt(note_interrupt); /* Windows forgets a handler once it has run. */
}

static void prompt_again(int number) {
    static const char hint[] = "\n(/exit or " CONSOLE_END_KEY " leaves)\n> ";
    (void)number;
    was_interrupted = true;
    on_interrupt(write(2, hint, sizeof hint - 1) < 0 ? SIG_DFL : prompt_again);
}

void keyboard_catch_interrupt(void) {
    was_interrupted = false;
    on_interrupt(note_interrupt);
}

bool keyboard_was_interrupted(void *unused) {
    (void)unused;
    return was_interrupted;
}

static bool drop_end(twi_text *text, char last) {
    bool has_it = text->length && text->chars[text->length - 1] == last;
    if (has_it)
        text->chars[--text->length] = 0;
    return has_it;
}

/* Appends a line. False if the input ended in it. */
static bool read_line(twi_text *message) {
    int c;
    while ((c = console_read()) != EOF && c != '\n') {
        if (was_interrupted) /* The terminal has dropped its part of the message. */
            twi_text_free(message);
        was_interrupted = false;
        twi_text_append(message, &(char){(char)c}, 1);
        if (message->length == 3 && strcmp(message->chars, "\xEF\xBB\xBF") == 0)
            twi_text_free(message);
    }
    drop_end(message, '\r');
    return c != EOF;
}

bool keyboard_read(twi_text *message) {
    bool prompts = console_is_terminal(stdin);
    was_interrupted = false;
    on_interrupt(prompts ? prompt_again : SIG_DFL);
    for (bool has_more = !console_has_ended(); has_more;) {
        twi_text_free(message);
        fputs(prompts ? "\n> " : "", stderr);
        while ((has_more = read_line(message)) && drop_end(message, '\\')) {
            twi_text_add(message, "\n");
            fputs(prompts ? ". " : "", stderr);
        }
        fputs(prompts && !has_more ? "\n" : "", stderr);
        if (message->failed ||
            (message->length && strspn(message->chars, " \t\n") < message->length))
            return true;
    }
    return false;
}
