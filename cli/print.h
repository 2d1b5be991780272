/* Printing tensors as NumPy does. */
#ifndef CLI_PRINT_H
#define CLI_PRINT_H

#include <stdio.h>
#include <tenweft/tenweft.h>

/* "[2, 3]" */
void print_shape(FILE *out, const int64_t *shape, int rank);

/* Escaped and in quotes, and cut if it is long. */
void print_string(FILE *out, const char *text, size_t length);

/* Evaluates and prints a tensor that is in no block format. A large one shows only its edges.
 * Returns NULL, or the message of a failure. */
const char *print_tensor(FILE *out, tnw_tensor *t);

#endif
