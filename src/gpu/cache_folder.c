#include "gpu/cache_folder.h"

#include "base/memory.h"
#include "base/system/environment.h"

#include <stdlib.h>

/* The first of these variables that is set leads to the cache folder. */
static const struct {
    const char *variable, *below;
} places[] = {
    {"TENWEFT_CACHE_DIR", ""},
#if defined(_WIN32)
    {"LOCALAPPDATA", "/tenweft"},
#elif defined(__APPLE__)
    {"HOME", "/Library/Caches/tenweft"},
#else
    {"XDG_CACHE_HOME", "/tenweft"},
    {"HOME", "/.cache/tenweft"},
#endif
};

void twi_cache_path(twi_text *path, const char *stem, uint64_t hash, const char *suffix) {
    for (size_t i = 0; i < TWI_COUNT(places); i++) {
        const char *folder = twi_getenv(places[i].variable);
        if (folder && *folder) {
            twi_text_printf(path, "%s%s/%s-%016llx.%s", folder, places[i].below, stem,
                            (unsigned long long)hash, suffix);
            return;
        }
    }
}
