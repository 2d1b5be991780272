/* Runs a fuzz target without libFuzzer, the same way each time: on every file of a folder, and then
 * on seeded mutations of them. The input that was being tried is left in last-input.
 *
 *     fuzz_NAME FOLDER MUTATIONS */
#include "fuzz.h"

#include <dirent.h>
#include <unistd.h>

enum { MOST_BYTES = 4096, MOST_SEEDS = 1024 };

typedef struct input {
    size_t size;
    uint8_t bytes[MOST_BYTES];
} input;

static input seeds[MOST_SEEDS];
static size_t seed_count;

static size_t random_below(size_t end) {
    static uint64_t state = 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return end ? (size_t)(state >> 33) % end : 0;
}

static void read_seed(const char *folder, const char *name) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "rb");
    ENSURE(file && seed_count < MOST_SEEDS);
    input *seed = &seeds[seed_count++];
    seed->size = fread(seed->bytes, 1, MOST_BYTES, file);
    ENSURE(seed->size < MOST_BYTES);
    fclose(file);
}

static void read_seeds(const char *folder) {
    struct dirent **entries;
    int count = scandir(folder, &entries, NULL, alphasort);
    ENSURE(count > 2);
    for (int i = 0; i < count; i++) {
        if (entries[i]->d_name[0] != '.')
            read_seed(folder, entries[i]->d_name);
        free(entries[i]);
    }
    free((void *)entries);
}

/* Puts a piece of any seed in place of `removed` bytes. */
static void splice(input *in, size_t at, size_t removed) {
    const input *donor = &seeds[random_below(seed_count)];
    size_t from = random_below(donor->size);
    size_t added = random_below(donor->size - from < 24 ? donor->size - from + 1 : 24);
    if (in->size - removed + added > MOST_BYTES)
        return;
    memmove(in->bytes + at + added, in->bytes + at + removed, in->size - at - removed);
    memcpy(in->bytes + at, donor->bytes + from, added);
    in->size += added - removed;
}

static void mutate(input *in) {
    static const uint8_t edges[] = {0, 1, 2, 8, 0x7F, 0x80, 0xFF, '0', '9', '-'};
    size_t at = random_below(in->size), kind = random_below(16);
    if (kind < 5)
        in->bytes[at] ^= (uint8_t)(1 << random_below(8));
    else if (kind < 10)
        in->bytes[at] = edges[random_below(sizeof edges)];
    else if (kind < 15)
        splice(in, at, random_below(in->size - at < 8 ? in->size - at : 8));
    else
        in->size = at;
}

/* The copy has the exact size, so that a sanitizer sees any read past it. */
static void run(const input *in, FILE *record) {
    ENSURE(!fseek(record, 0, SEEK_SET) && fwrite(in->bytes, 1, in->size, record) == in->size);
    ENSURE(!fflush(record) && !ftruncate(fileno(record), (off_t)in->size));
    uint8_t *copy = malloc(in->size ? in->size : 1);
    ENSURE(copy);
    LLVMFuzzerTestOneInput(memcpy(copy, in->bytes, in->size), in->size);
    free(copy);
}

int main(int argc, char **argv) {
    ENSURE(argc == 3);
    read_seeds(argv[1]);
    FILE *record = fopen("last-input", "wb");
    ENSURE(record);
    for (size_t i = 0; i < seed_count; i++)
        run(&seeds[i], record);
    for (long left = strtol(argv[2], NULL, 10); left > 0; left--) {
        input in = seeds[random_below(seed_count)];
        for (size_t count = 1 + random_below(3); count > 0; count--)
            mutate(&in);
        run(&in, record);
    }
    return fclose(record);
}
