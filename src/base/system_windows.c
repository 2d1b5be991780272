#include "base/system.h"

#ifdef _WIN32

#define WIN32_LEAN_AND_MEAN
#include <stdlib.h>
#include <wchar.h>
#include <windows.h>

enum { MAX_WRITE_BYTES = 1 << 30, SUFFIX_CHARS = 32 };

struct twi_output {
    HANDLE file;
};

static tnw_status fail(twi_error *error, const char *action) {
    DWORD code = GetLastError();
    wchar_t wide[128];
    char reason[3 * 128] = "";
    DWORD flags =
        FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS | FORMAT_MESSAGE_MAX_WIDTH_MASK;
    if (FormatMessageW(flags, NULL, code, 0, wide, 128, NULL))
        WideCharToMultiByte(CP_UTF8, 0, wide, -1, reason, (int)sizeof reason, NULL, NULL);
    return twi_fail(error, TNW_ERROR_IO, "cannot %s: %s(error %lu)", action, reason, code);
}

/* A UTF-16 copy with room for a suffix, or NULL with the error set. */
static wchar_t *widen(const char *path, twi_error *error) {
    int count = MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path, -1, NULL, 0);
    if (!count) {
        twi_fail(error, TNW_ERROR_VALUE, "the path is not UTF-8");
        return NULL;
    }
    wchar_t *wide = calloc((size_t)count + SUFFIX_CHARS, sizeof *wide);
    if (wide)
        MultiByteToWideChar(CP_UTF8, 0, path, -1, wide, count);
    else
        twi_out_of_memory(error);
    return wide;
}

static tnw_status map_handle(HANDLE file, twi_mapping *out, twi_error *error) {
    LARGE_INTEGER size;
    if (!GetFileSizeEx(file, &size))
        return fail(error, "open");
    *out = (twi_mapping){0};
    if (!size.QuadPart)
        return TNW_OK;
    HANDLE section = CreateFileMappingW(file, NULL, PAGE_READONLY, 0, 0, NULL);
    if (!section)
        return fail(error, "map");
    out->data = MapViewOfFile(section, FILE_MAP_READ, 0, 0, 0);
    out->size = out->data ? (size_t)size.QuadPart : 0;
    tnw_status status = out->data ? TNW_OK : fail(error, "map");
    CloseHandle(section);
    return status;
}

tnw_status twi_map_file(const char *path, twi_mapping *out, twi_error *error) {
    wchar_t *wide = widen(path, error);
    if (!wide)
        return error->code;
    HANDLE file = CreateFileW(wide, GENERIC_READ, FILE_SHARE_READ | FILE_SHARE_DELETE, NULL,
                              OPEN_EXISTING, FILE_ATTRIBUTE_NORMAL, NULL);
    bool opened = file != INVALID_HANDLE_VALUE;
    tnw_status status = opened ? map_handle(file, out, error) : fail(error, "open");
    if (opened)
        CloseHandle(file);
    free(wide);
    return status;
}

void twi_unmap_file(twi_mapping *mapping) {
    if (mapping->data)
        UnmapViewOfFile(mapping->data);
    *mapping = (twi_mapping){0};
}

tnw_status twi_write(twi_output *output, const void *data, size_t bytes, twi_error *error) {
    DWORD written;
    for (size_t done = 0; done < bytes; done += written) {
        DWORD piece = bytes - done < MAX_WRITE_BYTES ? (DWORD)(bytes - done) : MAX_WRITE_BYTES;
        if (!WriteFile(output->file, (const char *)data + done, piece, &written, NULL))
            return fail(error, "write");
    }
    return TNW_OK;
}

/* Appends a suffix to `name` that no file has yet. */
static HANDLE create_beside(wchar_t *name) {
    wchar_t *suffix = name + wcslen(name);
    for (unsigned attempt = 0;; attempt++) {
        swprintf(suffix, SUFFIX_CHARS, L".%lu-%u.tmp", GetCurrentProcessId(), attempt);
        HANDLE file =
            CreateFileW(name, GENERIC_WRITE, 0, NULL, CREATE_NEW, FILE_ATTRIBUTE_NORMAL, NULL);
        if (file != INVALID_HANDLE_VALUE || GetLastError() != ERROR_FILE_EXISTS)
            return file;
    }
}

static tnw_status replace(const wchar_t *path, wchar_t *temporary, twi_writer *writer, void *user,
                          twi_error *error) {
    twi_output output = {create_beside(temporary)};
    if (output.file == INVALID_HANDLE_VALUE)
        return fail(error, "create");
    tnw_status status = writer(&output, user, error);
    if (status == TNW_OK && !FlushFileBuffers(output.file))
        status = fail(error, "write");
    CloseHandle(output.file);
    if (status == TNW_OK &&
        !MoveFileExW(temporary, path, MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH))
        status = fail(error, "replace");
    if (status != TNW_OK)
        DeleteFileW(temporary);
    return status;
}

tnw_status twi_replace_file(const char *path, twi_writer *writer, void *user, twi_error *error) {
    wchar_t *wide = widen(path, error);
    wchar_t *temporary = wide ? widen(path, error) : NULL;
    tnw_status status = temporary ? replace(wide, temporary, writer, user, error) : error->code;
    free(temporary);
    free(wide);
    return status;
}

void twi_make_folders_for(const char *path) {
    twi_error ignored;
    wchar_t *wide = widen(path, &ignored);
    for (wchar_t *at = wide; at && *at; at++)
        if (*at == L'/' || *at == L'\\') {
            *at = 0;
            CreateDirectoryW(wide, NULL);
            *at = L'\\';
        }
    free(wide);
}

tnw_status twi_remove_file(const char *path, twi_error *error) {
    wchar_t *wide = widen(path, error);
    if (!wide)
        return error->code;
    bool gone = DeleteFileW(wide) || GetLastError() == ERROR_FILE_NOT_FOUND ||
                GetLastError() == ERROR_PATH_NOT_FOUND;
    tnw_status status = gone ? TNW_OK : fail(error, "remove");
    free(wide);
    return status;
}

#endif
