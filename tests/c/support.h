/* What tests of the public API share: contexts, seeded data and expectations on tensors.
 * All memory, tensors and contexts from here are freed when the case ends. */
#ifndef TESTS_SUPPORT_H
#define TESTS_SUPPORT_H

#include "check.h"

#include <tenweft/tenweft.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Contexts. If the device does not open, the program fails. ---- */

/* Options for the device under test: TENWEFT_DEVICE, else "gpu". Cases whose names start with
 * gpu_ or cpu_ run only on that kind of device. Those with units_ run where there are matrix units,
 * and with TEST_MATRIX_UNITS set they fail elsewhere. Those with hardware_ run on no software GPU.
 */
tnw_options test_options(void);

/* The same, capped at WebGPU's default limits. */
tnw_options test_default_limits(void);

/* The program's shared context, inside a scope that ends with the case. */
tnw_context *test_context(void);

/* A context for this case alone, likewise inside a scope. */
tnw_context *test_open(tnw_options options);

/* Resets the counters, and takes a GPU for a fast one, so that each kernel is one dispatch. */
void test_count_kernels(tnw_context *ctx);

/* ---- Data. The generator restarts with each case, so a case repeats when run alone. ---- */

uint32_t random_bits(void);
int64_t random_int(int64_t low, int64_t high); /* both ends included */
double random_real(double low, double high);

/* Doubles that f32 holds exactly. */
double *random_reals(int64_t count, double low, double high);
double *random_ints(int64_t count, int64_t low, int64_t high);

int64_t shape_numel(const int64_t *shape, int rank);

/* VALUES(1, 2, 3) stands for a pointer and a count. */
#define VALUES(...) (const double[]){__VA_ARGS__}, (int64_t)COUNT(((double[]){__VA_ARGS__}))

/* A tensor of any plain dtype, from values that it can hold. */
tnw_tensor *upload(tnw_context *ctx, tnw_dtype dtype, const int64_t *shape, int rank,
                   const double *values);
tnw_tensor *upload_vector(tnw_context *ctx, tnw_dtype dtype, const double *values, int64_t count);

/* The elements of a tensor of any plain dtype; NULL, and a failure, if it cannot be read. */
#define DOWNLOAD(t) download(CHECK_HERE, t)
double *download(const char *file, int line, tnw_tensor *t);

/* Decodes half types from their definitions, without the library. */
double f16_value(uint16_t bits);
double bf16_value(uint16_t bits);

/* ---- Expectations. Each says whether it held. ---- */

#define EXPECT_VALUES(t, ...) expect_close(CHECK_HERE, t, VALUES(__VA_ARGS__), 0, 0)

/* The arguments after `t`: values, count, relative tolerance, absolute tolerance. */
#define EXPECT_CLOSE(t, ...) expect_close(CHECK_HERE, t, __VA_ARGS__)

/* The arguments after `t`: shape, rank. */
#define EXPECT_SHAPE(t, ...) expect_shape(CHECK_HERE, t, __VA_ARGS__)

/* `t` is an error tensor with this status, and `part` in its message. */
#define EXPECT_ERROR(t, status, part) expect_error(CHECK_HERE, t, status, part)

bool expect_close(const char *file, int line, tnw_tensor *t, const double *want, int64_t count,
                  double relative, double absolute);
bool expect_shape(const char *file, int line, tnw_tensor *t, const int64_t *shape, int rank);
bool expect_error(const char *file, int line, tnw_tensor *t, tnw_status status, const char *part);

#ifdef __cplusplus
}
#endif

#endif
