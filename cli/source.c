#include "cli/source.h"

#include "base/onnx_start.h"
#include "base/system/system.h"

#include <string.h>

bool source_exists(const char *path) { return twi_describe_file(path, &(twi_file_facts){0}); }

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

bool source_read_start(const char *path, void *start, size_t bytes) {
    twi_input input = {0};
    twi_error error;
    bool is_read = twi_input_open(path, &input, &error) == TNW_OK &&
                   twi_input_read(&input, 0, start, bytes, &error) == TNW_OK;
    twi_input_close(&input);
    return is_read;
}

bool source_is_onnx(const char *path) {
    unsigned char start[TWI_ONNX_START_BYTES];
    return source_read_start(path, start, sizeof start) && twi_starts_as_onnx(start, sizeof start);
}

bool source_is_same(const char *path, const char *other) {
    twi_file_facts first, second;
    return twi_describe_file(path, &first) && twi_describe_file(other, &second) &&
           first.volume == second.volume && first.number == second.number;
}
