/* Replacing a file's contents, and nothing else about it. */
#include "base/system/posix/posix.h"

#if !defined(_WIN32) && !defined(__wasm__)

#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_LINKS = 40, COPY_BYTES = 1 << 20 };

struct twi_output {
    int fd;          /* the file being written, or -1 */
    int old;         /* the file to replace, or -1 */
    bool in_place;   /* copy over the old file, as a rename would lose its links or permissions */
    twi_text target; /* the path, with its last part's links followed */
    twi_text temporary; /* empty unless there is such a file to remove */
};

static int folder_length(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash - path) + 1 : 0;
}

/* ---- Opening ---- */

/* N if the path is /dev/fd/N by any name, as /dev/stdout leads to; else -1. */
static int descriptor_named(const char *path) {
    char folder[PATH_MAX], *end;
    const char *name = path + folder_length(path);
    long number = strtol(name, &end, 10);
    struct stat given, descriptors;
    snprintf(folder, sizeof folder, "%.*s.", folder_length(path), path);
    bool found = end > name && !*end && number >= 0 && number <= INT_MAX &&
                 stat(folder, &given) == 0 && stat("/dev/fd/.", &descriptors) == 0 &&
                 given.st_dev == descriptors.st_dev && given.st_ino == descriptors.st_ino;
    return found ? (int)number : -1;
}

/* Follows the links of the last component. Unlike realpath, it reaches a target that does not exist
 * yet. */
static tnw_status follow_links(twi_text *path, twi_error *error) {
    char next[PATH_MAX];
    for (int links = 0; !path->failed; links++) {
        ssize_t length =
            descriptor_named(path->chars) < 0 ? readlink(path->chars, next, sizeof next) : -1;
        if (length <= 0)
            return TNW_OK;
        if (links == MAX_LINKS) {
            errno = ELOOP;
            return twi_system_fail(error, "open");
        }
        path->length = next[0] == '/' ? 0 : (size_t)folder_length(path->chars);
        twi_text_append(path, next, (size_t)length);
    }
    return twi_out_of_memory(error);
}

/* Unlike mkstemp, this honours the umask. */
static tnw_status create_temporary(twi_output *output, mode_t mode, twi_error *error) {
    const char *target = output->target.chars;
    twi_text *name = &output->temporary;
    errno = EEXIST;
    for (unsigned attempt = 0; output->fd < 0 && errno == EEXIST; attempt++) {
        name->length = 0;
        twi_text_printf(name, "%.*s.tenweft-%ld-%u.tmp", folder_length(target), target,
                        (long)getpid(), attempt);
        if (name->failed)
            errno = ENOMEM;
        else
            output->fd = open(name->chars, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    }
    if (output->fd >= 0)
        return TNW_OK;
    name->length = 0;
    return twi_system_fail(error, "write in its folder");
}

static tnw_status prepare(twi_output *output, const char *path, twi_error *error) {
    twi_text_add(&output->target, path);
    TWI_TRY(follow_links(&output->target, error));
    /* Duplicate the descriptor: opening it anew would lose its position, and overwrite what `>>`
     * appends to. */
    int descriptor = descriptor_named(output->target.chars);
    if (descriptor >= 0) {
        output->fd = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
        return output->fd < 0 ? twi_system_fail(error, "open") : TNW_OK;
    }
    /* A rename checks only the folder's permissions. Opening the file checks its own, and the
     * system's rules for following links. */
    struct stat info;
    output->old = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
    if (output->old < 0 && errno == ENOENT)
        return create_temporary(output, 0666, error);
    if (output->old < 0 || fstat(output->old, &info) != 0)
        return twi_system_fail(error, "write");
    if (!S_ISREG(info.st_mode)) {
        output->fd = output->old;
        output->old = -1;
        return TNW_OK;
    }
    TWI_TRY(create_temporary(output, 0600, error));
    output->in_place = info.st_nlink != 1 || !twi_copy_protection(output->old, output->fd);
    return TNW_OK;
}

twi_output *twi_output_open(const char *path, twi_error *error) {
    twi_output *output = malloc(sizeof *output);
    if (!output) {
        twi_out_of_memory(error);
        return NULL;
    }
    *output = (twi_output){.fd = -1, .old = -1};
    if (prepare(output, path, error) == TNW_OK)
        return output;
    twi_output_close(output);
    return NULL;
}

/* ---- Writing ---- */

static bool write_all(int fd, const char *data, size_t bytes) {
    for (size_t done = 0; done < bytes;) {
        size_t left = bytes - done;
        ssize_t written =
            write(fd, data + done, left < TWI_MAX_TRANSFER_BYTES ? left : TWI_MAX_TRANSFER_BYTES);
        if (written < 0 && errno != EINTR)
            return false;
        done += written < 0 ? 0 : (size_t)written;
    }
    return true;
}

tnw_status twi_output_write(twi_output *output, const void *data, size_t bytes, twi_error *error) {
    return write_all(output->fd, data, bytes) ? TNW_OK : twi_system_fail(error, "write");
}

/* ---- Committing ---- */

/* Pipes, devices and some file systems have nothing to sync. */
static bool sync_file(int fd) { return fsync(fd) == 0 || errno == EINVAL || errno == ENOTSUP; }

/* Some file systems tell of a failed write only when a descriptor is closed. */
static bool closes_well(int fd) {
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    return copy >= 0 && close(copy) == 0;
}

/* Flushes the folder's entries to disk. The file is whole either way, so a failure is ignored. */
static void sync_folder(const char *path) {
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s.", folder_length(path), path);
    int fd = open(folder, O_RDONLY | O_CLOEXEC);
    if (fd >= 0) {
        fsync(fd);
        close(fd);
    }
}

static bool copy_range(const twi_output *output, char *piece, off_t start, off_t end) {
    if (lseek(output->old, start, SEEK_SET) < 0)
        return false;
    for (ssize_t got; start < end; start += got) {
        errno = EIO;
        got = pread(output->fd, piece,
                    end - start < COPY_BYTES ? (size_t)(end - start) : COPY_BYTES, start);
        if (got <= 0 || !write_all(output->old, piece, (size_t)got))
            return false;
    }
    return true;
}

/* Copies the temporary file over the old one. The part past the old end goes first, as that is
 * where the disk may be full, and it can be undone. From then on only the temporary file is whole,
 * so a failure keeps it. */
static tnw_status overwrite(twi_output *output, char *piece, twi_error *error) {
    off_t had = lseek(output->old, 0, SEEK_END), size = lseek(output->fd, 0, SEEK_END);
    if (had < 0 || size < 0)
        return twi_system_fail(error, "write");
    if (size > had && !(copy_range(output, piece, had, size) && sync_file(output->old))) {
        twi_system_fail(error, "write");
        (void)!ftruncate(output->old, had);
        return error->code;
    }
    sync_folder(output->temporary.chars);
    if (copy_range(output, piece, 0, size < had ? size : had) &&
        ftruncate(output->old, size) == 0 && sync_file(output->old))
        return TNW_OK;
    char action[128];
    int cause = errno;
    snprintf(action, sizeof action, "finish writing; the new file is whole in %s beside it",
             output->temporary.chars + folder_length(output->temporary.chars));
    output->temporary.length = 0;
    errno = cause;
    return twi_system_fail(error, action);
}

static tnw_status commit_in_place(twi_output *output, twi_error *error) {
    char *piece = malloc(COPY_BYTES);
    tnw_status status = piece ? overwrite(output, piece, error) : twi_out_of_memory(error);
    free(piece);
    return status;
}

tnw_status twi_output_commit(twi_output *output, twi_error *error) {
    if (!sync_file(output->fd) || !closes_well(output->fd))
        return twi_system_fail(error, "write");
    if (!output->temporary.length)
        return TNW_OK;
    if (output->in_place)
        return commit_in_place(output, error);
    if (rename(output->temporary.chars, output->target.chars) != 0) {
        /* A file that is mounted by itself, as into a container, cannot be renamed over. */
        bool is_mounted = errno == EBUSY && output->old >= 0;
        return is_mounted ? commit_in_place(output, error) : twi_system_fail(error, "replace");
    }
    output->temporary.length = 0;
    sync_folder(output->target.chars);
    return TNW_OK;
}

void twi_output_close(twi_output *output) {
    if (!output)
        return;
    if (output->fd >= 0)
        close(output->fd);
    if (output->old >= 0)
        close(output->old);
    if (output->temporary.length)
        unlink(output->temporary.chars);
    twi_text_free(&output->temporary);
    twi_text_free(&output->target);
    free(output);
}

#endif
