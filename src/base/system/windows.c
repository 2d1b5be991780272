#include "base/system/system.h"

#ifdef _WIN32

#define WIN32_LEAN_AND_MEAN
#include <stdlib.h>
#include <wchar.h>
#include <windows.h>

enum { MAX_TRANSFER_BYTES = 1 << 30, MAX_PATH_CHARS = 32768, SUFFIX_CHARS = 32 };

struct twi_output {
    HANDLE file;
    DWORD links; /* to the old file; 0 if there is none */
    wchar_t target[MAX_PATH_CHARS];
    wchar_t temporary[MAX_PATH_CHARS + SUFFIX_CHARS]; /* empty unless there is one to remove */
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

static DWORD next_piece(size_t left) {
    return left < MAX_TRANSFER_BYTES ? (DWORD)left : MAX_TRANSFER_BYTES;
}

/* As it is not shared for writing, the file cannot change. */
tnw_status twi_input_open(const char *path, twi_input *input, twi_error *error) {
    wchar_t *wide = widen(path, error);
    if (!wide)
        return error->code;
    HANDLE file = CreateFileW(wide, GENERIC_READ, FILE_SHARE_READ | FILE_SHARE_DELETE, NULL,
                              OPEN_EXISTING, FILE_ATTRIBUTE_NORMAL, NULL);
    LARGE_INTEGER size;
    bool opened = file != INVALID_HANDLE_VALUE && GetFileSizeEx(file, &size);
    tnw_status status = opened ? TNW_OK : fail(error, "open");
    if (opened)
        *input = (twi_input){true, (intptr_t)file, (uint64_t)size.QuadPart};
    else if (file != INVALID_HANDLE_VALUE)
        CloseHandle(file);
    free(wide);
    return status;
}

void twi_input_close(twi_input *input) {
    if (input->is_open)
        CloseHandle((HANDLE)input->handle);
    *input = (twi_input){0};
}

tnw_status twi_input_read(const twi_input *input, uint64_t offset, void *out, size_t bytes,
                          twi_error *error) {
    DWORD got;
    for (size_t done = 0; done < bytes; done += got) {
        OVERLAPPED at = {0};
        at.Offset = (DWORD)(offset + done);
        at.OffsetHigh = (DWORD)((offset + done) >> 32);
        if (!ReadFile((HANDLE)input->handle, (char *)out + done, next_piece(bytes - done), &got,
                      &at) ||
            !got)
            return fail(error, "read");
    }
    return TNW_OK;
}

/* The UTF-8 path of an open file, to free; or NULL. */
static char *path_of(HANDLE file, twi_error *error) {
    wchar_t *wide = calloc(MAX_PATH_CHARS, sizeof *wide);
    char *path = wide ? malloc(3 * MAX_PATH_CHARS) : NULL;
    if (!path) {
        twi_out_of_memory(error);
    } else if (!GetFinalPathNameByHandleW(file, wide, MAX_PATH_CHARS, 0) ||
               !WideCharToMultiByte(CP_UTF8, 0, wide, -1, path, 3 * MAX_PATH_CHARS, NULL, NULL)) {
        fail(error, "open");
        free(path);
        path = NULL;
    }
    free(wide);
    return path;
}

twi_path twi_path_kind(const char *path) {
    wchar_t *wide = widen(path, &(twi_error){0});
    if (!wide)
        return TWI_PATH_FILE;
    DWORD attributes = GetFileAttributesW(wide), cause = GetLastError();
    free(wide);
    if (attributes != INVALID_FILE_ATTRIBUTES)
        return attributes & FILE_ATTRIBUTE_DIRECTORY ? TWI_PATH_FOLDER : TWI_PATH_FILE;
    bool is_missing = cause == ERROR_FILE_NOT_FOUND || cause == ERROR_PATH_NOT_FOUND;
    return is_missing ? TWI_PATH_NONE : TWI_PATH_FILE;
}

char *twi_real_path(const char *path, twi_error *error) {
    wchar_t *wide = widen(path, error);
    if (!wide)
        return NULL;
    /* The flag lets it open a folder. */
    HANDLE file = CreateFileW(wide, 0, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, NULL,
                              OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, NULL);
    char *real = NULL;
    if (file == INVALID_HANDLE_VALUE) {
        fail(error, "open");
    } else {
        real = path_of(file, error);
        CloseHandle(file);
    }
    free(wide);
    return real;
}

static tnw_status create_temporary(twi_output *output, twi_error *error) {
    for (unsigned attempt = 0;; attempt++) {
        swprintf(output->temporary, MAX_PATH_CHARS + SUFFIX_CHARS, L"%ls.%lu-%u.tmp",
                 output->target, GetCurrentProcessId(), attempt);
        output->file = CreateFileW(output->temporary, GENERIC_WRITE, 0, NULL, CREATE_NEW,
                                   FILE_ATTRIBUTE_NORMAL, NULL);
        if (output->file != INVALID_HANDLE_VALUE)
            return TNW_OK;
        if (GetLastError() != ERROR_FILE_EXISTS) {
            output->temporary[0] = 0;
            return fail(error, "write in its folder");
        }
    }
}

/* Opening the old file checks its permissions, and follows links. */
static tnw_status prepare(twi_output *output, const wchar_t *path, twi_error *error) {
    HANDLE old =
        CreateFileW(path, GENERIC_WRITE, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE,
                    NULL, OPEN_EXISTING, FILE_ATTRIBUTE_NORMAL, NULL);
    if (old == INVALID_HANDLE_VALUE) {
        if (GetLastError() != ERROR_FILE_NOT_FOUND)
            return fail(error, "write");
        swprintf(output->target, MAX_PATH_CHARS, L"%ls", path);
        return create_temporary(output, error);
    }
    if (GetFileType(old) != FILE_TYPE_DISK) {
        output->file = old;
        return TNW_OK;
    }
    BY_HANDLE_FILE_INFORMATION info;
    bool found = GetFileInformationByHandle(old, &info) &&
                 GetFinalPathNameByHandleW(old, output->target, MAX_PATH_CHARS, 0);
    tnw_status status = found ? create_temporary(output, error) : fail(error, "write");
    output->links = found ? info.nNumberOfLinks : 0;
    CloseHandle(old);
    return status;
}

twi_output *twi_output_open(const char *path, twi_error *error) {
    wchar_t *wide = widen(path, error);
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
        if (!WriteFile(output->file, (const char *)data + done, next_piece(bytes - done), &written,
                       NULL))
            return fail(error, "write");
    return TNW_OK;
}

/* Replacing keeps the old file's ACL and attributes, and copying over it keeps its other names. */
static bool take_place(const twi_output *output) {
    if (output->links > 1)
        return CopyFileW(output->temporary, output->target, FALSE);
    if (output->links == 1)
        return ReplaceFileW(output->target, output->temporary, NULL, 0, NULL, NULL);
    return MoveFileExW(output->temporary, output->target,
                       MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH);
}

tnw_status twi_output_commit(twi_output *output, twi_error *error) {
    if (!output->temporary[0])
        return TNW_OK;
    if (!FlushFileBuffers(output->file))
        return fail(error, "write");
    CloseHandle(output->file);
    output->file = INVALID_HANDLE_VALUE;
    if (take_place(output))
        return TNW_OK;
    output->temporary[0] = 0; /* It may be the only whole file now. */
    return fail(error, "replace it with the .tmp file beside it");
}

void twi_output_close(twi_output *output) {
    if (output && output->file != INVALID_HANDLE_VALUE)
        CloseHandle(output->file);
    if (output && output->temporary[0])
        DeleteFileW(output->temporary);
    free(output);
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
