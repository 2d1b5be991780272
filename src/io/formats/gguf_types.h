/* Every tensor type of GGUF, so that those we cannot load are still named and measured. */
#ifndef TWI_IO_FORMATS_GGUF_TYPES_H
#define TWI_IO_FORMATS_GGUF_TYPES_H

#include <stdint.h>

typedef struct twi_gguf_type {
    const char *name;
    int block_elements, block_bytes;
} twi_gguf_type;

/* NULL if the number is not known. */
const twi_gguf_type *twi_find_gguf_type(uint64_t number);

#endif
