/* Text to and from Windows: paths, messages and the environment. */
#include "base/system/environment.h"
#include "base/system/windows/windows.h"

#ifdef _WIN32
#include <string.h>

tnw_status twi_system_fail(twi_error *error, const char *action) {
    DWORD code = GetLastError();
    wchar_t wide[128];
    char reason[3 * 128] = "";
    DWORD flags =
        FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS | FORMAT_MESSAGE_MAX_WIDTH_MASK;
    if (FormatMessageW(flags, NULL, code, 0, wide, 128, NULL))
        WideCharToMultiByte(CP_UTF8, 0, wide, -1, reason, (int)sizeof reason, NULL, NULL);
    return twi_fail(error, TNW_ERROR_IO, "cannot %s: %s(error %lu)", action, reason, code);
}

char *twi_narrow(const wchar_t *text) {
    int bytes = WideCharToMultiByte(CP_UTF8, 0, text, -1, NULL, 0, NULL, NULL);
    char *narrow = bytes ? malloc((size_t)bytes) : NULL;
    if (narrow)
        WideCharToMultiByte(CP_UTF8, 0, text, -1, narrow, bytes, NULL, NULL);
    return narrow;
}

/* ---- Paths ---- */

/* A UTF-16 copy, or NULL with the error set. */
static wchar_t *widen(const char *path, twi_error *error) {
    int count = MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path, -1, NULL, 0);
    if (!count) {
        twi_fail(error, TNW_ERROR_VALUE, "the path is not UTF-8");
        return NULL;
    }
    wchar_t *wide = calloc((size_t)count, sizeof *wide);
    if (wide)
        MultiByteToWideChar(CP_UTF8, 0, path, -1, wide, count);
    else
        twi_out_of_memory(error);
    return wide;
}

/* Only a path with one of these prefixes may pass MAX_PATH. A short one is left as it is, with room
 * for the name of a temporary file. */
static void allow_long(wchar_t *path) {
    enum { LONGEST_PLAIN = MAX_PATH - 48 };
    size_t length = wcslen(path);
    bool is_unc = path[1] == L'\\';
    if (length <= LONGEST_PLAIN || (is_unc && (path[2] == L'?' || path[2] == L'.')))
        return;
    const wchar_t *prefix = is_unc ? L"\\\\?\\UNC" : L"\\\\?\\";
    wmemmove(path + wcslen(prefix), path + is_unc, length + 1 - is_unc);
    wmemcpy(path, prefix, wcslen(prefix));
}

wchar_t *twi_wide_path(const char *path, twi_error *error) {
    enum { LONGEST = TWI_MAX_PATH_CHARS - 8 }; /* leaves room for a prefix */
    wchar_t *given = widen(path, error);
    if (!given)
        return NULL;
    wchar_t *full = malloc(TWI_MAX_PATH_CHARS * sizeof *full);
    DWORD length = full ? GetFullPathNameW(given, LONGEST, full, NULL) : 0;
    free(given);
    if (length && length < LONGEST) {
        allow_long(full);
        return full;
    }
    if (full)
        twi_fail(error, TNW_ERROR_IO, "cannot open: the path is empty or too long");
    else
        twi_out_of_memory(error);
    free(full);
    return NULL;
}

/* ---- The environment ---- */

/* Each distinct value is kept, as callers hold on to it. */
typedef struct kept_value {
    struct kept_value *next;
    char text[];
} kept_value;

static const char *keep(const char *text) {
    static SRWLOCK lock = SRWLOCK_INIT;
    static kept_value *values;
    AcquireSRWLockExclusive(&lock);
    kept_value *value = values;
    while (value && strcmp(value->text, text) != 0)
        value = value->next;
    if (!value && (value = malloc(sizeof *value + strlen(text) + 1)) != NULL) {
        memcpy(value->text, text, strlen(text) + 1);
        value->next = values;
        values = value;
    }
    ReleaseSRWLockExclusive(&lock);
    return value ? value->text : NULL;
}

const char *twi_getenv(const char *name) {
    wchar_t *wide_name = widen(name, &(twi_error){0});
    DWORD room = wide_name ? GetEnvironmentVariableW(wide_name, NULL, 0) : 0;
    wchar_t *wide = room ? calloc(room, sizeof *wide) : NULL;
    bool is_read = wide && GetEnvironmentVariableW(wide_name, wide, room) < room;
    char *text = is_read ? twi_narrow(wide) : NULL;
    const char *value = text ? keep(text) : NULL;
    free(text);
    free(wide);
    free(wide_name);
    return value;
}

#endif
