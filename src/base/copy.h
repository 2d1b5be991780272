#ifndef TWI_BASE_COPY_H
#define TWI_BASE_COPY_H

#include <stddef.h>

/* memcpy for data that no cache holds, as when a device has just written it. */
void twi_copy_uncached(void *to, const void *from, size_t bytes);

#endif
