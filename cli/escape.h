/* Printing text that came from a file or a driver, and so may hold any bytes. */
#ifndef CLI_ESCAPE_H
#define CLI_ESCAPE_H

#include <stdio.h>

/* Spells out control characters and broken UTF-8. Returns the number of characters, and only counts
 * them if `out` is NULL. */
size_t escape_terminal(FILE *out, const char *text, size_t length);

/* The same for prose, whose line breaks and tabs stay. Carriage returns are left out. */
void escape_prose(FILE *out, const char *text, size_t length);

#endif
