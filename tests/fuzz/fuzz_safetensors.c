/* A header, a NUL and the data if it starts as JSON; else a whole file. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size && data[0] == '{')
        fuzz_framed_file("", 0, 8, data, size);
    else
        fuzz_file(data, size);
    return 0;
}
