/* The choice between the two runtimes, and loading the crate's library. */
#include "base/strings/quote.h"
#include "base/system/environment.h"
#include "base/system/library.h"
#include "gpu/driver/native/native.h"
#include "gpu/driver/wgpu/wgpu_native.h"

#include <stdlib.h>

const char *const twi_runtime_names[] = {"wgpu", "wgpu-native"};

static tnw_status load_crate(twi_runtime_ops *api, twi_error *error) {
    twi_library_query query = {"tenweft_runtime", "twi_runtime_table"};
    twi_library library;
    tnw_status status = twi_library_open(query, &library, error);
    if (status != TNW_OK)
        return error->code = status == TNW_ERROR_UNSUPPORTED ? status : TNW_ERROR_DEVICE;
    const twi_runtime_ops *(*get_table)(uint32_t version) =
        (const twi_runtime_ops *(*)(uint32_t))twi_library_function(&library, query.symbol);
    const twi_runtime_ops *table = get_table ? get_table(TWI_RUNTIME_VERSION) : NULL;
    if (!table)
        return twi_fail(error, TNW_ERROR_DEVICE, "%s is not the runtime of this version of tenweft",
                        library.path);
    *api = *table;
    return TNW_OK;
}

static tnw_status load(twi_runtime_kind kind, twi_runtime_ops *api, twi_error *error) {
    return kind == TWI_RUNTIME_WGPU ? load_crate(api, error) : twi_wgpu_load(api, false, error);
}

/* Its absence is an error here, as "auto" would otherwise pass over it for the CPU. */
static tnw_status load_named(const char *name, twi_runtime_kind *kind, twi_runtime_ops *api,
                             twi_error *error) {
    *kind = strcmp(name, "wgpu") ? TWI_RUNTIME_WGPU_NATIVE : TWI_RUNTIME_WGPU;
    if (strcmp(name, twi_runtime_names[*kind]) != 0)
        return twi_fail(error, TNW_ERROR_VALUE,
                        "TENWEFT_RUNTIME must be 'wgpu' or 'wgpu-native', not %s",
                        twi_quote(name).text);
    twi_error cause;
    if (load(*kind, api, &cause) == TNW_OK)
        return TNW_OK;
    return twi_fail(error, TNW_ERROR_VALUE, "TENWEFT_RUNTIME is '%s', which did not load: %s", name,
                    cause.message);
}

/* For Direct3D, both runtimes ask Windows for DXC by its bare name, and else take the slow FXC.
 * That finds a copy beside the program, but one beside tenweft only if it is loaded already. */
static void preload_dxc(void) {
#ifdef _WIN32
    twi_library dxc;
    twi_library_open((twi_library_query){"dxcompiler", "DxcCreateInstance"}, &dxc, &(twi_error){0});
#endif
}

tnw_status twi_load_runtime(twi_runtime_kind *kind, twi_runtime_ops *api, twi_error *error) {
    preload_dxc();
    const char *name = twi_getenv("TENWEFT_RUNTIME");
    if (name && *name)
        return load_named(name, kind, api, error);
    tnw_status status = load(*kind = TWI_RUNTIME_WGPU, api, error);
    if (status != TNW_ERROR_UNSUPPORTED)
        return status;
    *error = (twi_error){0};
    return load(*kind = TWI_RUNTIME_WGPU_NATIVE, api, error);
}
