/* Fills in a shader template: a .wgsl file under src/ with holes, and directives on lines of their
 * own.
 *
 *     ${expression}                          its number or text
 *     #let name = expression                 lasts to the end of the enclosing loop or macro
 *     #for name in expression ... #end       over a list, or from 0 to below a number
 *     #if expression ... #elif expression ... #else ... #end
 *     #macro name(a, b) ... #end             sees the names of the place where it is used
 *     #use name(expression, expression)
 *     #include "path under src"
 *
 * Expressions are C's on integers, with ?:, min(a, b), max(a, b), ceil_div(a, b) and "text", which
 * may hold holes itself. Every operand is evaluated. An unknown name is an error. */
#ifndef TWI_WGSL_TEMPLATE_TEMPLATE_H
#define TWI_WGSL_TEMPLATE_TEMPLATE_H

#include "base/memory.h"
#include "base/text.h"

/* Text if `text` is set; else a list of `number` items if `items` is; else a number. */
typedef struct twi_term {
    int64_t number;
    const char *text;
    const uint8_t *items;
} twi_term;

static inline twi_term twi_number_term(int64_t number) { return (twi_term){number}; }
static inline twi_term twi_text_term(const char *text) { return (twi_term){.text = text}; }

/* What a function gives if it has written its statements straight to the output. */
#define TWI_WRITTEN twi_text_term("")

enum { TWI_MAX_HOLE_ARGUMENTS = 6 };

/* A name that C gives a template: a value, or a function whose missing arguments are 0. */
typedef struct twi_hole {
    const char *name;
    twi_term value;
    twi_term (*call)(void *user, const twi_term *args);
} twi_hole;

/* A name in scope. It need not end in a NUL. */
typedef struct twi_definition {
    twi_hole hole;
    size_t length;
    const char *macro; /* its parameter list, which its body follows */
} twi_definition;

/* Starts as zero but for `out` and `user`. After a failure, every call does nothing. */
typedef struct twi_filler {
    twi_text *out;
    void *user;
    TWI_VECTOR(twi_definition) names;
    twi_arena arena;
    twi_text formatted, quoted;
    twi_error error;
} twi_filler;

/* Adds names for the templates that are filled from now on. A later one hides an earlier. */
void twi_define(twi_filler *f, const twi_hole *holes, size_t count);

/* Appends a template, which sees these names too. */
void twi_fill(twi_filler *f, const char *path, const twi_hole *holes, size_t count);
void twi_fill_text(twi_filler *f, const char *source);

/* Both last until twi_filler_close. */
const char *twi_format(twi_filler *f, const char *format, ...) TWI_PRINTF(2, 3);
twi_term twi_list_where(twi_filler *f, const bool *wanted, int count);

/* Frees the filler's memory, and gives its first failure. */
tnw_status twi_filler_close(twi_filler *f, twi_error *error);

/* The build embeds every .wgsl file under src/ but the library's, without comments. */
typedef struct twi_wgsl_file {
    const char *path, *text;
} twi_wgsl_file;
extern const twi_wgsl_file twi_wgsl_files[]; /* the last has no path */

#endif
