/* Which instruction sets this processor runs. */
#include "cpu/simd.h"

#define TABLES(isa)                                                                                \
    &twi_simd_ops_##isa, &twi_simd_data_##isa, &twi_simd_matmul_##isa, &twi_simd_resample_##isa,   \
        &twi_simd_grid_sample_##isa

#define INSTRUCTION_SET(isa)                                                                       \
    extern const twi_simd_ops twi_simd_ops_##isa;                                                  \
    extern const twi_simd_data twi_simd_data_##isa;                                                \
    extern const twi_simd_matmul twi_simd_matmul_##isa;                                            \
    extern const twi_simd_resample twi_simd_resample_##isa;                                        \
    extern const twi_simd_grid_sample twi_simd_grid_sample_##isa;                                  \
    static const twi_simd isa = {#isa, TABLES(isa)}

INSTRUCTION_SET(baseline);

#ifdef __x86_64__
#include <cpuid.h>

INSTRUCTION_SET(avx2);
INSTRUCTION_SET(avx512);

static const twi_simd avx512_with_vnni = {"avx512", TABLES(avx512), .vnni = true};

/* Each set includes those before it. */
static const twi_simd *const sets[] = {&baseline, &avx2, &avx512};

/* The registers that the operating system saves, as bits of XCR0. */
enum { SAVES_YMM = 0x06, SAVES_ZMM = 0xe6 };

static unsigned saved_registers(void) {
    unsigned low, high;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
}

static bool has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

static int usable_sets(void) {
    unsigned a, b, c, d;
    if (!__get_cpuid(1, &a, &b, &c, &d) || !has_all(c, bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C))
        return 1;
    unsigned saved = saved_registers();
    if (!__get_cpuid_count(7, 0, &a, &b, &c, &d) || !(b & bit_AVX2) || !has_all(saved, SAVES_YMM))
        return 1;
    unsigned wide = bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL;
    return has_all(b, wide) && has_all(saved, SAVES_ZMM) ? 3 : 2;
}

static const twi_simd *best_form_of(const twi_simd *set) {
    unsigned a, b, c, d;
    bool vnni = set == &avx512 && __get_cpuid_count(7, 0, &a, &b, &c, &d) && c & bit_AVX512VNNI;
    return vnni ? &avx512_with_vnni : set;
}
#else
static const twi_simd *const sets[] = {&baseline};

static int usable_sets(void) { return 1; }
static const twi_simd *best_form_of(const twi_simd *set) { return set; }
#endif

const twi_simd *twi_simd_available(int index) {
    int count = usable_sets();
    return index >= 0 && index < count ? best_form_of(sets[count - 1 - index]) : NULL;
}
