/* The choice of a runtime and of matrix units, real faults inside the crate, and the cache of
 * pipelines on disk. A wrapper of the runtime's table makes up what this machine's adapter lacks.
 */
#include "inject.h"
#include "support.h"

#include "base/system/system.h"
#include "gpu/driver/native/native.h"
#include "gpu/gpu.h"
#include "runtime/runtime.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static twi_runtime_ops real, crate; /* the table that was loaded last, and the one with a cache */

typedef struct pretence {
    void (*change_facts)(twi_adapter_facts *);
    const char *cache; /* what the cache holds after any compile; NULL for the runtime's own */
    size_t cache_bytes;
    char given[32]; /* the cache that the latest device began with */
    int opened_caches;
} pretence;

static pretence made_up;

static bool describe(twi_runtime *runtime, uint32_t index, twi_adapter_facts *facts) {
    bool exists = real.describe(runtime, index, facts);
    if (made_up.change_facts)
        made_up.change_facts(facts);
    return exists;
}

static void open_cache(twi_runtime *runtime, const void *data, size_t bytes) {
    made_up.opened_caches++;
    snprintf(made_up.given, sizeof made_up.given, "%.*s", (int)bytes,
             bytes ? (const char *)data : "");
    if (!made_up.cache)
        crate.open_cache(runtime, data, bytes);
}

static void read_cache(twi_runtime *runtime, twi_sink sink, void *user) {
    if (made_up.cache)
        sink(user, made_up.cache, made_up.cache_bytes);
    else
        crate.read_cache(runtime, sink, user);
}

WRAP(tnw_status, twi_load_runtime, twi_runtime_kind *kind, twi_runtime_ops *api, twi_error *error) {
    TWI_TRY(__real_twi_load_runtime(kind, api, error));
    real = *api;
    if (*kind == TWI_RUNTIME_WGPU)
        crate = *api;
    api->describe = describe;
    api->open_cache = open_cache;
    api->read_cache = read_cache;
    return TNW_OK;
}

static void unset(void *name) { unsetenv(name); }

static void set(const char *name, const char *value) {
    setenv(name, value, 1);
    check_defer(unset, (void *)name);
}

static void begin(void) {
    made_up = (pretence){0};
    unsetenv("TENWEFT_RUNTIME");
}

static twi_native *native_of(tnw_context *ctx) {
    return twi_native_of(twi_gpu_of(ctx->backend)->driver);
}

static void expect_it_computes(tnw_context *ctx) {
    EXPECT_VALUES(tnw_neg(upload_vector(ctx, TNW_F32, VALUES(1))), -1);
}

/* ---- Choices ---- */

static void the_crate_is_the_default_and_either_can_be_named(void) {
    begin();
    CHECK(!strcmp(tnw_context_device(test_open(test_options()))->runtime, "wgpu"));
    for (size_t i = 0; i < TWI_COUNT(twi_runtime_names); i++) {
        set("TENWEFT_RUNTIME", twi_runtime_names[i]);
        tnw_context *ctx = test_open(test_options());
        CHECK(!strcmp(tnw_context_device(ctx)->runtime, twi_runtime_names[i]));
        expect_it_computes(ctx);
    }
}

static void a_bad_setting_is_an_error_even_for_auto(void) {
    static const char *const names[] = {"TENWEFT_RUNTIME", "TENWEFT_MATRIX_UNITS",
                                        "TENWEFT_PIPELINE_CACHE"};
    begin();
    for (size_t i = 0; i < TWI_COUNT(names); i++) {
        setenv(names[i], "dawn", 1);
        tnw_context *ctx = tnw_open(&(tnw_options){.device = "auto"});
        CHECK_INT(tnw_context_status(ctx), TNW_ERROR_VALUE);
        CHECK_CONTAINS(tnw_last_error(ctx), names[i]);
        CHECK_CONTAINS(tnw_last_error(ctx), "'dawn'");
        tnw_close(ctx);
        unsetenv(names[i]);
    }
}

typedef struct offer {
    uint32_t lacked_features, shapes[3][3], size;
    const char *note;
} offer;

static const offer *offered;

static void make_offer(twi_adapter_facts *facts) {
    facts->abilities.features = ~offered->lacked_features;
    memset(facts->matrix_shapes, 0, sizeof facts->matrix_shapes);
    memcpy(facts->matrix_shapes, offered->shapes, sizeof offered->shapes);
}

static void expect_units(const tnw_device_info *info, uint32_t size, const char *note) {
    CHECK_INT(info->has_matrix_units, size != 0);
    CHECK_INT(info->matrix_dialect, size ? TNW_MATRIX_DIALECT_NAGA : TNW_MATRIX_DIALECT_NONE);
    CHECK(info->matrix_m == size && info->matrix_n == size && info->matrix_k == size);
    CHECK_CONTAINS(info->matrix_note, note);
}

static void expect_listed(const offer *o) {
    offered = o;
    made_up.change_facts = make_offer;
    tnw_device_list *list = tnw_list_devices();
    expect_units(tnw_device_list_at(list, 0), o->size, o->note);
    tnw_device_list_free(list);
}

static void the_largest_square_unit_is_taken_or_the_note_says_why_not(void) {
    static const offer offers[] = {{0, {{8, 8, 8}, {16, 8, 16}, {16, 16, 16}}, 16, "16x16x16"},
                                   {0, {{16, 8, 16}, {8, 8, 8}}, 8, "8x8x8"},
                                   {0, {{8, 16, 16}}, 0, "neither"},
                                   {TWI_FEATURE_MATRICES, {{8, 8, 8}}, 0, "offers none"},
                                   {TWI_FEATURE_F16, {{8, 8, 8}}, 0, "lacks f16"},
                                   {TWI_FEATURE_SUBGROUPS, {{8, 8, 8}}, 0, "lacks subgroups"}};
    begin();
    for (size_t i = 0; i < TWI_COUNT(offers); i++)
        expect_listed(&offers[i]);
}

static void units_can_be_turned_off(void) {
    begin();
    set("TENWEFT_MATRIX_UNITS", "0");
    expect_listed(&(offer){0, {{8, 8, 8}}, 0, "TENWEFT_MATRIX_UNITS is 0"});
    set("TENWEFT_MATRIX_UNITS", "1");
    set("TENWEFT_RUNTIME", "wgpu-native");
    expect_listed(&(offer){0, {{8, 8, 8}}, 0, "wgpu-native"});
    set("TENWEFT_RUNTIME", "");
    static const offer with_units = {0, {{8, 8, 8}}, 8, "8x8x8"};
    expect_listed(&with_units);
    tnw_options options = test_options();
    options.preset = "portable";
    expect_units(tnw_context_device(test_open(options)), 0, "portable");
}

/* ---- Faults that would abort wgpu-native ---- */

static twi_gpu_buffer *new_buffer(twi_native *native, twi_usage usage) {
    twi_gpu_buffer *buffer = NULL;
    CHECK_INT(native->ops.create_buffer(&native->base, usage, 16, &buffer, &(twi_error){0}),
              TNW_OK);
    return buffer;
}

static void keep_error(void *kept, const twi_error *error) {
    *(twi_error *)kept = error ? *error : (twi_error){0};
}

/* wgpu panics at a range past a buffer's end, and then never raises the signal. */
static void a_panic_loses_the_device_and_prints_nothing(void) {
    begin();
    tnw_context *ctx = test_open(test_options());
    twi_native *native = native_of(ctx);
    twi_gpu_buffer *staging = new_buffer(native, TWI_USAGE_STAGING);
    FILE *printed = tmpfile();
    int kept_stderr = dup(STDERR_FILENO);
    REQUIRE(printed && kept_stderr >= 0);
    dup2(fileno(printed), STDERR_FILENO);
    char out[64];
    twi_error error = {0};
    native->ops.download(&native->base, staging, out, sizeof out, (twi_done){keep_error, &error});
    native->ops.poll(&native->base, false);
    dup2(kept_stderr, STDERR_FILENO);
    close(kept_stderr);
    CHECK_INT(lseek(fileno(printed), 0, SEEK_END), 0);
    fclose(printed);
    CHECK_CONTAINS(error.message, "the device is lost: wgpu failed");
    CHECK_INT(tnw_context_status(ctx), TNW_ERROR_DEVICE);
    native->ops.release_buffer(&native->base, staging);
    expect_it_computes(test_open(test_options()));
}

static void an_invalid_submit_loses_the_device(void) {
    begin();
    tnw_context *ctx = test_open(test_options());
    twi_native *native = native_of(ctx);
    twi_gpu_buffer *from = new_buffer(native, TWI_USAGE_STORAGE);
    twi_gpu_buffer *mapped = new_buffer(native, TWI_USAGE_STAGING);
    static twi_signal signal;
    native->ops.copy(&native->base, (twi_window){from, 0, 16}, mapped, 0);
    native->api.map(native->runtime, mapped, 16, &signal);
    CHECK_INT(native->ops.submit(&native->base), TNW_ERROR_DEVICE);
    CHECK_CONTAINS(native->base.failure->message, "mapped");
    CHECK_INT(tnw_synchronize(ctx), TNW_ERROR_DEVICE);
    native->ops.release_buffer(&native->base, from);
    native->ops.release_buffer(&native->base, mapped);
}

static void a_refused_buffer_leaves_the_device_alive(void) {
    begin();
    tnw_context *ctx = test_open(test_options());
    twi_driver *driver = &native_of(ctx)->base;
    twi_gpu_buffer *buffer;
    twi_error error;
    CHECK_INT(driver->ops->create_buffer(driver, TWI_USAGE_STORAGE, INT64_MAX - 3, &buffer, &error),
              TNW_ERROR_DEVICE);
    CHECK_CONTAINS(error.message, "maximum buffer size");
    expect_it_computes(ctx);
}

/* ---- The cache on disk ---- */

static char cache_path[4096];

/* A program that compiles a kernel. Gives the cache that it began with. */
static const char *run_with_cache(const char *cache) {
    made_up.cache = cache;
    made_up.cache_bytes = cache ? strlen(cache) : 0;
    made_up.given[0] = 0;
    tnw_options options = test_options();
    tnw_context *ctx = tnw_open(&options);
    tnw_scope_begin(ctx);
    expect_it_computes(ctx);
    if (native_of(ctx)->disk_cache.path.length)
        snprintf(cache_path, sizeof cache_path, "%s", native_of(ctx)->disk_cache.path.chars);
    tnw_close(ctx);
    return made_up.given;
}

static void begin_without_cache(void) {
    begin();
    run_with_cache("any");
    REQUIRE(remove(cache_path) == 0);
}

static ino_t cache_inode(void) {
    struct stat status;
    return stat(cache_path, &status) == 0 ? status.st_ino : 0;
}

static void the_next_run_gets_the_cache_and_rewrites_only_a_grown_one(void) {
    begin_without_cache();
    CHECK(!strcmp(run_with_cache("first"), ""));
    ino_t first = cache_inode();
    CHECK(!strcmp(run_with_cache("first"), "first"));
    CHECK(cache_inode() == first);
    run_with_cache("first, second");
    CHECK(!strcmp(run_with_cache("first, second"), "first, second"));
}

static void the_runtime_takes_its_own_cache_back(void) {
    begin_without_cache();
    CHECK(!*run_with_cache(NULL));
    CHECK(*run_with_cache(NULL));
    run_with_cache("sound as a file, but not the runtime's");
    CHECK_CONTAINS(run_with_cache(NULL), "sound");
}

static void it_is_saved_before_the_device_closes(void) {
    begin_without_cache();
    twi_note_compiles(native_of(test_open(test_options())), 1);
    CHECK(cache_inode() != 0);
}

static void a_damaged_cache_is_passed_over(void) {
    enum { BYTES = 16 + 5 };
    static const struct {
        size_t flipped, kept;
    } damages[] = {{0, BYTES},         {8, BYTES},  {BYTES - 1, BYTES}, {BYTES, BYTES - 1},
                   {BYTES, BYTES + 1}, {BYTES, 16}, {BYTES, 3},         {BYTES, 0}};
    begin_without_cache();
    run_with_cache("whole");
    for (size_t i = 0; i < TWI_COUNT(damages); i++) {
        char bytes[BYTES + 1] = {0};
        FILE *file = fopen(cache_path, "rb");
        REQUIRE(file);
        CHECK_INT(fread(bytes, 1, sizeof bytes, file), BYTES); /* The last run mended it. */
        fclose(file);
        bytes[damages[i].flipped] ^= 1;
        CHECK_INT(twi_save_bytes(cache_path, bytes, damages[i].kept, &(twi_error){0}), TNW_OK);
        CHECK(!strcmp(run_with_cache("whole"), ""));
    }
}

static void update_driver(twi_adapter_facts *facts) { facts->driver[0] ^= 1; }

static void another_drivers_cache_is_replaced(void) {
    begin_without_cache();
    run_with_cache("old");
    made_up.change_facts = update_driver;
    CHECK(!strcmp(run_with_cache("new"), ""));
    made_up.change_facts = NULL;
    CHECK(!strcmp(run_with_cache("old"), ""));
}

static void a_full_cache_is_dropped(void) {
    begin_without_cache();
    run_with_cache("small");
    CHECK(cache_inode() != 0);
    run_with_cache(memset(check_alloc(TWI_DISK_CACHE_BYTES + 2, 1), 'x', TWI_DISK_CACHE_BYTES + 1));
    CHECK(cache_inode() == 0);
}

static void the_cache_can_be_off_or_unwritable(void) {
    begin_without_cache();
    REQUIRE(mkdir(cache_path, 0700) == 0);
    run_with_cache("lost");
    REQUIRE(rmdir(cache_path) == 0);
    set("TENWEFT_PIPELINE_CACHE", "0");
    made_up.opened_caches = 0;
    run_with_cache("unwanted");
    CHECK_INT(made_up.opened_caches, 0);
    CHECK(cache_inode() == 0);
}

CHECK_MAIN(CASE(the_crate_is_the_default_and_either_can_be_named),
           CASE(a_bad_setting_is_an_error_even_for_auto),
           CASE(the_largest_square_unit_is_taken_or_the_note_says_why_not),
           CASE(units_can_be_turned_off), CASE(a_panic_loses_the_device_and_prints_nothing),
           CASE(an_invalid_submit_loses_the_device), CASE(a_refused_buffer_leaves_the_device_alive),
           CASE(the_next_run_gets_the_cache_and_rewrites_only_a_grown_one),
           CASE(the_runtime_takes_its_own_cache_back), CASE(it_is_saved_before_the_device_closes),
           CASE(a_damaged_cache_is_passed_over), CASE(another_drivers_cache_is_replaced),
           CASE(a_full_cache_is_dropped), CASE(the_cache_can_be_off_or_unwritable))
