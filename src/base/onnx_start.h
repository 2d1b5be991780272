/* How to tell an ONNX file, which has no magic, by its first bytes. */
#ifndef TWI_BASE_ONNX_START_H
#define TWI_BASE_ONNX_START_H

#include <stdbool.h>
#include <string.h>

enum { TWI_ONNX_START_BYTES = 3 };

/* Writers put a model's fields in order: a small version number, and then the tag of another. */
static inline bool twi_starts_as_onnx(const unsigned char *data, size_t size) {
    static const char later_tags[] = {0x12, 0x1A, 0x22, 0x28, 0x32, 0x3A, 0x42};
    return size >= TWI_ONNX_START_BYTES && data[0] == 0x08 && data[1] > 0 && data[1] < 32 &&
           memchr(later_tags, data[2], sizeof later_tags);
}

#endif
