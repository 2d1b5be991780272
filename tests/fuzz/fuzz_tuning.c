/* Tuning results: the input as a whole file, and as the lines of a section whose checksum is right.
 * The tuner's table needs no device. */
#include "fuzz.h"

#include "gpu/tuner/tuning.h"

#define IDENTITY "tenweft-tuning 1\tfuzz"

/* What was taken is written as text that gives as many results again. */
static void check_round_trip(twi_gpu *gpu) {
    twi_text text = {0};
    twi_error error;
    size_t count = gpu->tuner->results.count;
    twi_tuned_format(gpu->tuner, true, &text);
    twi_tuned_forget(gpu);
    ENSURE(twi_tuned_parse(gpu, text.chars, text.length, false, &error) == TNW_OK);
    ENSURE(gpu->tuner->results.count == count);
    twi_text_free(&text);
}

static void parse(const char *text, size_t length, bool imported) {
    static twi_tuner tuner = {.identity = {IDENTITY, sizeof IDENTITY - 1}};
    static twi_gpu gpu = {.tuner = &tuner};
    twi_error error;
    if (twi_tuned_parse(&gpu, text, length, imported, &error) == TNW_OK) {
        check_round_trip(&gpu);
    } else {
        fuzz_check_message(error.message);
        ENSURE(!tuner.results.count);
    }
    twi_tuned_forget(&gpu);
}

static void add_checksum(twi_text *section) {
    uint64_t hash = 0xcbf29ce484222325u;
    for (size_t i = 0; i < section->length; i++)
        if (section->chars[i] != '\r')
            hash = (hash ^ (uint8_t)section->chars[i]) * 0x100000001b3u;
    twi_text_printf(section, "end\t%016llx\n", (unsigned long long)hash);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    parse((const char *)data, size, true);
    twi_text section = {0};
    twi_text_add(&section, IDENTITY "\n");
    twi_text_append(&section, (const char *)data, size);
    add_checksum(&section);
    parse(section.chars, section.length, size % 2);
    twi_text_free(&section);
    return 0;
}
