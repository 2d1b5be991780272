/* A user's WGSL as tokens: words and single marks, without space and comments. */
#ifndef TWI_KERNELS_CUSTOM_SCANNER_H
#define TWI_KERNELS_CUSTOM_SCANNER_H

#include "base/text.h"

#include <stdbool.h>
#include <stddef.h>

typedef struct twi_scanner {
    const char *source;
    const char *at; /* the current token */
    size_t length;  /* 0 at the end */
    int *steps;     /* counts the work, for callers that bound it */
} twi_scanner;

/* The arguments of a "%.*s": one token, or the text from one up to another. */
#define TWI_TOKEN(s) (int)(s).length, (s).at
#define TWI_SPAN(from, to) (int)((to).at - (from).at), (from).at

twi_scanner twi_scan(const char *source, int *steps);
void twi_advance(twi_scanner *s);
bool twi_sees(const twi_scanner *s, const char *token);
bool twi_same_token(const twi_scanner *a, const twi_scanner *b);

/* Both move past `token`: the first if it is the current one, the second wherever it comes next. */
bool twi_take(twi_scanner *s, const char *token);
bool twi_seek(twi_scanner *s, const char *token);

/* Moves to the next of the marks in `ends` that is outside all brackets and template lists. */
void twi_skip_to(twi_scanner *s, const char *ends);

/* Finds `keyword` and the current token of `name` at module scope, and moves past them. */
bool twi_find_declaration(const twi_scanner *name, const char *keyword, twi_scanner *s);

/* Moves to the arguments of the entry point's `@workgroup_size`. */
bool twi_find_workgroup_size(const char *entry, twi_scanner *s);

/* Turns a range of `text` into spaces, so that the rest keeps its lines and columns. */
void twi_blank(twi_text *text, size_t start, size_t end);

#endif
