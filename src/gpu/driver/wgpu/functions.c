#include "gpu/driver/wgpu/functions.h"

#include "base/system/library.h"

#define VERSION_FORMAT "%u.%u.%u.%u"
#define VERSION_PARTS(code) (code) >> 24, (code) >> 16 & 255, (code) >> 8 & 255, (code) & 255

static const uint32_t built_for = TWI_WGPU_VERSION;

static tnw_status open_library(twi_library *library, bool already_loaded, twi_error *error) {
    twi_library_query query = {"wgpu_native", "wgpuGetVersion", already_loaded};
    twi_error cause;
    tnw_status status = twi_library_open(query, library, &cause);
    if (status == TNW_OK)
        return TNW_OK;
    if (status != TNW_ERROR_UNSUPPORTED)
        return twi_fail(error, TNW_ERROR_DEVICE, "%s", cause.message);
    if (already_loaded)
        return twi_fail(error, status,
                        "open_on_device: the device must come from the shared library of "
                        "wgpu-native " VERSION_FORMAT ", which this process has not loaded",
                        VERSION_PARTS(built_for));
    return twi_fail(error, status, "use 'cpu', or install wgpu-native " VERSION_FORMAT ": %s",
                    VERSION_PARTS(built_for), cause.message);
}

/* Gives NULL if the library lacks the function, and then names it in `*missing`. */
static twi_function find(const twi_library *library, const char *name, const char **missing) {
    twi_function function = twi_library_function(library, name);
    if (!function)
        *missing = name;
    return function;
}

#define FIND(name) (__typeof__(wgpu##name) *)find(&library, "wgpu" #name, &missing)
#define FIND_MEMBER(name) functions->name = FIND(name);

tnw_status twi_wgpu_find_functions(twi_wgpu_functions *functions, bool already_loaded,
                                   twi_error *error) {
    twi_library library;
    const char *missing = NULL;
    TWI_TRY(open_library(&library, already_loaded, error));
    TWI_WGPU_FUNCTIONS(FIND_MEMBER)
    /* The layouts of structs change between versions, even where the functions keep their names. */
    uint32_t (*get_version)(void) = FIND(GetVersion);
    uint32_t found = get_version ? get_version() : built_for;
    if (found != built_for)
        return twi_fail(error, TNW_ERROR_DEVICE,
                        "%s is wgpu-native " VERSION_FORMAT
                        ", but tenweft was built for " VERSION_FORMAT,
                        library.path, VERSION_PARTS(found), VERSION_PARTS(built_for));
    if (missing)
        return twi_fail(error, TNW_ERROR_DEVICE, "%s lacks the function %s", library.path, missing);
    return TNW_OK;
}
