/* The files that the command reads. */
#ifndef CLI_SOURCE_H
#define CLI_SOURCE_H

#include <stdbool.h>
#include <stddef.h>

/* Cuts FILE[:TENSOR] to the file's path, in place, and gives the tensor's name or NULL. */
const char *source_split(char *source);

/* Whether the path leads to a regular file. */
bool source_exists(const char *path);

/* False if the file is shorter, or cannot be read. */
bool source_read_start(const char *path, void *start, size_t bytes);

/* Whether the file starts as an ONNX model does. */
bool source_is_onnx(const char *path);

/* Whether both paths lead to one file, which exists. */
bool source_is_same(const char *path, const char *other);

#endif
