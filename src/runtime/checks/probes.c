/* The work of the checks. All of it is exact, so the host knows what plain kernels would give. */
#include "runtime/checks/checks.h"

#include "base/map.h"

#include <float.h>
#include <math.h>

static float rounded(float x) { return twi_f16_to_float(twi_float_to_f16(x)); }

enum { HALVES = 512, FLOATS = 4 * HALVES };

/* Each sign and exponent, with mantissas from both ends. */
static uint16_t edge_half(int i) {
    static const uint16_t mantissas[] = {0, 1, 2, 0x155, 0x200, 0x2aa, 0x3fe, 0x3ff};
    return (uint16_t)(i / 8 << 10 | mantissas[i % 8]);
}

/* For each of those: itself, the tie between it and the next, and that tie's two neighbours. */
static float edge_float(int i) {
    uint16_t half = edge_half(i / 4), size = half & 0x7fff;
    float sign = half >> 15 ? -1 : 1, x = twi_f16_to_float(size);
    if (size >= 0x7c00)
        return sign * (const float[]){INFINITY, NAN, 1e5f, FLT_MAX}[i % 4];
    float tie = x + ldexpf(1, (int)twi_max(size >> 10, 1) - 26);
    return sign * (const float[]){x, tie, nextafterf(tie, 0), nextafterf(tie, INFINITY)}[i % 4];
}

static tnw_tensor *edge_floats(tnw_context *ctx, twi_probe *p) {
    for (int i = 0; i < FLOATS; i++)
        p->data.f32[i] = edge_float(i);
    return tnw_from_host(ctx, TNW_F32, TNW_SHAPE(FLOATS), p->data.f32);
}

static void narrow(tnw_context *ctx, twi_probe *p) {
    p->result = tnw_cast(edge_floats(ctx, p), TNW_F16);
    for (int i = 0; i < FLOATS; i++)
        p->want[i] = rounded(edge_float(i));
}

/* The transpose has the halves read one by one. */
static void widen(tnw_context *ctx, twi_probe *p) {
    for (int i = 0; i < HALVES; i++) {
        p->data.f16[i] = edge_half(i);
        p->want[i % (HALVES / 2) * 2 + i / (HALVES / 2)] = twi_f16_to_float(edge_half(i));
    }
    tnw_tensor *x = tnw_from_host(ctx, TNW_F16, TNW_SHAPE(2, HALVES / 2), p->data.f16);
    p->result = tnw_cast(tnw_transpose(x, 0, 1), TNW_F32);
}

/* One kernel, in which a compiler may drop a round trip through f16, or fuse across it. */
static void round_in_a_chain(tnw_context *ctx, twi_probe *p) {
    tnw_tensor *x = tnw_cast(edge_floats(ctx, p), TNW_F16);
    p->result = tnw_cast(tnw_sub(tnw_mul(x, x), x), TNW_F32);
    for (int i = 0; i < FLOATS; i++) {
        float half = rounded(edge_float(i));
        p->want[i] = rounded(rounded(half * half) - half);
    }
}

int twi_probe_conversions(tnw_context *ctx, twi_probe probes[TWI_MOST_PROBES]) {
    narrow(ctx, &probes[0]);
    widen(ctx, &probes[1]);
    round_in_a_chain(ctx, &probes[2]);
    return 3;
}

/* ---- Matrix units ---- */

/* No fragment divides these. With operands of up to 6, f16 holds every sum. */
enum { ROWS = 37, DEPTH = 44, COLUMNS = 45 };

static float element(int side, int line, int k) {
    return (float)((int)(twi_mix(twi_mix(1, 2 * line + side), k) >> 32 & 0xffff) % 13 - 6);
}

static tnw_tensor *operand(tnw_context *ctx, twi_probe *p, int side, bool along_k) {
    int lines = side ? COLUMNS : ROWS;
    for (int line = 0; line < lines; line++)
        for (int k = 0; k < DEPTH; k++)
            p->data.f16[along_k ? line * DEPTH + k : k * lines + line] =
                twi_float_to_f16(element(side, line, k));
    const int64_t shape[] = {along_k ? lines : DEPTH, along_k ? DEPTH : lines};
    tnw_tensor *t = tnw_from_host(ctx, TNW_F16, shape, 2, p->data.f16);
    return along_k == side ? tnw_transpose(t, 0, 1) : t;
}

static void multiply(tnw_context *ctx, twi_probe *p, bool transposed) {
    tnw_tensor *a = operand(ctx, p, 0, !transposed), *b = operand(ctx, p, 1, transposed);
    p->result = tnw_matmul(a, b);
    p->loses_zeros_sign = true;
    for (int i = 0; i < ROWS * COLUMNS; i++)
        for (int k = 0; k < DEPTH; k++)
            p->want[i] += element(0, i / COLUMNS, k) * element(1, i % COLUMNS, k);
}

int twi_probe_units(tnw_context *ctx, twi_probe probes[TWI_MOST_PROBES]) {
    multiply(ctx, &probes[0], false);
    multiply(ctx, &probes[1], true);
    return 2;
}

/* A NaN has to stay one. Its sign and payload are the device's affair, in any kernel. */
bool twi_probe_holds(const twi_probe *p) {
    for (int64_t i = 0; i < p->result->numel; i++) {
        float want = p->want[i];
        float got = p->result->dtype == TNW_F16 ? twi_f16_to_float(p->data.f16[i]) : p->data.f32[i];
        bool has_sign = p->loses_zeros_sign || !signbit(got) == !signbit(want);
        if (isnan(want) ? !isnan(got) : got != want || !has_sign)
            return false;
    }
    return true;
}
