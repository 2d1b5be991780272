/* Loading tensors to a device, and saving them. Files go to the working directory. */
#include "file_builder.h"
#include "support.h"

#include <stdio.h>
#include <string.h>

#ifndef _WIN32
#include <dirent.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>
#endif

static void remove_file(void *path) { remove(path); }
static void close_file(void *file) { tnw_file_close(file); }

static const char *scratch(const char *path) {
    check_defer(remove_file, (void *)path);
    return path;
}

static tnw_file *open_path(const char *path) {
    tnw_file *file = tnw_file_open(path);
    check_defer(close_file, file);
    return file;
}

static tnw_tensor *load_npy(tnw_context *ctx, const char *type, const char *order,
                            const char *shape, const void *data, size_t bytes) {
    char dict[256];
    snprintf(dict, sizeof dict, "{'descr':%s,'fortran_order':%s,'shape':%s}", type, order, shape);
    return tnw_file_load(ctx, open_built(npy_file(1, dict, data, bytes)), NULL);
}

/* ---- Loading ---- */

static void fortran_order_and_big_endian(void) {
    tnw_context *ctx = test_context();
    tnw_tensor *t = load_npy(ctx, "'>i2'", "True", "(2,3)", "\0\1\0\4\0\2\0\5\xff\xfd\1\0", 12);
    EXPECT_SHAPE(t, TNW_SHAPE(2, 3));
    EXPECT_VALUES(t, 1, 2, -3, 4, 5, 256);
    EXPECT_VALUES(load_npy(ctx, "'>f8'", "True", "()", "\xbf\xf8\0\0\0\0\0\0", 8), -1.5);
    EXPECT_SHAPE(load_npy(ctx, "'>f4'", "True", "(0,3)", NULL, 0), TNW_SHAPE(0, 3));
}

static void data_at_any_alignment(void) {
    tnw_context *ctx = test_context();
    const double reals[] = {1.5, -2};
    const int64_t integers[] = {-7, 1 << 30};
    const int32_t words[] = {-7, 9};
    for (int spaces = 0; spaces < 8; spaces++) {
        char shape[16];
        snprintf(shape, sizeof shape, "(2,)%*s", spaces, "");
        EXPECT_VALUES(load_npy(ctx, "'<f8'", "False", shape, reals, 16), 1.5, -2);
        EXPECT_VALUES(load_npy(ctx, "'<i8'", "False", shape, integers, 16), -7, 1 << 30);
        EXPECT_VALUES(load_npy(ctx, "'<i4'", "False", shape, words, 8), -7, 9);
    }
}

static void one_bad_tensor_spoils_no_other(void) {
    tnw_context *ctx = test_context();
    builder b = gguf_start(3, 2, 0);
    gguf_matrix(&b, "odd\n", 1, 256, GGML_IQ1_S, 0);
    gguf_matrix(&b, "q", 1, 32, GGML_Q4_0, 64);
    put_padding(&b, 32);
    put_zeros(&b, 64);
    put_integer(&b, 0x3C00, 2);
    for (int i = 0; i < 16; i++)
        put_integer(&b, 0x80 + i, 1);
    tnw_file *file = open_built(b);
    EXPECT_ERROR(tnw_file_load(ctx, file, "odd\n"), TNW_ERROR_UNSUPPORTED,
                 "'odd\\x0a' has the type iq1_s");
    EXPECT_ERROR(tnw_file_load(ctx, file, "k"), TNW_ERROR_VALUE, "no tensor named 'k'");
    EXPECT_ERROR(tnw_file_load(ctx, file, NULL), TNW_ERROR_VALUE, "2 tensors");
    EXPECT_ERROR(tnw_file_load(ctx, open_part(b, b.size - 1, b.size), "q"), TNW_ERROR_VALUE,
                 "lies past");
    tnw_tensor *q = tnw_dequantize(tnw_file_load(ctx, file, "q"));
    EXPECT_VALUES(tnw_slice(q, 1, 0, 32, 5), -8, -3, 2, 7, 0, 0, 0);
}

static void load_faults(void) {
    tnw_context *ctx = test_context();
    EXPECT_ERROR(tnw_load(ctx, "no such.npy", NULL), TNW_ERROR_IO, "'no such.npy': cannot open");
    CHECK_CONTAINS(tnw_last_error(ctx), "no such.npy");
    EXPECT_ERROR(tnw_load(ctx, ".", NULL), TNW_ERROR_IO, "cannot open");
    EXPECT_ERROR(tnw_file_load(ctx, NULL, NULL), TNW_ERROR_VALUE, "NULL");
    EXPECT_ERROR(load_npy(NULL, "'<f4'", "False", "()", NULL, 4), TNW_ERROR_VALUE, "NULL");
    EXPECT_ERROR(load_npy(ctx, "'<c8'", "False", "()", NULL, 8), TNW_ERROR_UNSUPPORTED, "<c8");
    EXPECT_ERROR(load_npy(ctx, "[('a]', '<f4')]", "False", "()", NULL, 4), TNW_ERROR_UNSUPPORTED,
                 "structured");
    const int64_t big = (int64_t)1 << 40;
    builder b = safetensors_file(
        "{\"ids\":{\"dtype\":\"I64\",\"shape\":[],\"data_offsets\":[0,8]}}", &big, 8);
    EXPECT_ERROR(tnw_file_load(ctx, open_built(b), "ids"), TNW_ERROR_VALUE, "tensor 'ids'");
}

/* ---- Saving ---- */

static const tnw_dtype dtypes[] = {TNW_U8, TNW_F16, TNW_F32, TNW_BOOL, TNW_BF16, TNW_I32, TNW_U32};

static tnw_tensor *sample(tnw_context *ctx, tnw_dtype dtype, int64_t count) {
    return upload_vector(ctx, dtype, random_ints(count, 0, dtype == TNW_BOOL ? 1 : 200), count);
}

static void expect_same(tnw_tensor *got, tnw_tensor *want, tnw_dtype dtype) {
    CHECK_INT(tnw_tensor_dtype(got), dtype);
    EXPECT_SHAPE(got, tnw_shape(want), tnw_rank(want));
    EXPECT_CLOSE(got, DOWNLOAD(want), tnw_numel(want), 0, 0);
}

static void npy_round_trip(void) {
    tnw_context *ctx = test_context();
    const char *path = scratch("round trip \xce\xbb.NPY");
    for (size_t i = 0; i < COUNT(dtypes); i++) {
        check_note("%s", tnw_dtype_name(dtypes[i]));
        tnw_tensor *t =
            tnw_transpose(tnw_reshape(sample(ctx, dtypes[i], 15), TNW_SHAPE(3, 5)), 0, 1);
        REQUIRE(tnw_save_npy(t, path) == TNW_OK);
        expect_same(tnw_load(ctx, path, NULL), t, dtypes[i] == TNW_BF16 ? TNW_F32 : dtypes[i]);
    }
    const tnw_file_tensor *stored = tnw_file_tensor_at(open_path(path), 0);
    CHECK(stored && stored->offset % 64 == 0);
}

static void safetensors_round_trip(void) {
    tnw_context *ctx = test_context();
    const char *path = scratch("round trip.safetensors");
    const char *names[] = {"", "a\"b", "c\\d", "e\n", "\xce\xbb", "empty", "u"};
    tnw_tensor *tensors[COUNT(dtypes)];
    for (size_t i = 0; i < COUNT(dtypes); i++)
        tensors[i] = sample(ctx, dtypes[i], i == 5 ? 0 : 7);
    tnw_save_options options = TNW_SAVE_OPTIONS_INIT;
    options.metadata_keys = (const char *[]){"format", "note"};
    options.metadata_values = (const char *[]){"pt", "\"two\"\nlines"};
    options.metadata_count = 2;
    REQUIRE(tnw_save_safetensors(ctx, path, names, tensors, COUNT(dtypes), &options) == TNW_OK);

    tnw_file *file = open_path(path);
    REQUIRE(tnw_file_tensor_count(file) == COUNT(dtypes));
    CHECK_TEXT(tnw_metadata_string(tnw_file_find_metadata(file, "note"), 0, NULL),
               options.metadata_values[1]);
    for (size_t i = 0; i < COUNT(dtypes); i++) {
        check_note("%s", tnw_dtype_name(dtypes[i]));
        const tnw_file_tensor *stored = tnw_file_tensor_at(file, (int)i);
        CHECK_TEXT(stored->name, names[i]);
        CHECK_INT(stored->offset % (uint64_t)tnw_dtype_bytes(dtypes[i], 1), 0);
        expect_same(tnw_file_load(ctx, file, names[i]), tensors[i], dtypes[i]);
    }
}

static void no_tensors(void) {
    tnw_context *ctx = test_context();
    const char *path = scratch("none.safetensors");
    CHECK_INT(tnw_save_safetensors(ctx, path, NULL, NULL, 0, NULL), TNW_OK);
    EXPECT_ERROR(tnw_load(ctx, path, NULL), TNW_ERROR_VALUE, "holds no tensors");
}

static void expect_failure(tnw_context *ctx, tnw_status got, tnw_status want, const char *part) {
    check_note("%s", part);
    CHECK_INT(got, want);
    CHECK_CONTAINS(tnw_last_error(ctx), part);
}

static void refused_saves_keep_the_old_file(void) {
    tnw_context *ctx = test_context();
    const char *path = scratch("kept.npy");
    tnw_tensor *t = upload_vector(ctx, TNW_F32, VALUES(1, 2));
    tnw_tensor *q = tnw_from_host(ctx, TNW_Q4_0, TNW_SHAPE(32), (const char[18]){0});
    REQUIRE(tnw_save_npy(t, path) == TNW_OK);
    expect_failure(ctx, tnw_save_npy(q, path), TNW_ERROR_TYPE, "q4_0");
    expect_failure(ctx, tnw_save_npy(tnw_reshape(t, TNW_SHAPE(3)), path), TNW_ERROR_VALUE,
                   "reshape");
    expect_failure(ctx, tnw_save_npy(t, "no folder/x.npy"), TNW_ERROR_IO, "'no folder/x.npy'");
    expect_failure(ctx, tnw_save_npy(t, NULL), TNW_ERROR_VALUE, "path is NULL");
    CHECK_INT(tnw_save_npy(NULL, path), TNW_ERROR_VALUE);

    const char *const cases[][3] = {{"a", "a", "'a' appears twice"},
                                    {"a", NULL, "name 1 is NULL"},
                                    {"\xff", "b", "not UTF-8"},
                                    {"a", "__metadata__", "reserved"}};
    tnw_tensor *pair[] = {t, t};
    for (size_t i = 0; i < COUNT(cases); i++)
        expect_failure(ctx, tnw_save_safetensors(ctx, path, cases[i], pair, 2, NULL),
                       TNW_ERROR_VALUE, cases[i][2]);
    EXPECT_VALUES(tnw_load(ctx, path, NULL), 1, 2);
}

#ifndef _WIN32

static int count_entries(const char *folder) {
    int count = 0;
    DIR *entries = opendir(folder);
    while (entries && readdir(entries))
        count++;
    if (entries)
        closedir(entries);
    return count - 2; /* . and .. */
}

static void a_failed_write_leaves_no_trace(void) {
    tnw_context *ctx = test_context();
    mkdir(scratch("full disk"), 0777);
    const char *path = scratch("full disk/x.npy");
    tnw_tensor *large = sample(ctx, TNW_F32, 4096);
    REQUIRE(tnw_save_npy(upload_vector(ctx, TNW_F32, VALUES(1, 2)), path) == TNW_OK);
    REQUIRE(DOWNLOAD(large)); /* The driver allocates now, before files are limited. */

    struct rlimit before;
    REQUIRE(getrlimit(RLIMIT_FSIZE, &before) == 0 && signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){1000, before.rlim_max});
    tnw_status status = tnw_save_npy(large, path);
    setrlimit(RLIMIT_FSIZE, &before);

    expect_failure(ctx, status, TNW_ERROR_IO, "cannot write");
    CHECK_INT(count_entries("full disk"), 1);
    EXPECT_VALUES(tnw_load(ctx, path, NULL), 1, 2);
}

static void saving_keeps_links_modes_and_open_files(void) {
    tnw_context *ctx = test_context();
    const char *path = scratch("target.npy"), *alias = scratch("alias.npy");
    REQUIRE(tnw_save_npy(tnw_scalar(ctx, 1), path) == TNW_OK);
    REQUIRE(chmod(path, 0660) == 0 && symlink(path, alias) == 0);
    tnw_file *old = open_path(path);
    REQUIRE(tnw_save_npy(tnw_scalar(ctx, 2), alias) == TNW_OK);
    struct stat info;
    CHECK(stat(path, &info) == 0 && (info.st_mode & 0777) == 0660);
    EXPECT_VALUES(tnw_load(ctx, path, NULL), 2);
    EXPECT_VALUES(tnw_file_load(ctx, old, NULL), 1);
}

static void opening_a_pipe_does_not_hang(void) {
    const char *path = scratch("pipe.npy");
    REQUIRE(mkfifo(path, 0600) == 0);
    EXPECT_ERROR(tnw_load(test_context(), path, NULL), TNW_ERROR_IO, "not a regular file");
}

static void expect_changed(tnw_context *ctx, const tnw_file *file) {
    char byte;
    EXPECT_ERROR(tnw_file_load(ctx, file, NULL), TNW_ERROR_IO, "changing.npy': the file changed");
    expect_failure(ctx, tnw_file_read(ctx, file, 0, &byte, 1), TNW_ERROR_IO, "changed");
}

static void a_file_that_changes_is_an_error(void) {
    tnw_context *ctx = test_context();
    const char *path = scratch("changing.npy");
    REQUIRE(tnw_save_npy(sample(ctx, TNW_F32, 4096), path) == TNW_OK);
    /* Many times, and at once, so that both writes come within one tick of a coarse clock. */
    FILE *writer = fopen(path, "r+b");
    REQUIRE(writer);
    for (int i = 0; i < 20; i++) {
        const tnw_file *file = open_path(path);
        CHECK(fseek(writer, -1, SEEK_END) == 0 && fputc(i, writer) == i && fflush(writer) == 0);
        expect_changed(ctx, file);
    }
    fclose(writer);
    const tnw_file *file = open_path(path);
    REQUIRE(truncate(path, 0) == 0);
    expect_changed(ctx, file);
}

static void metadata_outlasts_a_shortened_file(void) {
    const char *path = scratch("shortened.gguf");
    builder b = gguf_start(3, 0, 1);
    gguf_key(&b, "layers", GGUF_U32);
    put_integer(&b, 7, 4);
    tnw_output *output = tnw_output_open(path);
    tnw_output_write(output, b.data, b.size);
    CHECK_INT(tnw_output_commit(output), TNW_OK);
    tnw_output_close(output);
    const tnw_file *file = open_path(path);
    REQUIRE(truncate(path, 0) == 0);
    int64_t layers = 0;
    CHECK(tnw_metadata_integer(tnw_file_find_metadata(file, "layers"), 0, &layers) && layers == 7);
}

static void an_output_acts_only_at_its_commit(void) {
    tnw_context *ctx = test_context();
    mkdir(scratch("outputs"), 0777);
    const char *path = scratch("outputs/x.npy");
    REQUIRE(tnw_save_npy(tnw_scalar(ctx, 1), path) == TNW_OK);
    for (int fails = 0; fails < 2; fails++) {
        tnw_output *output = tnw_output_open(path);
        CHECK(tnw_output_write(output, "text", 4) == TNW_OK && !tnw_output_error(output));
        if (fails) {
            CHECK_INT(tnw_output_write(output, NULL, 4), TNW_ERROR_VALUE);
            CHECK_INT(tnw_output_commit(output), TNW_ERROR_VALUE);
            CHECK_CONTAINS(tnw_output_error(output), "x.npy': the data is NULL");
        }
        tnw_output_close(output);
        CHECK_INT(count_entries("outputs"), 1);
        EXPECT_VALUES(tnw_load(ctx, path, NULL), 1);
    }
}

static void stored_bytes_are_read_within_the_file(void) {
    tnw_context *ctx = test_context();
    const char *path = scratch("bytes.npy");
    REQUIRE(tnw_save_npy(tnw_scalar(ctx, 2.5), path) == TNW_OK);
    const tnw_file *file = open_path(path);
    uint64_t offset = tnw_file_tensor_at(file, 0)->offset;
    float value = 0;
    CHECK(tnw_file_read(ctx, file, offset, &value, 4) == TNW_OK && value == 2.5F);
    expect_failure(ctx, tnw_file_read(ctx, file, offset + 1, &value, 4), TNW_ERROR_VALUE, "only");
    expect_failure(ctx, tnw_file_read(ctx, file, UINT64_MAX, &value, 4), TNW_ERROR_VALUE, "only");
}

#define POSIX_CASES                                                                                \
    CASE(a_failed_write_leaves_no_trace), CASE(saving_keeps_links_modes_and_open_files),           \
        CASE(opening_a_pipe_does_not_hang), CASE(a_file_that_changes_is_an_error),                 \
        CASE(metadata_outlasts_a_shortened_file), CASE(an_output_acts_only_at_its_commit),         \
        CASE(stored_bytes_are_read_within_the_file)
#else
#define POSIX_CASES
#endif

CHECK_MAIN(CASE(fortran_order_and_big_endian), CASE(data_at_any_alignment),
           CASE(one_bad_tensor_spoils_no_other), CASE(load_faults), CASE(npy_round_trip),
           CASE(safetensors_round_trip), CASE(no_tensors), CASE(refused_saves_keep_the_old_file),
           POSIX_CASES)
