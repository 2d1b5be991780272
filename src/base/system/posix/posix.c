/* Reading files, and keeping folders. */
#include "base/system/posix/posix.h"

#if !defined(_WIN32) && !defined(__wasm__)

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#ifdef __APPLE__
#define st_mtim st_mtimespec
#endif

tnw_status twi_system_fail(twi_error *error, const char *action) {
    char reason[128] = "unknown error";
    if (errno == ENOMEM)
        return twi_out_of_memory(error);
    (void)!strerror_r(errno, reason, sizeof reason);
    return twi_fail(error, TNW_ERROR_IO, "cannot %s: %s", action, reason);
}

/* Linux may stamp files by a clock that ticks only every few milliseconds. Until it has passed a
 * file's stamp, a second write would leave that as it is. */
static void let_stamp_pass(struct timespec stamp) {
#ifdef CLOCK_REALTIME_COARSE
    enum { LONGEST_TICK = 10000000 };
    for (struct timespec now; clock_gettime(CLOCK_REALTIME_COARSE, &now) == 0;) {
        if (stamp.tv_sec < now.tv_sec || stamp.tv_sec > now.tv_sec + 1)
            return;
        long ahead = (long)(stamp.tv_sec - now.tv_sec) * 1000000000 + stamp.tv_nsec - now.tv_nsec;
        if (ahead < 0 || ahead > LONGEST_TICK)
            return;
        nanosleep(&(struct timespec){0, 500000}, NULL);
    }
#else
    (void)stamp;
#endif
}

static tnw_status describe(int fd, twi_input *input, twi_error *error) {
    struct stat info;
    if (fstat(fd, &info) != 0)
        return twi_system_fail(error, "open");
    if (!S_ISREG(info.st_mode))
        return twi_fail(error, TNW_ERROR_IO, "cannot open: it is %s",
                        S_ISDIR(info.st_mode) ? "a directory" : "not a regular file");
    let_stamp_pass(info.st_mtim);
    *input =
        (twi_input){true, fd, (uint64_t)info.st_size, {info.st_mtim.tv_sec, info.st_mtim.tv_nsec}};
    return TNW_OK;
}

tnw_status twi_input_open(const char *path, twi_input *input, twi_error *error) {
    /* Without O_NONBLOCK, opening a pipe would wait for a writer. */
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return twi_system_fail(error, "open");
    tnw_status status = describe(fd, input, error);
    if (status != TNW_OK)
        close(fd);
    return status;
}

void twi_input_close(twi_input *input) {
    if (input->is_open)
        close((int)input->handle);
    *input = (twi_input){0};
}

tnw_status twi_input_read(const twi_input *input, uint64_t offset, void *out, size_t bytes,
                          twi_error *error) {
    int fd = (int)input->handle;
    size_t done = 0;
    for (ssize_t got = -1; done < bytes && got != 0; done += got < 0 ? 0 : (size_t)got) {
        size_t left = bytes - done;
        got = pread(fd, (char *)out + done,
                    left < TWI_MAX_TRANSFER_BYTES ? left : TWI_MAX_TRANSFER_BYTES,
                    (off_t)(offset + done));
        if (got < 0 && errno != EINTR)
            return twi_system_fail(error, "read");
    }
    /* A write sets the time before the data. ctime would also tell of a harmless rename. */
    struct stat now;
    if (fstat(fd, &now) != 0)
        return twi_system_fail(error, "read");
    if (done < bytes || (uint64_t)now.st_size != input->size ||
        now.st_mtim.tv_sec != input->modified[0] || now.st_mtim.tv_nsec != input->modified[1])
        return twi_fail(error, TNW_ERROR_IO, "the file changed while it was being read");
    return TNW_OK;
}

twi_path twi_path_kind(const char *path) {
    struct stat info;
    if (stat(path, &info) != 0)
        return errno == ENOENT ? TWI_PATH_NONE : TWI_PATH_FILE;
    return S_ISDIR(info.st_mode) ? TWI_PATH_FOLDER : TWI_PATH_FILE;
}

bool twi_describe_file(const char *path, twi_file_facts *facts) {
    struct stat info;
    if (stat(path, &info) != 0 || !S_ISREG(info.st_mode))
        return false;
    *facts = (twi_file_facts){(uint64_t)info.st_size, (uint64_t)info.st_dev, info.st_ino};
    return true;
}

char *twi_real_path(const char *path, twi_error *error) {
    char *real = realpath(path, NULL);
    if (!real)
        twi_system_fail(error, "open");
    return real;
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
    bool gone = unlink(path) == 0 || errno == ENOENT || errno == ENOTDIR;
    return gone ? TNW_OK : twi_system_fail(error, "remove");
}

#endif
