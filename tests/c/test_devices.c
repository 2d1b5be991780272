/* Listing and choosing WebGPU adapters. */
#include "support.h"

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

static void adapters_are_listed_with_their_limits(void) {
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

static void an_adapter_is_chosen_by_index_or_part_of_its_name(void) {
    const tnw_device_info *first = tnw_device_list_at(adapters(), 0);
    REQUIRE(first);
    CHECK_TEXT(name_of("0"), first->name);
    char part[16];
    snprintf(part, sizeof part, "%s", first->name + 1);
    for (char *c = part; *c; c++)
        *c = (char)toupper((unsigned char)*c);
    CHECK_TEXT(name_of(part), first->name);
}

static void each_power_preference_finds_an_adapter(void) {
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

static void cpu_is_a_clear_error(void) {
    tnw_context *ctx = try_open("cpu", TNW_POWER_DEFAULT);
    CHECK(tnw_context_status(ctx) != TNW_OK);
    CHECK_CONTAINS(tnw_last_error(ctx), "back end");
}

static void options_need_their_size(void) {
    tnw_options options = {0};
    tnw_context *ctx = tnw_open(&options);
    CHECK_INT(tnw_context_status(ctx), TNW_ERROR_VALUE);
    CHECK_CONTAINS(tnw_last_error(ctx), "TNW_OPTIONS_INIT");
    tnw_close(ctx);
}

static void set_device_variable(const char *value) {
#ifdef _WIN32
    _putenv_s("TENWEFT_DEVICE", value);
#else
    setenv("TENWEFT_DEVICE", value, 1);
#endif
}

static void the_environment_chooses_unless_the_options_do(void) {
    char before[256];
    snprintf(before, sizeof before, "%s", test_options().device);
    set_device_variable("no such device");
    tnw_context *ctx = tnw_open(NULL);
    CHECK_CONTAINS(tnw_last_error(ctx), "no such device");
    tnw_close(ctx);
    CHECK(name_of("gpu"));
    set_device_variable(before);
}

CHECK_MAIN(CASE(adapters_are_listed_with_their_limits),
           CASE(an_adapter_is_chosen_by_index_or_part_of_its_name),
           CASE(each_power_preference_finds_an_adapter), CASE(an_unknown_device_is_never_a_default),
           CASE(cpu_is_a_clear_error), CASE(options_need_their_size),
           CASE(the_environment_chooses_unless_the_options_do))
