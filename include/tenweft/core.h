/* Handles, status codes, dtypes and the shorthand for shapes. Names that start with twi_ or TWI_
 * are private. */
#ifndef TENWEFT_CORE_H
#define TENWEFT_CORE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TNW_VERSION "0.2.0"

#if defined(_WIN32) && defined(TNW_BUILDING_SHARED)
#define TWI_VISIBLE __declspec(dllexport)
#elif defined(__GNUC__)
#define TWI_VISIBLE __attribute__((visibility("default")))
#else
#define TWI_VISIBLE
#endif

#ifdef __cplusplus
#define TNW_API extern "C" TWI_VISIBLE
#else
#define TNW_API TWI_VISIBLE
#endif

typedef struct tnw_context tnw_context;
typedef struct tnw_tensor tnw_tensor;
typedef struct tnw_future tnw_future;

/* Later versions may add codes: treat any value but TNW_OK as a failure. */
typedef enum tnw_status {
    TNW_OK = 0,
    TNW_ERROR_VALUE = 1,       /* a bad shape, axis, size, name or pointer */
    TNW_ERROR_TYPE = 2,        /* a dtype that the call does not take */
    TNW_ERROR_INDEX = 3,       /* an index out of range */
    TNW_ERROR_MEMORY = 4,      /* out of host or device memory */
    TNW_ERROR_IO = 5,          /* a file could not be opened, read or written */
    TNW_ERROR_FORMAT = 6,      /* a malformed or cut file */
    TNW_ERROR_DEVICE = 7,      /* no such device, or the device failed */
    TNW_ERROR_UNSUPPORTED = 8, /* well formed, but past a limit or not offered */
    TNW_ERROR_INTERRUPTED = 9  /* see tnw_set_interrupt */
} tnw_status;

/* Later versions may add dtypes. */
typedef enum tnw_dtype {
    TNW_NO_DTYPE = 0, /* of an error tensor, or of an unknown name */

    /* Half types compute in f32, and each op rounds its result. */
    TNW_F32 = 1,
    TNW_F16 = 2,
    TNW_BF16 = 3,
    TNW_I32 = 4,
    TNW_U32 = 5,
    TNW_U8 = 6,
    TNW_BOOL = 7, /* one byte; any byte but 0 is true */

    /* Host data only. tnw_from_host converts it to the dtype named beside it. */
    TNW_F64 = 16, /* f32, rounded to nearest */
    TNW_I64 = 17, /* i32; a value that does not fit is an error */
    TNW_U64 = 18, /* u32; a value that does not fit is an error */
    TNW_I16 = 19, /* i32 */
    TNW_U16 = 20, /* i32 */
    TNW_I8 = 21,  /* i32 */

    /* GGUF block formats. Ops read them as f32, straight from the blocks. */
    TNW_Q4_0 = 32, /* these five have blocks of 32 elements */
    TNW_Q4_1 = 33,
    TNW_Q5_0 = 34,
    TNW_Q5_1 = 35,
    TNW_Q8_0 = 36,
    TNW_Q2_K = 37, /* and these, of 256 */
    TNW_Q3_K = 38,
    TNW_Q4_K = 39,
    TNW_Q5_K = 40,
    TNW_Q6_K = 41,
    TNW_IQ4_NL = 42, /* blocks of 32 */
    TNW_IQ4_XS = 43, /* of 256 */
    TNW_MXFP4 = 44   /* of 32 */
} tnw_dtype;

#define TNW_MAX_RANK 8

/* TNW_SHAPE(2, 3) and TNW_AXES(0, -1) stand for two arguments: a pointer and a count. */
#ifdef __cplusplus
extern "C++" { /* The header may be included inside extern "C". */
template <size_t N> struct twi_int_list {
    int64_t values[N];
    const int64_t *data() const { return values; }
};
template <typename... T> twi_int_list<sizeof...(T)> twi_make_int_list(T... values) {
    return {{static_cast<int64_t>(values)...}};
}
}
#define TNW_SHAPE(...)                                                                             \
    twi_make_int_list(__VA_ARGS__).data(),                                                         \
        static_cast<int>(sizeof(twi_make_int_list(__VA_ARGS__)) / sizeof(int64_t))
#else
#define TNW_SHAPE(...)                                                                             \
    (const int64_t[]){__VA_ARGS__}, (int)(sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t))
#endif
#define TNW_AXES(...) TNW_SHAPE(__VA_ARGS__)
#define TNW_RANK_0 NULL, 0
#define TNW_ALL_AXES NULL, -1

/* The version of the library that is running, as in TNW_VERSION. */
TNW_API const char *tnw_version(void);

/* "f32", "q4_0" and so on; "unknown" for a value that is no dtype. */
TNW_API const char *tnw_dtype_name(tnw_dtype dtype);
TNW_API tnw_dtype tnw_dtype_from_name(const char *name);

/* The host bytes of `count` elements; -1 on overflow, or if they do not fill whole blocks. */
TNW_API int64_t tnw_dtype_bytes(tnw_dtype dtype, int64_t count);

/* The dtype in which a binary op combines `a` and `b`. */
TNW_API tnw_dtype tnw_promote_types(tnw_dtype a, tnw_dtype b);

#endif
