/* Listing and choosing devices. */
#ifdef __linux__
#define _GNU_SOURCE /* NOLINT: the C library's own switch, for sched_setaffinity */
#include <sched.h>
#endif

#include "support.h"

#include "base/threads/threads.h"
#include "cpu/simd.h"
#include "gpu/gpu.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

static void free_list(void *list) { tnw_device_list_free(list); }
static void close_context(void *ctx) { tnw_close(ctx); }

static tnw_device_list *adapters(void) {
    tnw_device_list *list = tnw_list_devices();
    check_defer(free_list, list);
    return list;
}

static tnw_context *try_open(const char *device, tnw_power power) {
    tnw_options options = TNW_OPTIONS_INIT;
    options.device = device;
    options.power = power;
    tnw_context *ctx = tnw_open(&options);
    check_defer(close_context, ctx);
    return ctx;
}

static const char *name_of(const char *device) {
    const tnw_device_info *info = tnw_context_device(try_open(device, TNW_POWER_DEFAULT));
    return info ? info->name : NULL;
}

static void gpu_adapters_are_listed_with_their_limits(void) {
    tnw_device_list *list = adapters();
    int count = tnw_device_list_count(list);
    CHECK(tnw_device_list_error(list) == NULL);
    CHECK(count > 0);
    for (int i = 0; i < count; i++) {
        const tnw_device_info *info = tnw_device_list_at(list, i);
        CHECK_INT(info->index, i);
        CHECK(info->name[0] && info->api[0] && info->driver);
        CHECK(info->max_binding_bytes > 0 && info->max_invocations > 0);
    }
    CHECK(tnw_device_list_at(list, count) == NULL);
    CHECK(tnw_device_list_at(list, -1) == NULL);
}

static void gpu_adapters_are_chosen_by_index_or_part_of_a_name(void) {
    const tnw_device_info *first = tnw_device_list_at(adapters(), 0);
    REQUIRE(first);
    CHECK_TEXT(name_of("0"), first->name);
    char part[16];
    snprintf(part, sizeof part, "%s", first->name + 1);
    for (char *c = part; *c; c++)
        *c = (char)toupper((unsigned char)*c);
    CHECK_TEXT(name_of(part), first->name);
}

static void gpu_opens_with_each_power_preference(void) {
    CHECK_INT(tnw_context_status(try_open("gpu", TNW_POWER_LOW)), TNW_OK);
    CHECK_INT(tnw_context_status(try_open("auto", TNW_POWER_HIGH)), TNW_OK);
}

static void an_unknown_device_is_never_a_default(void) {
    static const char *const names[] = {"no such device", "9999", "99999999999999999999"};
    for (size_t i = 0; i < COUNT(names); i++) {
        tnw_context *ctx = try_open(names[i], TNW_POWER_DEFAULT);
        CHECK_INT(tnw_context_status(ctx), TNW_ERROR_DEVICE);
        CHECK_CONTAINS(tnw_last_error(ctx), names[i]);
        CHECK(tnw_context_device(ctx) == NULL);
        CHECK_INT(tnw_synchronize(ctx), TNW_ERROR_DEVICE);
        tnw_scope_begin(ctx);
        tnw_tensor *x = tnw_neg(upload_vector(ctx, TNW_F32, VALUES(1)));
        CHECK_INT(tnw_item(x, &(double){0}), TNW_ERROR_DEVICE);
        CHECK_CONTAINS(tnw_last_error(ctx), names[i]);
    }
}

static void the_default_is_a_hardware_gpu_or_else_the_cpu(void) {
    tnw_device_list *list = adapters();
    tnw_device_kind best = TNW_DEVICE_CPU;
    for (int i = 0; i < tnw_device_list_count(list); i++) {
        tnw_device_kind kind = tnw_device_list_at(list, i)->kind;
        if (kind != TNW_DEVICE_SOFTWARE_GPU && kind < best)
            best = kind;
    }
    const tnw_device_info *info = tnw_context_device(try_open("auto", TNW_POWER_DEFAULT));
    REQUIRE(info);
    CHECK_INT(info->kind, best);
}

static void hardware_is_found_behind_a_software_adapter(void) {
    static const twi_adapter found[] = {{.info.kind = TNW_DEVICE_SOFTWARE_GPU},
                                        {.info.kind = TNW_DEVICE_OTHER_GPU}};
    CHECK(!twi_has_hardware(found, 1));
    CHECK(twi_has_hardware(found, 2));
}

static void asking_for_a_gpu_never_gives_the_cpu(void) {
    tnw_context *ctx = try_open("gpu", TNW_POWER_DEFAULT);
    if (tnw_device_list_count(adapters()) > 0) {
        REQUIRE(tnw_context_device(ctx));
        CHECK(tnw_context_device(ctx)->kind != TNW_DEVICE_CPU);
        return;
    }
    CHECK_INT(tnw_context_status(ctx), TNW_ERROR_DEVICE);
    CHECK_CONTAINS(tnw_last_error(ctx), TEST_WEBGPU ? "install" : "TENWEFT_WEBGPU=ON");
}

static void gpu_and_cpu_mix_only_through_to_device(void) {
    tnw_options options = test_options();
    options.device = "cpu";
    tnw_context *gpu = test_context(), *cpu = test_open(options);
    tnw_tensor *x = upload_vector(gpu, TNW_F32, VALUES(1, 2));
    tnw_tensor *y = tnw_neg(tnw_to_device(tnw_add(x, x), cpu));
    EXPECT_ERROR(tnw_add(x, y), TNW_ERROR_VALUE, "different");
    EXPECT_VALUES(tnw_add(x, tnw_to_device(y, gpu)), -1, -2);
}

typedef struct variable {
    const char *name;
    char value[256];
} variable;

static void write_variable(void *data) {
    const variable *v = data;
#ifdef _WIN32
    _putenv_s(v->name, v->value);
#else
    setenv(v->name, v->value, 1);
#endif
}

/* Until the case ends. The library takes an empty variable as unset. */
static void set_variable(const char *name, const char *value) {
    const char *old = getenv(name);
    variable *before = check_alloc(1, sizeof *before), after = {.name = name};
    before->name = name;
    snprintf(before->value, sizeof before->value, "%s", old ? old : "");
    snprintf(after.value, sizeof after.value, "%s", value);
    check_defer(write_variable, before);
    write_variable(&after);
}

static void the_environment_chooses_unless_the_options_do(void) {
    set_variable("TENWEFT_DEVICE", "no such device");
    tnw_context *ctx = tnw_open(NULL);
    CHECK_CONTAINS(tnw_last_error(ctx), "no such device");
    tnw_close(ctx);
    CHECK(name_of("cpu"));
}

/* What the CPU says of itself, or why it does not open. */
static const char *cpu_report(int threads) {
    tnw_options options = TNW_OPTIONS_INIT;
    options.device = "cpu";
    options.threads = threads;
    tnw_context *ctx = tnw_open(&options);
    check_defer(close_context, ctx);
    const tnw_device_info *info = tnw_context_device(ctx);
    if (!info)
        return tnw_last_error(ctx);
    CHECK_INT(info->kind, TNW_DEVICE_CPU);
    char *text = check_alloc(512, 1);
    snprintf(text, 512, "opened %s %s %s", info->name, info->api, info->driver);
    return text;
}

static void cpu_threads_follow_the_options_then_the_environment(void) {
    set_variable("TENWEFT_THREADS", "5");
    CHECK_CONTAINS(cpu_report(0), "5 threads");
    CHECK_CONTAINS(cpu_report(7), "7 threads");
    CHECK_CONTAINS(cpu_report(-1), "threads must be");
    CHECK_CONTAINS(cpu_report(1025), "threads must be");
    static const char *const bad[] = {"0", "-2", "two", "3x", "1025", "99999999999999999999"};
    for (size_t i = 0; i < COUNT(bad); i++) {
        set_variable("TENWEFT_THREADS", bad[i]);
        CHECK_CONTAINS(cpu_report(0), "TENWEFT_THREADS must be");
    }
}

static void cpu_threads_default_to_the_usable_processors(void) {
    set_variable("TENWEFT_THREADS", "");
    char expected[32];
    snprintf(expected, sizeof expected, "%d thread", twi_usable_processors());
    CHECK_CONTAINS(cpu_report(0), expected);
#ifdef __linux__
    cpu_set_t all, one;
    REQUIRE(sched_getaffinity(0, sizeof all, &all) == 0);
    CPU_ZERO(&one);
    for (int i = 0; CPU_COUNT(&one) == 0; i++)
        if (CPU_ISSET(i, &all))
            CPU_SET(i, &one);
    REQUIRE(sched_setaffinity(0, sizeof one, &one) == 0);
    CHECK_INT(twi_usable_processors(), 1);
    sched_setaffinity(0, sizeof all, &all);
#endif
}

/* By the compiler's own detection. */
static const char *best_instruction_set(void) {
#if defined(__x86_64__) && !defined(_MSC_VER)
    if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl"))
        return "avx512";
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") ? "avx2" : "baseline";
#else
    return twi_simd_available(0)->name;
#endif
}

static void cpu_takes_the_best_instruction_set_unless_told(void) {
    set_variable("TENWEFT_CPU_ISA", "");
    CHECK_CONTAINS(cpu_report(1), best_instruction_set());
    for (int i = 0; twi_simd_available(i); i++) {
        set_variable("TENWEFT_CPU_ISA", twi_simd_available(i)->name);
        CHECK_CONTAINS(cpu_report(1), "opened");
        CHECK_CONTAINS(cpu_report(1), twi_simd_available(i)->name);
    }
    set_variable("TENWEFT_CPU_ISA", "mmx");
    CHECK_CONTAINS(cpu_report(1), "TENWEFT_CPU_ISA is 'mmx'");
}

CHECK_MAIN(CASE(gpu_adapters_are_listed_with_their_limits),
           CASE(gpu_adapters_are_chosen_by_index_or_part_of_a_name),
           CASE(gpu_opens_with_each_power_preference), CASE(an_unknown_device_is_never_a_default),
           CASE(the_default_is_a_hardware_gpu_or_else_the_cpu),
           CASE(hardware_is_found_behind_a_software_adapter),
           CASE(asking_for_a_gpu_never_gives_the_cpu), CASE(gpu_and_cpu_mix_only_through_to_device),
           CASE(the_environment_chooses_unless_the_options_do),
           CASE(cpu_threads_follow_the_options_then_the_environment),
           CASE(cpu_threads_default_to_the_usable_processors),
           CASE(cpu_takes_the_best_instruction_set_unless_told))
