/* A whole file. Without its magic it goes to the other parsers, or is named as an impostor. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_file(data, size);
    return 0;
}
