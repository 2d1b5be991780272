#include "save_text.h"

#include "cli.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#ifdef _WIN32
#include <io.h>
#include <process.h>
#include <windows.h>
#define fsync _commit
#define realpath(path, out) _fullpath(out, path, 0)
#define rename(from, to) (MoveFileExA(from, to, MOVEFILE_REPLACE_EXISTING) ? 0 : (errno = EACCES))
#else
#include <unistd.h>
#endif

/* Closes the file, which may be NULL. Gives 0 or an errno. */
static int fill(FILE *file, const char *text) {
    if (!file)
        return errno;
    /* Pipes, devices and some file systems have nothing to sync. */
    bool whole = fputs(text, file) != EOF && fflush(file) == 0 &&
                 (fsync(fileno(file)) == 0 || errno == EINVAL || errno == ENOTSUP);
    int fault = whole ? 0 : errno;
    return fclose(file) != 0 && !fault ? errno : fault;
}

static int replace(const char *path, const struct stat *old, const char *text) {
    size_t size = strlen(path) + 48;
    char *temporary = malloc(size);
    if (!temporary)
        return ENOMEM;
    FILE *file = NULL;
    errno = EEXIST;
    for (unsigned attempt = 0; !file && errno == EEXIST; attempt++) {
        snprintf(temporary, size, "%s.%ld-%u.tmp", path, (long)getpid(), attempt);
        file = fopen(temporary, "wbx");
    }
    bool created = file != NULL;
    if (created && old)
        chmod(temporary, old->st_mode & 0777);
    int fault = fill(file, text);
    if (!fault && rename(temporary, path) != 0)
        fault = errno;
    if (fault && created)
        remove(temporary);
    free(temporary);
    return fault;
}

static int write_file(const char *path, const char *text) {
    struct stat old;
    if (stat(path, &old) != 0)
        return replace(path, NULL, text);
    if ((old.st_mode & S_IFMT) != S_IFREG) /* a pipe or a device */
        return fill(fopen(path, "wb"), text);
    char *target = realpath(path, NULL); /* of a link */
    int fault = target ? replace(target, &old, text) : errno;
    free(target);
    return fault;
}

int save_text(const char *path, const char *text) {
    int fault = write_file(path, text);
    return fault ? cli_fail(CLI_FAILED, "cannot write '%s': %s", path, strerror(fault)) : CLI_OK;
}
