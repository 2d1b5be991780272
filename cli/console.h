/* The standard streams. They hold UTF-8, even where they lead to a Windows console. */
#ifndef CLI_CONSOLE_H
#define CLI_CONSOLE_H

#include <stdbool.h>
#include <stdio.h>

bool console_is_terminal(FILE *stream);

/* As getchar, and feof(stdin). */
int console_read(void);
bool console_has_ended(void);

#ifdef _WIN32
#include <wchar.h>

#define CONSOLE_END_KEY "Ctrl-Z"

/* Sets the console up, and runs `program` with its arguments in UTF-8. */
int console_run(int (*program)(int argc, char **argv), int argc, wchar_t **argv);
#else
#define CONSOLE_END_KEY "Ctrl-D"
#endif

#endif
