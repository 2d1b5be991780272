/* Reading files, and keeping folders. */
#include "base/system/windows/windows.h"

#ifdef _WIN32

/* A file, a device or a folder; or INVALID_HANDLE_VALUE with the error set. */
static HANDLE open_existing(const char *path, DWORD access, DWORD sharing, twi_error *error) {
    wchar_t *wide = twi_wide_path(path, error);
    if (!wide)
        return INVALID_HANDLE_VALUE;
    HANDLE file =
        CreateFileW(wide, access, sharing, NULL, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS, NULL);
    if (file == INVALID_HANDLE_VALUE)
        twi_system_fail(error, "open");
    free(wide);
    return file;
}

static tnw_status describe(HANDLE file, twi_file_facts *facts, twi_error *error) {
    BY_HANDLE_FILE_INFORMATION info;
    if (GetFileType(file) != FILE_TYPE_DISK)
        return twi_fail(error, TNW_ERROR_IO, "cannot open: it is not a regular file");
    if (!GetFileInformationByHandle(file, &info))
        return twi_system_fail(error, "open");
    if (info.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY)
        return twi_fail(error, TNW_ERROR_IO, "cannot open: it is a directory");
    *facts = (twi_file_facts){(uint64_t)info.nFileSizeHigh << 32 | info.nFileSizeLow,
                              info.dwVolumeSerialNumber,
                              (uint64_t)info.nFileIndexHigh << 32 | info.nFileIndexLow};
    return TNW_OK;
}

bool twi_describe_file(const char *path, twi_file_facts *facts) {
    twi_error ignored;
    HANDLE file = open_existing(path, 0, TWI_SHARE_ALL, &ignored);
    if (file == INVALID_HANDLE_VALUE)
        return false;
    bool is_regular = describe(file, facts, &ignored) == TNW_OK;
    CloseHandle(file);
    return is_regular;
}

/* As it is not shared for writing, the file cannot change. */
tnw_status twi_input_open(const char *path, twi_input *input, twi_error *error) {
    HANDLE file = open_existing(path, GENERIC_READ, FILE_SHARE_READ | FILE_SHARE_DELETE, error);
    if (file == INVALID_HANDLE_VALUE)
        return error->code;
    twi_file_facts facts = {0};
    tnw_status status = describe(file, &facts, error);
    if (status == TNW_OK)
        *input = (twi_input){true, (intptr_t)file, facts.size};
    else
        CloseHandle(file);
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
        if (!ReadFile((HANDLE)input->handle, (char *)out + done, twi_next_piece(bytes - done), &got,
                      &at) ||
            !got)
            return twi_system_fail(error, "read");
    }
    return TNW_OK;
}

static char *path_of(HANDLE file, twi_error *error) {
    wchar_t *wide = calloc(TWI_MAX_PATH_CHARS, sizeof *wide);
    char *path = NULL;
    if (wide && !GetFinalPathNameByHandleW(file, wide, TWI_MAX_PATH_CHARS, 0))
        twi_system_fail(error, "open");
    else if (!wide || (path = twi_narrow(wide)) == NULL)
        twi_out_of_memory(error);
    free(wide);
    return path;
}

char *twi_real_path(const char *path, twi_error *error) {
    HANDLE file = open_existing(path, 0, TWI_SHARE_ALL, error);
    if (file == INVALID_HANDLE_VALUE)
        return NULL;
    char *real = path_of(file, error);
    CloseHandle(file);
    return real;
}

twi_path twi_path_kind(const char *path) {
    wchar_t *wide = twi_wide_path(path, &(twi_error){0});
    if (!wide)
        return TWI_PATH_FILE;
    DWORD attributes = GetFileAttributesW(wide), cause = GetLastError();
    free(wide);
    if (attributes != INVALID_FILE_ATTRIBUTES)
        return attributes & FILE_ATTRIBUTE_DIRECTORY ? TWI_PATH_FOLDER : TWI_PATH_FILE;
    bool is_missing = cause == ERROR_FILE_NOT_FOUND || cause == ERROR_PATH_NOT_FOUND;
    return is_missing ? TWI_PATH_NONE : TWI_PATH_FILE;
}

void twi_make_folders_for(const char *path) {
    twi_error ignored;
    wchar_t *wide = twi_wide_path(path, &ignored);
    for (wchar_t *at = wide; at && *at; at++)
        if (*at == L'\\') {
            *at = 0;
            CreateDirectoryW(wide, NULL);
            *at = L'\\';
        }
    free(wide);
}

tnw_status twi_remove_file(const char *path, twi_error *error) {
    wchar_t *wide = twi_wide_path(path, error);
    if (!wide)
        return error->code;
    bool gone = DeleteFileW(wide) || GetLastError() == ERROR_FILE_NOT_FOUND ||
                GetLastError() == ERROR_PATH_NOT_FOUND;
    tnw_status status = gone ? TNW_OK : twi_system_fail(error, "remove");
    free(wide);
    return status;
}

#endif
