/* Copies a file's owner and permissions to the file that replaces it. */
#include "base/system/posix/posix.h"

#if !defined(_WIN32) && !defined(__wasm__)

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#if defined(__linux__)
#include <sys/xattr.h>

/* The kernel's limit on a list of names, and on a value. */
enum { ATTRIBUTE_BYTES = 65536 };

static bool copy_attribute(int from, int to, const char *name, char *value) {
    ssize_t size = fgetxattr(from, name, value, ATTRIBUTE_BYTES);
    /* The system sets a new file's security labels itself, and may refuse to have them set. */
    return (size >= 0 && fsetxattr(to, name, value, (size_t)size, 0) == 0) ||
           !strncmp(name, "security.", strlen("security."));
}

/* Copies the extended attributes, which include the ACL. */
static bool copy_attributes(int from, int to) {
    /* The folder may have handed down an ACL that the old file lacks. */
    if (fremovexattr(to, "system.posix_acl_access") != 0 && errno != ENODATA && errno != ENOTSUP)
        return false;
    ssize_t size = flistxattr(from, NULL, 0);
    if (size <= 0)
        return size == 0 || errno == ENOTSUP;
    char *names = malloc((size_t)2 * ATTRIBUTE_BYTES);
    bool copied = names && (size = flistxattr(from, names, ATTRIBUTE_BYTES)) >= 0;
    for (ssize_t at = 0; copied && at < size; at += (ssize_t)strlen(names + at) + 1)
        copied = copy_attribute(from, to, names + at, names + ATTRIBUTE_BYTES);
    free(names);
    return copied;
}
#elif defined(__APPLE__)
#include <copyfile.h>

static bool copy_attributes(int from, int to) {
    return fcopyfile(from, to, NULL, COPYFILE_ACL | COPYFILE_XATTR) == 0;
}
#else
static bool copy_attributes(int from, int to) {
    (void)from, (void)to;
    return true;
}
#endif

bool twi_copy_protection(int from, int to) {
    struct stat old, fresh;
    if (fstat(from, &old) != 0 || fstat(to, &fresh) != 0)
        return false;
    /* Only what differs is set: some file systems give every file the same, and refuse the calls.
     * The owner comes first, so that the mode never opens the file to the wrong group. */
    bool same_owners = old.st_uid == fresh.st_uid && old.st_gid == fresh.st_gid;
    return (same_owners || fchown(to, old.st_uid, old.st_gid) == 0) && copy_attributes(from, to) &&
           (old.st_mode == fresh.st_mode || fchmod(to, old.st_mode & 07777) == 0);
}

#endif
