/* Where files are kept from one run to the next. */
#ifndef TWI_GPU_CACHE_FOLDER_H
#define TWI_GPU_CACHE_FOLDER_H

#include "base/text.h"

/* Appends the path of STEM-HASH.SUFFIX in the cache folder, or nothing if the user has none. */
void twi_cache_path(twi_text *path, const char *stem, uint64_t hash, const char *suffix);

#endif
