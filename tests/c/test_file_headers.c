/* The parsers, on files in memory. No device is opened. */
#include "file_builder.h"

#include "base/map.h"

#include <stdio.h>
#include <string.h>

#define NPY(type, shape) "{'descr': " type ", 'fortran_order': False, 'shape': " shape ", }\n"
#define TENSOR(name, type, shape, offsets)                                                         \
    "\"" name "\":{\"dtype\":\"" type "\",\"shape\":" shape ",\"data_offsets\":" offsets "}"

typedef struct bad_header {
    const char *text;
    tnw_status status;
    const char *message;
} bad_header;

static void expect_refused(const tnw_file *file, tnw_status status, const char *message) {
    if (CHECK_INT(tnw_file_status(file), status))
        CHECK_CONTAINS(tnw_file_error(file), message);
    CHECK_INT(tnw_file_tensor_count(file) + tnw_file_metadata_count(file), 0);
    CHECK_TEXT(tnw_file_format(file), "");
}

static builder sample_npy(void) {
    return npy_file(2, "{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3), }   \n", NULL, 12);
}

static builder sample_safetensors(void) {
    return safetensors_file(
        "{\"__metadata__\":{\"k\":\"a\\n\\u0000b\"},"
        "\"\\u00e9\\ud83d\\ude00\\/\":{ \"shape\": [2, 1], \"x\": [{\"y\": -1e3}, null, \"]\"],"
        " \"data_offsets\": [4, 8], \"dtype\": \"BF16\"}," TENSOR("f8", "F8_E4M3", "[4]",
                                                                  "[0,4]") "}  ",
        NULL, 8);
}

static builder sample_gguf(void) {
    builder b = gguf_start(3, 2, 4);
    gguf_key(&b, "nested", GGUF_ARRAY);
    gguf_array(&b, GGUF_ARRAY, 2);
    gguf_array(&b, GGUF_STRING, 1);
    gguf_string(&b, "inner");
    gguf_array(&b, GGUF_U16, 1);
    put_integer(&b, 7, 2);
    gguf_key(&b, "general.alignment", GGUF_U32);
    put_integer(&b, 24, 4);
    gguf_key(&b, "tokens", GGUF_ARRAY);
    gguf_array(&b, GGUF_STRING, 2);
    gguf_string(&b, "");
    gguf_string(&b, "the");
    gguf_key(&b, "name", GGUF_STRING);
    gguf_string(&b, "tiny");
    gguf_matrix(&b, "q", 2, 32, GGML_Q4_0, 0);
    gguf_matrix(&b, "odd", 1, 256, GGML_IQ1_S, 48);
    put_padding(&b, 24);
    put_zeros(&b, 48 + 50);
    return b;
}

static builder (*const samples[])(void) = {sample_npy, sample_safetensors, sample_gguf};

/* ---- .npy ---- */

static void npy_is_described(void) {
    builder b = sample_npy();
    tnw_file *file = open_built(b);
    const tnw_file_tensor *t = tnw_file_find_tensor(file, "");
    REQUIRE(t && t->rank == 2);
    CHECK_TEXT(tnw_file_format(file), "npy");
    CHECK_TEXT(t->type, "i16");
    CHECK(t->dtype == TNW_I16 && t->shape[0] == 2 && t->shape[1] == 3);
    CHECK(t->big_endian && t->column_major && t->bytes == 12 && t->offset == b.size - 12);
    CHECK(!tnw_file_tensor_at(file, 1) && !tnw_file_tensor_at(file, -1));
}

static void npy_takes_other_writers_spelling(void) {
    static const char *const dicts[] = {
        "{\"shape\":(3,),\"fortran_order\":False,\"descr\":\"f4\"}",
        NPY("'=f4'", "(3L,)"),
        NPY("'<f4'", "( 3 , )"),
    };
    for (size_t i = 0; i < COUNT(dicts); i++) {
        check_note("%s", dicts[i]);
        const tnw_file_tensor *t =
            tnw_file_tensor_at(open_built(npy_file((int)i + 1, dicts[i], NULL, 12)), 0);
        CHECK(t && t->dtype == TNW_F32 && t->rank == 1 && t->bytes == 12 && !t->big_endian);
    }
}

static void npy_faults(void) {
    static const bad_header cases[] = {
        {"", TNW_ERROR_FORMAT, "expected '{'"},
        {"{'descr': '<f4', 'shape': ()}", TNW_ERROR_FORMAT, "fortran_order"},
        {"{'shape': (), 'shape': (), 'descr': '<f4'}", TNW_ERROR_FORMAT, "once each"},
        {"{'descr': '<f4", TNW_ERROR_FORMAT, "closing quote"},
        {"{'descr': [('a', '<f4')", TNW_ERROR_FORMAT, "']'"},
        {"{'fortran_order': 0}", TNW_ERROR_FORMAT, "True or False"},
        {NPY("'\x1b[2J'", "()"), TNW_ERROR_FORMAT, "a type"},
        {NPY("'<f4'", "(-1,)"), TNW_ERROR_FORMAT, "a size"},
        {NPY("'<f4'", "(18446744073709551616,)"), TNW_ERROR_FORMAT, "64 bits"},
        {NPY("'<f4'", "(4294967296, 0, 4294967296)"), TNW_ERROR_UNSUPPORTED, "limit of 2^48"},
        {NPY("'<f4'", "(1000000000000,)"), TNW_ERROR_FORMAT, "cut short"},
        {NPY("'<f4'", "(1,1,1,1,1,1,1,1,1)"), TNW_ERROR_UNSUPPORTED, "limit of 8"},
        {NPY("'<f4'", "()") "x", TNW_ERROR_FORMAT, "the end"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        check_note("case %zu", i);
        expect_refused(open_built(npy_file(1, cases[i].text, NULL, 4)), cases[i].status,
                       cases[i].message);
    }
    expect_refused(open_built(npy_file(4, "", NULL, 0)), TNW_ERROR_UNSUPPORTED, "version 4");
}

/* ---- Safetensors ---- */

static void safetensors_is_described(void) {
    builder b = sample_safetensors();
    tnw_file *file = open_built(b);
    const tnw_file_tensor *t = tnw_file_find_tensor(file, "\xc3\xa9\xf0\x9f\x98\x80/");
    const tnw_file_tensor *f8 = tnw_file_tensor_at(file, 1);
    REQUIRE(t && t->rank == 2 && f8);
    CHECK(t->dtype == TNW_BF16 && t->shape[0] == 2 && t->bytes == 4 && t->offset == b.size - 4);
    CHECK_TEXT(f8->type, "f8_e4m3");
    CHECK(f8->dtype == TNW_NO_DTYPE && f8->bytes == 4);
    size_t length = 0;
    const char *value = tnw_metadata_string(tnw_file_find_metadata(file, "k"), 0, &length);
    CHECK(value && length == 4 && !memcmp(value, "a\n\0b", 5));
    CHECK_INT(tnw_file_status(open_built(safetensors_file("{\"__metadata__\":null}", NULL, 0))),
              TNW_OK);
}

static void safetensors_faults(void) {
    static const bad_header cases[] = {
        {"{" TENSOR("a", "F32", "[2]", "[0,4]") "}", TNW_ERROR_FORMAT, "'a' has 4 bytes"},
        {"{" TENSOR("a", "F32", "[1]", "[4,0]") "}", TNW_ERROR_FORMAT, "ends before"},
        {"{" TENSOR("a", "F32", "[1]", "[8,12]") "}", TNW_ERROR_FORMAT, "cut short"},
        {"{" TENSOR("a", "U8", "[1]", "[18446744073709551614,18446744073709551615]") "}",
         TNW_ERROR_FORMAT, "cut short"},
        {"{" TENSOR("a", "F32", "[1.5]", "[0,4]") "}", TNW_ERROR_FORMAT, "expected ']'"},
        {"{" TENSOR("a", "f 32", "[1]", "[0,4]") "}", TNW_ERROR_FORMAT, "malformed dtype"},
        {"{" TENSOR("a", "U8", "[]", "[0,1]") ",\"a\":{}}", TNW_ERROR_FORMAT, "'a' appears twice"},
        {"{\"a\":{\"shape\":[],\"shape\":[]}}", TNW_ERROR_FORMAT, "shape twice"},
        {"{\"\\u001b[2J\\u009b\\u202e\":{}}", TNW_ERROR_FORMAT,
         "'\\x1b[2J\\xc2\\x9b\\xe2\\x80\\xae' lacks"},
        {"{\"a\\u0000b\":{}}", TNW_ERROR_FORMAT, "NUL"},
        {"{\"\\ud800\":{}}", TNW_ERROR_FORMAT, "escape"},
        {"{\"\xc0\x80\":{}}", TNW_ERROR_FORMAT, "UTF-8"},
        {"{\"__metadata__\":{\"k\":1}}", TNW_ERROR_FORMAT, "a string"},
        {"{}{}", TNW_ERROR_FORMAT, "the end"},
        {"{\"a\":{\"x\":[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[", TNW_ERROR_UNSUPPORTED, "nesting"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        check_note("case %zu", i);
        expect_refused(open_built(safetensors_file(cases[i].text, NULL, 8)), cases[i].status,
                       cases[i].message);
    }
}

static void a_long_name_does_not_crowd_out_the_cause(void) {
    char json[4096];
    snprintf(json, sizeof json, "{\"%03000d\":{}}", 0);
    expect_refused(open_built(safetensors_file(json, NULL, 0)), TNW_ERROR_FORMAT, "0...' lacks");
}

/* ---- GGUF ---- */

static void gguf_is_described(void) {
    builder b = sample_gguf();
    tnw_file *file = open_built(b);
    const tnw_file_tensor *q = tnw_file_find_tensor(file, "q");
    const tnw_file_tensor *odd = tnw_file_find_tensor(file, "odd");
    const tnw_metadata *nested = tnw_file_metadata_at(file, 0);
    const tnw_metadata *tokens = tnw_file_find_metadata(file, "tokens");
    REQUIRE(q && q->rank == 2 && odd && nested && tokens);
    CHECK(q->dtype == TNW_Q4_0 && q->shape[0] == 2 && q->shape[1] == 32 && q->bytes == 36);
    CHECK_TEXT(odd->type, "iq1_s");
    CHECK(odd->dtype == TNW_NO_DTYPE && odd->bytes == 50 && odd->offset == b.size - 50);
    CHECK(nested->kind == TNW_METADATA_ARRAY && nested->count == 2);
    CHECK(tokens->is_array && !tnw_metadata_string(tokens, 2, NULL));
    CHECK_TEXT(tnw_metadata_string(tokens, 1, NULL), "the");
    CHECK_TEXT(tnw_metadata_string(tnw_file_find_metadata(file, "name"), 0, NULL), "tiny");
}

static void gguf_numbers(void) {
    static const struct {
        uint32_t type;
        int width;
        uint64_t bits;
        double value;
        bool is_integer;
    } cases[] = {
        {GGUF_U8, 1, 0xFE, 254, true},
        {GGUF_I8, 1, 0xFE, -2, true},
        {GGUF_U16, 2, 0x8000, 32768, true},
        {GGUF_I16, 2, 0x8000, -32768, true},
        {GGUF_U32, 4, 0xFFFFFFFF, 4294967295.0, true},
        {GGUF_I32, 4, 0xFFFFFFFF, -1, true},
        {GGUF_U64, 8, (uint64_t)1 << 63, 0x1p63, false},
        {GGUF_I64, 8, (uint64_t)1 << 63, -0x1p63, true},
        {GGUF_BOOL, 1, 2, 1, true},
        {GGUF_F32, 4, 0xBFC00000, -1.5, false},
        {GGUF_F64, 8, 0x3FB999999999999A, 0.1, false},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        check_note("case %zu", i);
        builder b = gguf_start(2, 0, 1);
        gguf_key(&b, "k", GGUF_ARRAY);
        gguf_array(&b, cases[i].type, 2);
        put_integer(&b, 0, cases[i].width);
        put_integer(&b, cases[i].bits, cases[i].width);
        const tnw_metadata *entry = tnw_file_find_metadata(open_built(b), "k");
        double number = 0;
        int64_t integer = 7;
        CHECK(tnw_metadata_number(entry, 1, &number) && number == cases[i].value);
        CHECK_INT(tnw_metadata_integer(entry, 1, &integer), cases[i].is_integer);
        CHECK_INT(integer, cases[i].is_integer ? cases[i].value : 7);
        CHECK(!tnw_metadata_number(entry, 2, &number) && !tnw_metadata_number(entry, -1, &number));
        CHECK(!tnw_metadata_string(entry, 0, NULL));
    }
}

static tnw_file *one_gguf_tensor(uint64_t rows, uint64_t columns, uint32_t type, uint64_t offset) {
    builder b = gguf_start(3, 1, 0);
    gguf_matrix(&b, "w", rows, columns, type, offset);
    put_zeros(&b, 128);
    return open_built(b);
}

static tnw_file *one_gguf_integer(const char *key, uint32_t type, uint64_t value) {
    builder b = gguf_start(3, 0, 1);
    gguf_key(&b, key, type);
    put_integer(&b, value, 8);
    return open_built(b);
}

static void gguf_faults(void) {
    expect_refused(open_built(gguf_start(1, 0, 0)), TNW_ERROR_UNSUPPORTED, "version 1");
    expect_refused(open_built(gguf_start(3 << 24, 0, 0)), TNW_ERROR_UNSUPPORTED, "big-endian");
    expect_refused(one_gguf_tensor(2, 16, GGML_Q4_0, 0), TNW_ERROR_FORMAT, "'w' has rows of 16");
    expect_refused(one_gguf_tensor(1, 1, GGML_F32, 4), TNW_ERROR_FORMAT, "not aligned");
    expect_refused(one_gguf_tensor(1, 8, GGML_F32, UINT64_MAX - 31), TNW_ERROR_FORMAT, "cut short");
    expect_refused(one_gguf_tensor(UINT64_MAX, 1, GGML_F32, 0), TNW_ERROR_UNSUPPORTED,
                   "limit of 2^48");
    expect_refused(one_gguf_integer("k", 13, 0), TNW_ERROR_FORMAT, "value type 13");
    expect_refused(one_gguf_integer("k", GGUF_STRING, UINT64_MAX), TNW_ERROR_FORMAT, "cut short");
    expect_refused(one_gguf_integer("general.alignment", GGUF_U32, 0), TNW_ERROR_FORMAT,
                   "general.alignment");

    const tnw_file_tensor *future = tnw_file_tensor_at(one_gguf_tensor(1, 1, 999, 0), 0);
    REQUIRE(future && future->dtype == TNW_NO_DTYPE);
    CHECK_TEXT(future->type, "gguf_type_999");
}

static void limits_are_enforced(void) {
    expect_refused(open_built(gguf_start(3, 500001, 0)), TNW_ERROR_UNSUPPORTED, "500000 tensors");
    expect_refused(open_built(gguf_start(3, 0, 100001)), TNW_ERROR_UNSUPPORTED, "100000 metadata");

    builder b = gguf_start(3, 0, 1);
    gguf_key(&b, "k", GGUF_ARRAY);
    builder deep = gguf_start(3, 0, 1);
    gguf_key(&deep, "k", GGUF_ARRAY);
    for (int i = 0; i < 40; i++)
        gguf_array(&deep, GGUF_ARRAY, 1);
    expect_refused(open_built(deep), TNW_ERROR_UNSUPPORTED, "nesting");

    gguf_array(&b, GGUF_STRING, (uint64_t)1 << 36);
    put_zeros(&b, 64);
    expect_refused(open_built(b), TNW_ERROR_FORMAT, "cut short");
    expect_refused(open_part(b, b.size, (uint64_t)1 << 40), TNW_ERROR_UNSUPPORTED,
                   "100000000 bytes in a header");
}

/* Work that grew with the square of these counts would take many minutes. */
static void large_headers(void) {
    enum { ITEMS = 200000 };
    char name[16];
    builder b = gguf_start(3, ITEMS, 1);
    gguf_key(&b, "tokens", GGUF_ARRAY);
    gguf_array(&b, GGUF_STRING, ITEMS);
    for (int i = 0; i < 2 * ITEMS; i++) {
        snprintf(name, sizeof name, "%d", i % ITEMS);
        if (i < ITEMS)
            gguf_string(&b, name);
        else
            gguf_matrix(&b, name, (uint64_t)(i - ITEMS), 0, GGML_F32, 0);
    }
    put_padding(&b, 32);
    tnw_file *file = open_built(b);
    const tnw_metadata *tokens = tnw_file_find_metadata(file, "tokens");
    for (int i = 0; i < ITEMS; i++) {
        const tnw_file_tensor *t = tnw_file_find_tensor(file, tnw_metadata_string(tokens, i, NULL));
        REQUIRE(t && t->shape[0] == i);
    }
}

/* A look-up may have to pass a whole run of full slots. Frees the map. */
static size_t longest_run(twi_map *map) {
    size_t longest = 0;
    for (size_t i = 0, run = 0; i < map->capacity; i++) {
        run = map->slots[i].key ? run + 1 : 0;
        longest = run > longest ? run : longest;
    }
    twi_map_free(map);
    return longest;
}

static void names_cannot_be_chosen_to_collide(void) {
    enum { PAIRS = 9, NAMES = 1 << PAIRS };
    uint64_t (*names)[2 * PAIRS] = check_alloc(NAMES, sizeof *names);
    twi_map map = {0};
    for (uint64_t i = 0, candidate = 0; i < NAMES; i++) { /* one slot, if the seed is known */
        do
            names[i][0] = candidate++;
        while (twi_hash(names[i], 8) % 1024);
        CHECK(twi_map_put(&map, names[i], 8, NULL));
    }
    CHECK(longest_run(&map) < NAMES / 2);
    for (uint64_t i = 0; i < NAMES; i++) { /* one hash under any seed, if a word gets one round */
        for (size_t pair = 0; pair < PAIRS; pair++) {
            names[i][2 * pair] = (i >> pair & 1) << 63;
            names[i][2 * pair + 1] = names[i][2 * pair] | names[i][2 * pair] >> 32;
        }
        CHECK(twi_map_put(&map, names[i], sizeof *names, NULL));
    }
    CHECK(longest_run(&map) < NAMES / 2);
}

/* ---- All formats ---- */

static void other_files_are_named(void) {
    static const char *const cases[][2] = {
        {"", "empty"},
        {"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "Git LFS pointer"},
        {"\xef\xbb\xbf\n<!DOCTYPE html><title>404</title>", "HTML"},
        {"{\"error\":{\"code\":404}}", "JSON"},
        {"PK\x03\x04-----x.npy", ".npz"},
        {"\x1f\x8b\x08-------", "gzip"},
        {"Entry not found", "not a .npy, safetensors or GGUF file"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        builder b = {0};
        put_text(&b, cases[i][0]);
        expect_refused(open_built(b), TNW_ERROR_FORMAT, cases[i][1]);
    }
}

static void every_cut_is_an_error(void) {
    for (size_t i = 0; i < COUNT(samples); i++) {
        builder b = samples[i]();
        for (size_t size = 1; size < b.size; size++) {
            check_note("sample %zu, %zu bytes", i, size);
            tnw_file *file = open_part(b, size, size);
            expect_refused(file, TNW_ERROR_FORMAT, "cut short");
            CHECK_INT(tnw_file_bytes_wanted(file), 0);
        }
    }
}

static void every_prefix_opens_or_asks_for_more(void) {
    for (size_t i = 0; i < COUNT(samples); i++) {
        builder b = samples[i]();
        /* Safetensors allows nothing after its data. */
        uint64_t file_bytes = b.size + (samples[i] == sample_safetensors ? 0 : 1000000);
        const tnw_file_tensor *whole = tnw_file_tensor_at(open_built(b), 0);
        REQUIRE(whole);
        for (size_t size = 0; size <= b.size; size++) {
            check_note("sample %zu, %zu bytes", i, size);
            tnw_file *file = open_part(b, size, file_bytes);
            const tnw_file_tensor *t = tnw_file_tensor_at(file, 0);
            uint64_t wanted = tnw_file_bytes_wanted(file);
            if (t)
                CHECK(t->offset == whole->offset && wanted == 0);
            else
                CHECK(size < whole->offset && wanted > size &&
                      (wanted >= 2 * size || wanted == file_bytes));
        }
    }
}

static void check_sound(const tnw_file *file, size_t size) {
    for (int i = 0; i < tnw_file_tensor_count(file); i++) {
        const tnw_file_tensor *t = tnw_file_tensor_at(file, i);
        CHECK(t->type && t->offset <= size && t->bytes <= size - t->offset);
    }
    for (int i = 0; i < tnw_file_metadata_count(file); i++) {
        const tnw_metadata *entry = tnw_file_metadata_at(file, i);
        double number;
        if (entry->count && entry->kind != TNW_METADATA_ARRAY)
            CHECK(tnw_metadata_number(entry, entry->count - 1, &number) ||
                  tnw_metadata_string(entry, entry->count - 1, NULL));
    }
    for (const char *c = tnw_file_error(file); c && *c; c++)
        CHECK((unsigned char)*c >= ' ');
}

static void any_changed_byte_is_refused_or_harmless(void) {
    for (size_t i = 0; i < COUNT(samples); i++) {
        builder b = samples[i]();
        unsigned char *data = memcpy(check_alloc(b.size, 1), b.data, b.size);
        for (size_t at = 0; at < b.size; at++) {
            check_note("sample %zu, byte %zu", i, at);
            for (int value = 0; value < 256; value++) {
                data[at] = (unsigned char)value;
                tnw_file *file = tnw_file_open_memory(data, b.size, b.size);
                check_sound(file, b.size);
                tnw_file_close(file);
            }
            data[at] = b.data[at];
        }
    }
}

static void bad_arguments(void) {
    tnw_file *files[] = {NULL, tnw_file_open(NULL), tnw_file_open_memory(NULL, 9, 9),
                         tnw_file_open_memory("GGUF", 4, 3)};
    for (size_t i = 0; i < COUNT(files); i++) {
        expect_refused(files[i], TNW_ERROR_VALUE, "file");
        CHECK(!tnw_file_find_tensor(files[i], "x") && !tnw_file_metadata_at(files[i], 0));
        tnw_file_close(files[i]);
    }
    CHECK(!tnw_file_find_tensor(open_built(sample_npy()), NULL));
    CHECK(!tnw_metadata_integer(NULL, 0, &(int64_t){0}));
}

CHECK_MAIN(CASE(npy_is_described), CASE(npy_takes_other_writers_spelling), CASE(npy_faults),
           CASE(safetensors_is_described), CASE(safetensors_faults),
           CASE(a_long_name_does_not_crowd_out_the_cause), CASE(gguf_is_described),
           CASE(gguf_numbers), CASE(gguf_faults), CASE(limits_are_enforced), CASE(large_headers),
           CASE(names_cannot_be_chosen_to_collide), CASE(other_files_are_named),
           CASE(every_cut_is_an_error), CASE(every_prefix_opens_or_asks_for_more),
           CASE(any_changed_byte_is_refused_or_harmless), CASE(bad_arguments))
