#include "cli/source.h"

#include "base/onnx_start.h"
#include "base/system/system.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

bool source_exists(const char *path) {
    struct stat info;
    return stat(path, &info) == 0 && (info.st_mode & S_IFMT) == S_IFREG;
}

/* Both halves may hold colons, so the file is the longest start that exists. */
const char *source_split(char *source) {
    size_t length = strlen(source);
    for (size_t end = length; end > 0; end--) {
        char separator = source[end];
        if (separator != ':' && end < length)
            continue;
        source[end] = '\0';
        if (source_exists(source))
            return separator ? source + end + 1 : NULL;
        source[end] = separator;
    }
    return NULL;
}

bool source_is_onnx(const char *path) {
    unsigned char start[TWI_ONNX_START_BYTES];
    twi_input input = {0};
    twi_error error;
    bool is_read = twi_input_open(path, &input, &error) == TNW_OK &&
                   twi_input_read(&input, 0, start, sizeof start, &error) == TNW_OK;
    twi_input_close(&input);
    return is_read && twi_starts_as_onnx(start, sizeof start);
}

bool source_is_same(const char *path, const char *other) {
    struct stat first, second;
    if (stat(path, &first) != 0 || stat(other, &second) != 0)
        return false;
    if (first.st_ino) /* Windows has no such numbers */
        return first.st_ino == second.st_ino && first.st_dev == second.st_dev;
    twi_error error;
    char *real = twi_real_path(path, &error), *other_real = twi_real_path(other, &error);
    bool same = real && other_real && strcmp(real, other_real) == 0;
    free(real);
    free(other_real);
    return same;
}
