#include "base/system.h"

#if !defined(_WIN32) && !defined(__wasm__)

#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* macOS refuses a write of 2 GiB or more. */
enum { MAX_WRITE_BYTES = 1 << 30 };

struct twi_output {
    int fd;
};

static tnw_status fail(twi_error *error, const char *action) {
    char reason[128] = "unknown error";
    if (errno == ENOMEM)
        return twi_out_of_memory(error);
    (void)!strerror_r(errno, reason, sizeof reason);
    return twi_fail(error, TNW_ERROR_IO, "cannot %s: %s", action, reason);
}

static tnw_status map_descriptor(int fd, twi_mapping *out, twi_error *error) {
    struct stat info;
    if (fstat(fd, &info) != 0)
        return fail(error, "open");
    if (!S_ISREG(info.st_mode))
        return twi_fail(error, TNW_ERROR_IO, "cannot open: it is %s",
                        S_ISDIR(info.st_mode) ? "a directory" : "not a regular file");
    size_t size = (size_t)info.st_size;
    if ((off_t)size != info.st_size)
        return twi_fail(error, TNW_ERROR_UNSUPPORTED, "too large for this address space");
    void *data = size ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0) : NULL;
    if (data == MAP_FAILED)
        return fail(error, "map");
    *out = (twi_mapping){data, size};
    return TNW_OK;
}

tnw_status twi_map_file(const char *path, twi_mapping *out, twi_error *error) {
    /* Without O_NONBLOCK, opening a pipe would wait for a writer. */
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return fail(error, "open");
    tnw_status status = map_descriptor(fd, out, error);
    close(fd);
    return status;
}

void twi_unmap_file(twi_mapping *mapping) {
    if (mapping->data)
        munmap(mapping->data, mapping->size);
    *mapping = (twi_mapping){0};
}

tnw_status twi_write(twi_output *output, const void *data, size_t bytes, twi_error *error) {
    for (size_t done = 0; done < bytes;) {
        size_t piece = bytes - done < MAX_WRITE_BYTES ? bytes - done : MAX_WRITE_BYTES;
        ssize_t written = write(output->fd, (const char *)data + done, piece);
        if (written < 0 && errno != EINTR)
            return fail(error, "write");
        done += written < 0 ? 0 : (size_t)written;
    }
    return TNW_OK;
}

/* Closes `fd` in any case. */
static tnw_status fill(int fd, twi_writer *writer, void *user, twi_error *error) {
    tnw_status status = writer(&(twi_output){fd}, user, error);
    /* Pipes, devices and some file systems have nothing to sync. */
    if (status == TNW_OK && fsync(fd) != 0 && errno != EINVAL && errno != ENOTSUP)
        status = fail(error, "write");
    if (close(fd) != 0 && status == TNW_OK)
        status = fail(error, "write");
    return status;
}

static int folder_length(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash - path) + 1 : 0;
}

/* Unlike mkstemp, this honours the umask. */
static int create_beside(const char *path, mode_t mode, twi_text *name) {
    for (unsigned attempt = 0;; attempt++) {
        name->length = 0;
        twi_text_printf(name, "%.*s.tenweft-%ld-%u.tmp", folder_length(path), path, (long)getpid(),
                        attempt);
        if (name->failed) {
            errno = ENOMEM;
            return -1;
        }
        int fd = open(name->chars, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
        if (fd >= 0 || errno != EEXIST)
            return fd;
    }
}

/* Makes the rename last. The file is whole either way, so a failure does not matter. This
 * overwrites the file's name in `path`, which must be two characters or more. */
static void sync_folder(char *path) {
    memcpy(path + folder_length(path), ".", 2);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0) {
        fsync(fd);
        close(fd);
    }
}

static tnw_status replace(const char *path, const struct stat *old, twi_writer *writer, void *user,
                          twi_error *error) {
    twi_text temporary = {0};
    mode_t mode = old ? old->st_mode & 0777 : 0666;
    int fd = create_beside(path, mode, &temporary);
    if (fd >= 0 && old)
        fchmod(fd, mode);
    tnw_status status = fd < 0 ? fail(error, "create") : fill(fd, writer, user, error);
    if (status == TNW_OK && rename(temporary.chars, path) != 0)
        status = fail(error, "replace");
    if (status == TNW_OK)
        sync_folder(temporary.chars);
    else if (fd >= 0)
        unlink(temporary.chars);
    twi_text_free(&temporary);
    return status;
}

tnw_status twi_replace_file(const char *path, twi_writer *writer, void *user, twi_error *error) {
    struct stat old;
    if (stat(path, &old) != 0)
        return replace(path, NULL, writer, user, error);
    if (!S_ISREG(old.st_mode)) {
        /* A pipe or a device is written to, never replaced. */
        int fd = open(path, O_WRONLY | O_CLOEXEC);
        return fd < 0 ? fail(error, "open") : fill(fd, writer, user, error);
    }
    /* Replace what a link points to, not the link. */
    char *target = realpath(path, NULL);
    if (!target)
        return fail(error, "open");
    tnw_status status = replace(target, &old, writer, user, error);
    free(target);
    return status;
}

void twi_make_folders_for(const char *path) {
    char *copy = strdup(path);
    for (char *at = copy; at && *at; at++)
        if (*at == '/' && at > copy) {
            *at = 0;
            mkdir(copy, 0777);
            *at = '/';
        }
    free(copy);
}

tnw_status twi_remove_file(const char *path, twi_error *error) {
    return unlink(path) == 0 || errno == ENOENT || errno == ENOTDIR ? TNW_OK
                                                                    : fail(error, "remove");
}

#endif
