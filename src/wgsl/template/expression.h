/* The expressions of a template. Each function reads from `*at`, and moves it on. */
#ifndef TWI_WGSL_TEMPLATE_EXPRESSION_H
#define TWI_WGSL_TEMPLATE_EXPRESSION_H

#include "wgsl/template/template.h"

/* Notes a fault in the template, unless an earlier one has been. */
void twi_template_fault(twi_filler *f, const char *what, const char *at);

/* Moves the text from `start` on into the filler's arena. */
const char *twi_take_text(twi_filler *f, twi_text *text, size_t start);

/* Takes the token if it comes next. */
bool twi_accept(const char **at, const char *token);
void twi_expect(twi_filler *f, const char **at, const char *token);

/* A definition that has only the name that comes next. */
twi_definition twi_read_name(twi_filler *f, const char **at);
/* The definition in scope of the name that comes next. */
twi_definition twi_look_up(twi_filler *f, const char **at);

twi_term twi_read_expression(twi_filler *f, const char **at);

/* Reads a list in brackets, if there is one, and gives its length. */
int twi_read_arguments(twi_filler *f, const char **at, twi_term args[TWI_MAX_HOLE_ARGUMENTS]);

/* Appends text with its holes filled, as far as `stop` or the end of the line. */
void twi_fill_holes(twi_filler *f, const char **at, char stop, twi_text *out);

#endif
