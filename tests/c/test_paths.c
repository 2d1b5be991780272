/* Paths and variables outside ASCII, and long paths. Files go to the working directory. */
#include "base/system/environment.h"
#include "base/system/system.h"
#include "gpu/cache_folder.h"
#include "support.h"

#include <stdio.h>

#ifdef _WIN32
#include "base/system/windows/windows.h"
#endif

/* No single code page has all of these, and the last takes two units of UTF-16. */
#define NAME "\xc3\xa9\xd0\xb6\xe6\x97\xa5\xf0\x9f\x98\x80"

static void set_cache_folder(void) {
#ifdef _WIN32
    SetEnvironmentVariableW(L"TENWEFT_CACHE_DIR", L"\u00e9\u0436\u65e5\U0001f600");
#else
    setenv("TENWEFT_CACHE_DIR", NAME, 1);
#endif
}

static void close_file(void *file) { tnw_file_close(file); }

static void save_twice_and_remove(const char *path) {
    tnw_context *ctx = test_context();
    twi_make_folders_for(path);
    for (int i = 1; i <= 2; i++) {
        if (tnw_save_npy(tnw_scalar(ctx, i), path) != TNW_OK)
            FAIL("%s", tnw_last_error(ctx));
        EXPECT_VALUES(tnw_load(ctx, path, NULL), i);
    }
    CHECK_INT(twi_path_kind(path), TWI_PATH_FILE);
    CHECK_INT(twi_remove_file(path, &(twi_error){0}), TNW_OK);
    CHECK_INT(twi_path_kind(path), TWI_PATH_NONE);
}

static void names_outside_ascii(void) {
    save_twice_and_remove(NAME "/" NAME ".npy");
    char *real = twi_real_path(NAME, &(twi_error){0});
    REQUIRE(real);
    CHECK_TEXT(twi_last_name(real), NAME);
    free(real);
    EXPECT_ERROR(tnw_load(test_context(), NAME, NULL), TNW_ERROR_IO, "it is a directory");
}

static void long_names_in_a_long_path(void) {
    char path[1024];
    snprintf(path, sizeof path, "%0200d/./%0200d/%0251d.npy", 1, 2, 3);
    save_twice_and_remove(path);
}

static void a_cache_folder_outside_ascii(void) {
    set_cache_folder();
    const char *value = twi_getenv("TENWEFT_CACHE_DIR");
    CHECK(!twi_getenv("TENWEFT_NO_SUCH_VARIABLE"));
    CHECK_TEXT(value, NAME);
    twi_text path = {0};
    twi_cache_path(&path, "tuned", 1, "npy");
    if (CHECK_TEXT(path.chars, NAME "/tuned-0000000000000001.npy"))
        save_twice_and_remove(path.chars);
    twi_text_free(&path);
}

static void an_open_file_can_be_saved_over(void) {
    tnw_context *ctx = test_context();
    REQUIRE(tnw_save_npy(tnw_scalar(ctx, 1), "open.npy") == TNW_OK);
    tnw_file *old = tnw_file_open("open.npy");
    check_defer(close_file, old);
    CHECK_INT(tnw_save_npy(tnw_scalar(ctx, 2), "open.npy"), TNW_OK);
    EXPECT_VALUES(tnw_load(ctx, "open.npy", NULL), 2);
    EXPECT_VALUES(tnw_file_load(ctx, old, NULL), 1);
}

CHECK_MAIN(CASE(names_outside_ascii), CASE(long_names_in_a_long_path),
           CASE(a_cache_folder_outside_ascii), CASE(an_open_file_can_be_saved_over))
