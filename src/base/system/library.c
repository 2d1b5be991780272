#ifdef __linux__
#define _GNU_SOURCE /* NOLINT: the C library's own switch, for dladdr and dlmopen */
#endif

#include "base/system/library.h"

#ifndef __wasm__
#include "base/memory.h"

#include <stdio.h>
#include <string.h>

enum { PATH_BYTES = TWI_LIBRARY_PATH_BYTES, REASON_BYTES = 512 };

/* Its address lies in the program or shared library that holds this code. */
static const char anchor[] = "tenweft";

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#define FILE_NAME "%s.dll"
#define SEPARATOR "\\"
#define SEARCH_PREFIX ""

static bool widen(const char *path, wchar_t wide[PATH_BYTES]) {
    return MultiByteToWideChar(CP_UTF8, 0, path, -1, wide, PATH_BYTES) != 0;
}

static bool path_of(HMODULE module, char path[PATH_BYTES]) {
    wchar_t wide[PATH_BYTES];
    return GetModuleFileNameW(module, wide, PATH_BYTES) &&
           WideCharToMultiByte(CP_UTF8, 0, wide, -1, path, PATH_BYTES, NULL, NULL);
}

static bool own_path(char path[PATH_BYTES]) {
    DWORD flags =
        GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT;
    HMODULE self;
    return GetModuleHandleExA(flags, anchor, &self) && path_of(self, path);
}

static bool find_linked(const char *file, const char *symbol, twi_library *library) {
    (void)symbol;
    library->handle = GetModuleHandleA(file);
    return library->handle && path_of(library->handle, library->path);
}

static bool exists(const char *path) {
    wchar_t wide[PATH_BYTES];
    return widen(path, wide) && GetFileAttributesW(wide) != INVALID_FILE_ATTRIBUTES;
}

/* Without the flag, Windows would search the working folder too. */
static bool load(twi_library *library, bool already_loaded, char reason[REASON_BYTES]) {
    wchar_t wide[PATH_BYTES];
    library->handle = !widen(library->path, wide) ? NULL
                      : already_loaded
                          ? GetModuleHandleW(wide)
                          : LoadLibraryExW(wide, NULL, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
    snprintf(reason, REASON_BYTES, "error %lu", GetLastError());
    return library->handle != NULL;
}

twi_function twi_library_function(const twi_library *library, const char *name) {
    return (twi_function)GetProcAddress(library->handle, name);
}

#else
#include <dlfcn.h>
#include <unistd.h>

#define SEPARATOR "/"
#ifdef __APPLE__
#define FILE_NAME "lib%s.dylib"
#define SEARCH_PREFIX "@rpath/" /* A bare name would be looked for in the working folder too. */
#else
#define FILE_NAME "lib%s.so"
#define SEARCH_PREFIX ""
#endif

#ifdef __linux__
#include <inttypes.h>
#include <sys/auxv.h>

/* dladdr would give a path as it was typed, which may be relative to an earlier working folder. A
 * set-user-ID program trusts no path of its own, as anyone can link to it from elsewhere. */
static bool own_path(char path[PATH_BYTES]) {
    FILE *maps = getauxval(AT_SECURE) ? NULL : fopen("/proc/self/maps", "re");
    if (!maps)
        return false;
    bool found = false;
    char line[PATH_BYTES];
    while (!found && fgets(line, sizeof line, maps)) { /* start-end ... path */
        char *rest;
        uintmax_t start = strtoumax(line, &rest, 16), address = (uintptr_t)anchor;
        found = *rest == '-' && start <= address && address < strtoumax(rest + 1, NULL, 16);
    }
    fclose(maps);
    const char *file = found ? strchr(line, '/') : NULL;
    if (file)
        snprintf(path, PATH_BYTES, "%.*s", (int)strcspn(file, "\n"), file);
    return file != NULL;
}
#else
static bool own_path(char path[PATH_BYTES]) {
    Dl_info info;
    if (!dladdr(anchor, &info) || info.dli_fname[0] != '/')
        return false;
    snprintf(path, PATH_BYTES, "%s", info.dli_fname);
    return true;
}
#endif

static bool find_linked(const char *file, const char *symbol, twi_library *library) {
    void *address = dlsym(RTLD_DEFAULT, symbol);
    Dl_info info;
    if (!address)
        return false;
    library->handle = RTLD_DEFAULT;
    snprintf(library->path, PATH_BYTES, "%s", dladdr(address, &info) ? info.dli_fname : file);
    return true;
}

static bool exists(const char *path) { return access(path, F_OK) == 0; }

static bool load(twi_library *library, bool already_loaded, char reason[REASON_BYTES]) {
    int flags = RTLD_NOW | RTLD_LOCAL | (already_loaded ? RTLD_NOLOAD : 0);
#ifdef __GLIBC__ /* Sanitizers intercept dlopen, which then follows their rpath and not ours. */
    library->handle = dlmopen(LM_ID_BASE, library->path, flags);
#else
    library->handle = dlopen(library->path, flags);
#endif
    const char *why = dlerror();
    snprintf(reason, REASON_BYTES, "%s", why ? why : "it is not loaded");
    return library->handle != NULL;
}

twi_function twi_library_function(const twi_library *library, const char *name) {
    union {
        void *address;
        twi_function function;
    } found = {dlsym(library->handle, name)};
    return found.function;
}
#endif

tnw_status twi_library_open(twi_library_query query, twi_library *library, twi_error *error) {
    static const char *const places[] = {"", "tenweft" SEPARATOR};
    char file[64], folder[PATH_BYTES], reason[REASON_BYTES];
    snprintf(file, sizeof file, FILE_NAME, query.name);
    if (find_linked(file, query.symbol, library))
        return TNW_OK;

    char *last = own_path(folder) ? strrchr(folder, *SEPARATOR) : NULL;
    if (last)
        last[1] = 0;
    for (size_t i = 0; last && i < TWI_COUNT(places); i++) {
        snprintf(library->path, PATH_BYTES, "%s%s%s", folder, places[i], file);
        if (!exists(library->path))
            continue;
        if (load(library, query.already_loaded, reason))
            return TNW_OK;
        if (!query.already_loaded)
            return twi_fail(error, TNW_ERROR_IO, "cannot load %s: %s", library->path, reason);
    }

    snprintf(library->path, PATH_BYTES, SEARCH_PREFIX "%s", file);
    if (load(library, query.already_loaded, reason))
        return TNW_OK;
    if (!last)
        return twi_fail(error, TNW_ERROR_UNSUPPORTED, "the system's loader finds no %s (%s)", file,
                        reason);
    return twi_fail(error, TNW_ERROR_UNSUPPORTED,
                    "there is no %s in %s, in %s%s or on the system's search path (%s)", file,
                    folder, folder, places[1], reason);
}
#endif
