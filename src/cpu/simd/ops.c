/* A loop for each op and type. The op `name` on f32, i32, u32 or bool is the vector function
 * name_f, name_i, name_u or name_b, so a row of the op table that lacks one does not compile. */
#include "cpu/simd.h"
#include "cpu/simd/math/activation.h"
#include "cpu/simd/math/divide.h"
#include "cpu/simd/math/integer.h"
#include "cpu/simd/math/operators.h"
#include "cpu/simd/math/pow.h"
#include "cpu/simd/math/trig.h"

enum { PAD_BYTES = TWI_LANE_PAD * sizeof(uint32_t) };

// clang-format off
#define ON_F32(X, name, arity, keep) X(name##_f, TWI_LANE_F32, load_f, arity, keep)
#define ON_I32(X, name, arity, keep) X(name##_i, TWI_LANE_I32, load_i, arity, keep)
#define ON_U32(X, name, arity, keep) X(name##_u, TWI_LANE_U32, load_u, arity, keep)
#define ON_BOOL(X, name, arity, keep) X(name##_b, TWI_LANE_BOOL, load_i, arity, keep)
#define ON_INTEGERS(...) ON_I32(__VA_ARGS__) ON_U32(__VA_ARGS__)
#define ON_ALL(...) ON_F32(__VA_ARGS__) ON_INTEGERS(__VA_ARGS__) ON_BOOL(__VA_ARGS__)

/* The types that each rule takes, and the bits of a result to keep: one, of a mask. */
#define RULE_ANY(...) ON_ALL(__VA_ARGS__, ~0u)
#define RULE_NUMBER(...) ON_F32(__VA_ARGS__, ~0u) ON_INTEGERS(__VA_ARGS__, ~0u)
#define RULE_BITS(...) ON_INTEGERS(__VA_ARGS__, ~0u) ON_BOOL(__VA_ARGS__, ~0u)
#define RULE_INTEGER(...) ON_INTEGERS(__VA_ARGS__, ~0u)
#define RULE_FLOAT(...) ON_F32(__VA_ARGS__, ~0u)
#define RULE_COMPARE(...) ON_ALL(__VA_ARGS__, 1u)
#define RULE_TEST(...) ON_F32(__VA_ARGS__, 1u)
#define RULE_LOGIC(...) ON_BOOL(__VA_ARGS__, ~0u)
#define RULE_SELECT(...) ON_ALL(__VA_ARGS__, ~0u)

#define AT(operand) ((const char *)(operand) + at)
#define OPERANDS_1(load) load(AT(a))
#define OPERANDS_2(load) load(AT(a)), load(AT(b))
#define OPERANDS_3(load) load_i(AT(a)), load(AT(b)), load(AT(c))

/* The compiler unrolls the inner loop if its body is short. */
#define EACH_VECTOR(at, count) \
    for (size_t first = 0, end = padded_bytes(count); first < end; first += PAD_BYTES) \
        for (size_t v = 0, at = first; v < TWI_LANE_PAD / LANES; v++, at += sizeof(vu))

#define LOOP(function, type, load, arity, keep) \
    static void function##_loop(void *out, const void *a, const void *b, const void *c, \
                                size_t count) { \
        (void)b, (void)c; \
        EACH_VECTOR(at, count) \
            store_u((char *)out + at, (vu)function(OPERANDS_##arity(load)) & keep); \
    }
#define ENTRY(function, type, load, arity, keep) [type] = function##_loop,

#define SCALAR_LOOP(name, side, first, second) \
    static void name##_scalar_##side(void *out, const void *a, const void *b, size_t count) { \
        float value; \
        memcpy(&value, b, sizeof value); \
        const vf scalar = splat_f(value); \
        EACH_VECTOR(at, count) \
            store_f((char *)out + at, name##_f(first, second)); \
    }
#define SCALAR_LOOPS(id, name) \
    SCALAR_LOOP(name, 0, scalar, load_f(AT(a))) SCALAR_LOOP(name, 1, load_f(AT(a)), scalar)
#define SCALAR_ENTRY(id, name) [TWI_OP_##id] = {name##_scalar_0, name##_scalar_1},
#define EACH_SCALAR_OP(X) \
    X(ADD, add) X(SUB, sub) X(MUL, mul) X(DIV, div) X(MINIMUM, minimum) X(MAXIMUM, maximum)
// clang-format on

static inline size_t padded_bytes(size_t count) {
    return (count + TWI_LANE_PAD - 1) / TWI_LANE_PAD * PAD_BYTES;
}

#define OP(id, name, arity, rule, ...) RULE_##rule(LOOP, name, arity)
#include "graph/op_table.h"
#undef OP

EACH_SCALAR_OP(SCALAR_LOOPS)

const twi_simd_ops TWI_SIMD(ops) = {{
#define OP(id, name, arity, rule, ...) [TWI_OP_##id] = {RULE_##rule(ENTRY, name, arity)},
#include "graph/op_table.h" // NOLINT(readability-duplicate-include)
#undef OP
                                    },
                                    {EACH_SCALAR_OP(SCALAR_ENTRY)}};
