/* Replacing a file's contents, and nothing else about it. */
#include "base/system/windows/windows.h"

#ifdef _WIN32

enum { TEMPORARY_CHARS = TWI_MAX_PATH_CHARS + 64 };

struct twi_output {
    HANDLE file;
    DWORD links; /* to the old file; 0 if there is none */
    wchar_t target[TWI_MAX_PATH_CHARS];
    wchar_t temporary[TEMPORARY_CHARS]; /* empty unless there is one to remove */
};

/* Its name is not made from the target's, which may be as long as a name can be. */
static tnw_status create_temporary(twi_output *output, twi_error *error) {
    wcscpy(output->temporary, output->target);
    wchar_t *name = wcsrchr(output->temporary, L'\\') + 1; /* The target is absolute. */
    for (unsigned attempt = 0;; attempt++) {
        swprintf(name, (size_t)(output->temporary + TEMPORARY_CHARS - name), L".tenweft-%lu-%u.tmp",
                 GetCurrentProcessId(), attempt);
        output->file = CreateFileW(output->temporary, GENERIC_WRITE, 0, NULL, CREATE_NEW,
                                   FILE_ATTRIBUTE_NORMAL, NULL);
        if (output->file != INVALID_HANDLE_VALUE)
            return TNW_OK;
        if (GetLastError() != ERROR_FILE_EXISTS) {
            output->temporary[0] = 0;
            return twi_system_fail(error, "write in its folder");
        }
    }
}

/* Opening the old file checks its permissions, and follows links. One that is open for reading
 * cannot be written to, but may still be replaced. */
static HANDLE open_old(const wchar_t *path) {
    HANDLE old = CreateFileW(path, GENERIC_WRITE, TWI_SHARE_ALL, NULL, OPEN_EXISTING, 0, NULL);
    if (old == INVALID_HANDLE_VALUE && GetLastError() == ERROR_SHARING_VIOLATION)
        old = CreateFileW(path, 0, TWI_SHARE_ALL, NULL, OPEN_EXISTING, 0, NULL);
    return old;
}

static tnw_status prepare(twi_output *output, const wchar_t *path, twi_error *error) {
    wcscpy(output->target, path);
    HANDLE old = open_old(path);
    if (old == INVALID_HANDLE_VALUE) {
        if (GetLastError() != ERROR_FILE_NOT_FOUND)
            return twi_system_fail(error, "write");
        return create_temporary(output, error);
    }
    if (GetFileType(old) != FILE_TYPE_DISK) {
        output->file = old;
        return TNW_OK;
    }
    BY_HANDLE_FILE_INFORMATION info;
    bool is_link = GetFileAttributesW(path) & FILE_ATTRIBUTE_REPARSE_POINT;
    bool found =
        GetFileInformationByHandle(old, &info) &&
        (!is_link || GetFinalPathNameByHandleW(old, output->target, TWI_MAX_PATH_CHARS, 0));
    tnw_status status = found ? create_temporary(output, error) : twi_system_fail(error, "write");
    output->links = found ? info.nNumberOfLinks : 0;
    CloseHandle(old);
    return status;
}

twi_output *twi_output_open(const char *path, twi_error *error) {
    wchar_t *wide = twi_wide_path(path, error);
    twi_output *output = wide ? calloc(1, sizeof *output) : NULL;
    if (wide && !output)
        twi_out_of_memory(error);
    if (output) {
        output->file = INVALID_HANDLE_VALUE;
        if (prepare(output, wide, error) != TNW_OK) {
            twi_output_close(output);
            output = NULL;
        }
    }
    free(wide);
    return output;
}

tnw_status twi_output_write(twi_output *output, const void *data, size_t bytes, twi_error *error) {
    DWORD written;
    for (size_t done = 0; done < bytes; done += written)
        if (!WriteFile(output->file, (const char *)data + done, twi_next_piece(bytes - done),
                       &written, NULL))
            return twi_system_fail(error, "write");
    return TNW_OK;
}

static tnw_status keep_temporary(twi_output *output, twi_error *error) {
    output->temporary[0] = 0;
    return twi_system_fail(error,
                           "finish writing; the new file is whole in .tenweft-*.tmp beside it");
}

static bool was_refused(void) {
    return GetLastError() == ERROR_SHARING_VIOLATION || GetLastError() == ERROR_ACCESS_DENIED;
}

/* Copying over the old file keeps its other names. */
static tnw_status overwrite(twi_output *output, twi_error *error) {
    if (CopyFileW(output->temporary, output->target, FALSE))
        return TNW_OK;
    return was_refused() ? twi_system_fail(error, "replace") : keep_temporary(output, error);
}

/* Replacing keeps the old file's ACL and attributes. Not every file system can do it. */
static tnw_status replace(twi_output *output, twi_error *error) {
    DWORD flags = MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH;
    if (output->links ? ReplaceFileW(output->target, output->temporary, NULL, 0, NULL, NULL)
                      : MoveFileExW(output->temporary, output->target, flags)) {
        output->temporary[0] = 0;
        return TNW_OK;
    }
    if (GetLastError() == ERROR_UNABLE_TO_MOVE_REPLACEMENT ||
        GetLastError() == ERROR_UNABLE_TO_MOVE_REPLACEMENT_2)
        return keep_temporary(output, error); /* The old file is gone. */
    if (!output->links || was_refused())
        return twi_system_fail(error, "replace");
    return overwrite(output, error);
}

/* Its ReplaceFileW cannot take a long path. */
static bool would_crash_wine(const wchar_t *path) {
    return wcslen(path) >= MAX_PATH &&
           GetProcAddress(GetModuleHandleW(L"ntdll"), "wine_get_version");
}

tnw_status twi_output_commit(twi_output *output, twi_error *error) {
    if (!output->temporary[0])
        return TNW_OK;
    if (!FlushFileBuffers(output->file))
        return twi_system_fail(error, "write");
    CloseHandle(output->file);
    output->file = INVALID_HANDLE_VALUE;
    bool copies = output->links > 1 || (output->links && would_crash_wine(output->target));
    return copies ? overwrite(output, error) : replace(output, error);
}

void twi_output_close(twi_output *output) {
    if (output && output->file != INVALID_HANDLE_VALUE)
        CloseHandle(output->file);
    if (output && output->temporary[0])
        DeleteFileW(output->temporary);
    free(output);
}

#endif
