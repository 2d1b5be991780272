/* What the fuzz targets share. Each fuzz_NAME.c is one, run by libFuzzer or by mutate.c. */
#ifndef TESTS_FUZZ_H
#define TESTS_FUZZ_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tenweft/tenweft.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define ENSURE(condition)                                                                          \
    ((condition)                                                                                   \
         ? (void)0                                                                                 \
         : (fprintf(stderr, "%s:%d: not so: %s\n", __FILE__, __LINE__, #condition), abort()))

/* A copy with a NUL after it and no more, to free. */
static inline char *fuzz_string(const uint8_t *data, size_t size) {
    char *text = calloc(size + 1, 1);
    ENSURE(text);
    return size ? memcpy(text, data, size) : text;
}

/* A message must say something, and hold nothing that a terminal obeys. */
static inline void fuzz_check_message(const char *message) {
    ENSURE(message && *message);
    for (const unsigned char *c = (const unsigned char *)message; *c; c++)
        ENSURE(*c >= ' ' && *c != 0x7F && !(c[0] == 0xC2 && c[1] >= 0x80 && c[1] < 0xA0));
}

/* ---- tensors.c ---- */

/* One context for all inputs: the CPU, with one thread. */
tnw_context *fuzz_context(void);

/* Reads the tensor, unless its graph is too much work. The read may fail, but with a message. */
void fuzz_evaluate(tnw_tensor *t);

/* ---- files.c ---- */

/* Opens the bytes, whole and as a stream, and reads all their metadata and tensors. */
void fuzz_file(const uint8_t *data, size_t size);

/* The same for the file that has the magic, the length of the text up to the first NUL in `width`
 * bytes, that text, and what follows the NUL. So a mutation may change a header's length. */
void fuzz_framed_file(const char *magic, size_t magic_bytes, size_t width, const uint8_t *data,
                      size_t size);

#endif
