#include "support.h"

#include "cpu/simd.h"
#include "gpu/gpu.h"
#include "runtime/runtime.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

tnw_options test_options(void) {
    tnw_options options = TNW_OPTIONS_INIT;
    const char *device = getenv("TENWEFT_DEVICE");
    options.device = device && device[0] ? device : "gpu";
    return options;
}

bool check_host_suits(void) {
    const char *isa = getenv("TENWEFT_CPU_ISA");
    for (int i = 0; twi_simd_available(i); i++)
        if (!isa || !*isa || !strcmp(isa, twi_simd_available(i)->name))
            return true;
    printf("this processor does not run %s\n", isa);
    return false;
}

/* Only what it says in numbers. */
static tnw_device_info tested_device(void) {
    tnw_options options = test_options();
    tnw_context *ctx = tnw_open(&options);
    tnw_device_info info =
        tnw_context_device(ctx) ? *tnw_context_device(ctx) : (tnw_device_info){0};
    tnw_close(ctx);
    return info;
}

bool check_case_applies(const char *name) {
    if (strncmp(name, "units_", 6) == 0)
        return getenv("TEST_MATRIX_UNITS") || tested_device().has_matrix_units;
    if (strncmp(name, "hardware_", 9) == 0)
        return tested_device().kind != TNW_DEVICE_SOFTWARE_GPU;
    const char *other_kind = strcmp(test_options().device, "cpu") == 0 ? "gpu_" : "cpu_";
    return strncmp(name, other_kind, strlen(other_kind)) != 0;
}

tnw_options test_default_limits(void) {
    tnw_options options = test_options();
    options.max_buffer_bytes = (uint64_t)256 << 20;
    options.max_binding_bytes = (uint64_t)128 << 20;
    options.max_workgroups = 65535;
    options.max_invocations = 256;
    options.max_workgroup_bytes = 16384;
    options.max_storage_buffers = 8;
    return options;
}

static tnw_context *open_or_exit(tnw_options options) {
    tnw_context *ctx = tnw_open(&options);
    if (tnw_context_status(ctx) == TNW_OK)
        return ctx;
    printf("FAIL the device under test did not open: %s\n", tnw_last_error(ctx));
    exit(EXIT_FAILURE);
}

static void close_context(void *ctx) { tnw_close(ctx); }

static tnw_scope case_scope;
static bool in_case_scope;

static void end_case_scope(void *unused) {
    (void)unused;
    tnw_scope_end(case_scope);
    in_case_scope = false;
}

void test_count_kernels(tnw_context *ctx) {
    tnw_reset_stats(ctx);
    for (int load = 0; load < TWI_LOADS && ctx->backend->info.kind != TNW_DEVICE_CPU; load++)
        twi_gpu_of(ctx->backend)->pace.slowdown[load] = 1;
}

tnw_context *test_context(void) {
    static tnw_context *shared;
    if (!shared) {
        shared = open_or_exit(test_options());
        check_defer_to_end(close_context, shared);
    }
    if (!in_case_scope) {
        case_scope = tnw_scope_begin(shared);
        in_case_scope = true;
        check_defer(end_case_scope, NULL);
    }
    return shared;
}

tnw_context *test_open(tnw_options options) {
    tnw_context *ctx = open_or_exit(options);
    check_defer(close_context, ctx);
    tnw_scope_begin(ctx);
    return ctx;
}

static uint64_t random_state;

static void restart_random(void *unused) {
    (void)unused;
    random_state = 0;
}

uint32_t random_bits(void) {
    if (random_state == 0)
        check_defer(restart_random, NULL);
    /* A linear congruential step, whose weak low bits are dropped. */
    random_state = random_state * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(random_state >> 32);
}

int64_t random_int(int64_t low, int64_t high) {
    return low + (int64_t)(random_bits() * (uint64_t)(high - low + 1) >> 32);
}

double random_real(double low, double high) {
    return (float)(low + (high - low) * ldexp(random_bits(), -32));
}

double *random_reals(int64_t count, double low, double high) {
    double *values = check_alloc((size_t)count, sizeof *values);
    for (int64_t i = 0; i < count; i++)
        values[i] = random_real(low, high);
    return values;
}

double *random_ints(int64_t count, int64_t low, int64_t high) {
    double *values = check_alloc((size_t)count, sizeof *values);
    for (int64_t i = 0; i < count; i++)
        values[i] = (double)random_int(low, high);
    return values;
}

int64_t shape_numel(const int64_t *shape, int rank) {
    int64_t count = 1;
    for (int i = 0; i < rank; i++)
        count *= shape[i];
    return count;
}

static double decode_half(uint16_t bits, int fraction_bits) {
    int top = (1 << (15 - fraction_bits)) - 1, bias = top / 2;
    int exponent = (bits >> fraction_bits) & top, fraction = bits & ((1 << fraction_bits) - 1);
    double size = ldexp(fraction + (1 << fraction_bits), exponent - bias - fraction_bits);
    if (exponent == 0)
        size = ldexp(fraction, 1 - bias - fraction_bits);
    if (exponent == top)
        size = fraction ? NAN : INFINITY;
    return bits >> 15 ? -size : size;
}

double f16_value(uint16_t bits) { return decode_half(bits, 10); }
double bf16_value(uint16_t bits) { return decode_half(bits, 7); }

/* Positive values rise with their bits, so the bits can be found one at a time. */
static uint16_t encode_half(double value, int fraction_bits) {
    if (isnan(value))
        return 0x7fff;
    uint16_t bits = 0;
    for (int bit = 0x4000; bit; bit >>= 1)
        if (decode_half((uint16_t)(bits | bit), fraction_bits) <= fabs(value))
            bits = (uint16_t)(bits | bit);
    return signbit(value) ? (uint16_t)(bits | 0x8000) : bits;
}

static void set_element(void *data, tnw_dtype dtype, int64_t i, double value) {
    switch (dtype) {
    case TNW_F32:
        ((float *)data)[i] = (float)value;
        break;
    case TNW_F16:
        ((uint16_t *)data)[i] = encode_half(value, 10);
        break;
    case TNW_BF16:
        ((uint16_t *)data)[i] = encode_half(value, 7);
        break;
    case TNW_I32:
        ((int32_t *)data)[i] = (int32_t)value;
        break;
    case TNW_U32:
        ((uint32_t *)data)[i] = (uint32_t)value;
        break;
    default:
        ((uint8_t *)data)[i] = (uint8_t)value;
        break;
    }
}

static double get_element(const void *data, tnw_dtype dtype, int64_t i) {
    switch (dtype) {
    case TNW_F32:
        return ((const float *)data)[i];
    case TNW_F16:
        return f16_value(((const uint16_t *)data)[i]);
    case TNW_BF16:
        return bf16_value(((const uint16_t *)data)[i]);
    case TNW_I32:
        return ((const int32_t *)data)[i];
    case TNW_U32:
        return ((const uint32_t *)data)[i];
    default:
        return ((const uint8_t *)data)[i];
    }
}

tnw_tensor *upload(tnw_context *ctx, tnw_dtype dtype, const int64_t *shape, int rank,
                   const double *values) {
    int64_t count = shape_numel(shape, rank);
    void *data = check_alloc((size_t)count, sizeof(uint32_t));
    for (int64_t i = 0; i < count; i++)
        set_element(data, dtype, i, values[i]);
    return tnw_from_host(ctx, dtype, shape, rank, data);
}

tnw_tensor *upload_vector(tnw_context *ctx, tnw_dtype dtype, const double *values, int64_t count) {
    return upload(ctx, dtype, &count, 1, values);
}

double *download(const char *file, int line, tnw_tensor *t) {
    void *data = check_alloc(tnw_nbytes(t), 1);
    if (tnw_read(t, data, tnw_nbytes(t)) != TNW_OK) {
        check_fail(file, line, "read failed: %s", tnw_last_error(tnw_tensor_context(t)));
        return NULL;
    }
    int64_t count = tnw_numel(t);
    tnw_dtype dtype = tnw_tensor_dtype(t);
    double *values = check_alloc((size_t)count, sizeof *values);
    for (int64_t i = 0; i < count; i++)
        values[i] = get_element(data, dtype, i);
    return values;
}

bool expect_close(const char *file, int line, tnw_tensor *t, const double *want, int64_t count,
                  double relative, double absolute) {
    const double *got = download(file, line, t);
    if (!got || !check_int(file, line, "the number of elements", tnw_numel(t), count))
        return false;
    long long wrong = 0, first = 0;
    for (int64_t i = 0; i < count; i++)
        if (!check_is_close(got[i], want[i], relative, absolute) && wrong++ == 0)
            first = i;
    return wrong == 0 || check_fail(file, line, "element %lld is %.10g, not %.10g (%lld of %lld)",
                                    first, got[first], want[first], wrong, (long long)count);
}

bool expect_shape(const char *file, int line, tnw_tensor *t, const int64_t *shape, int rank) {
    if (tnw_tensor_error(t))
        return check_fail(file, line, "%s", tnw_tensor_error(t));
    if (!check_int(file, line, "the rank", tnw_rank(t), rank))
        return false;
    for (int i = 0; i < rank; i++)
        if (!check_int(file, line, "a size", tnw_dim(t, i), shape[i]))
            return false;
    return true;
}

bool expect_error(const char *file, int line, tnw_tensor *t, tnw_status status, const char *part) {
    const char *message = tnw_tensor_error(t);
    if (tnw_tensor_status(t) != status)
        return check_fail(file, line, "the status is %d, not %d: %s", (int)tnw_tensor_status(t),
                          (int)status, message ? message : "no error");
    return check_contains(file, line, "the error", message, part);
}
