/* A whole file if it starts as one; else a header, a NUL and the data. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size && data[0] == 0x93)
        fuzz_file(data, size);
    else
        fuzz_framed_file("\x93NUMPY\1\0", 8, 2, data, size);
    return 0;
}
