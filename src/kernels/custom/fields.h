/* The parameters of a function and the members of a struct, in a user's WGSL. */
#ifndef TWI_KERNELS_CUSTOM_FIELDS_H
#define TWI_KERNELS_CUSTOM_FIELDS_H

#include "kernels/custom/scanner.h"

/* The source may be invalid, and its types may then hold themselves. */
enum { TWI_MOST_TYPE_DEPTH = 255 };

typedef struct twi_field {
    twi_scanner name, type;
    twi_scanner builtin; /* the name of its built-in value; of length 0 if it has none */
} twi_field;

bool twi_resolve_aliases(twi_scanner *type);

/* Moves to the first member, if the type is a struct. */
bool twi_find_members(const twi_scanner *type, twi_scanner *members);

/* False at the end of the list. */
bool twi_next_field(twi_scanner *s, twi_field *field);

#endif
