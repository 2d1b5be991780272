/* What a caller uses that has no file system and cannot block. */
#include "io/save.h"
#include "support.h"

#include <string.h>

static void an_upload_takes_pieces_of_any_size(void) {
    enum { ELEMENTS = (1 << 20) + 5, PIECE = 1000003 };
    double *values = random_reals(ELEMENTS, -1, 1);
    size_t bytes = ELEMENTS * sizeof *values;
    tnw_upload *u = tnw_upload_begin(test_context(), TNW_F64, TNW_SHAPE(ELEMENTS));
    for (size_t at = 0; at < bytes; at += PIECE)
        CHECK_INT(tnw_upload_write(u, (char *)values + at, bytes - at < PIECE ? bytes - at : PIECE),
                  TNW_OK);
    EXPECT_CLOSE(tnw_upload_end(u), values, ELEMENTS, 0, 0);
}

static void an_upload_refuses_the_wrong_length(void) {
    const float data[3] = {0};
    tnw_upload *u = tnw_upload_begin(test_context(), TNW_F32, TNW_SHAPE(2));
    CHECK_INT(tnw_upload_write(u, data, 5), TNW_OK);
    EXPECT_ERROR(tnw_upload_end(u), TNW_ERROR_VALUE, "3 bytes are missing");
    u = tnw_upload_begin(test_context(), TNW_F32, TNW_SHAPE(2));
    CHECK_INT(tnw_upload_write(u, data, 12), TNW_ERROR_VALUE);
    CHECK_INT(tnw_upload_write(u, data, 8), TNW_ERROR_VALUE);
    EXPECT_ERROR(tnw_upload_end(u), TNW_ERROR_VALUE, "8 bytes are left");
}

static void check_file(const void *header, size_t bytes, tnw_tensor *t) {
    REQUIRE(header);
    char *whole = check_alloc(bytes + 8, 1);
    memcpy(whole, header, bytes);
    CHECK_INT(tnw_read(t, whole + bytes, 8), TNW_OK);
    tnw_file *file = tnw_file_open_memory(whole, bytes + 8, bytes + 8);
    EXPECT_VALUES(tnw_file_load(tnw_tensor_context(t), file, NULL), 3, 4);
    tnw_file_close(file);
}

static void a_header_and_the_data_make_a_file(void) {
    tnw_context *ctx = test_context();
    tnw_tensor *t = upload_vector(ctx, TNW_F32, VALUES(3, 4));
    size_t bytes = 0;
    const void *header = twi_npy_header(t, &bytes);
    check_file(header, bytes, t);
    header = twi_safetensors_header(ctx, (const char *[]){"t"}, &t, 1, NULL, &bytes);
    check_file(header, bytes, t);
}

static void gpu_tuning_outlasts_an_evaluation_of_its_tensor(void) {
    tnw_context *ctx = test_open(test_options());
    CHECK_INT(tnw_tuned_clear(ctx), TNW_OK);
    tnw_tensor *t = tnw_neg(upload_vector(ctx, TNW_F32, VALUES(1, 2)));
    tnw_future *future = tnw_tune_async(&t, 1, NULL, NULL);
    CHECK_INT(tnw_tuned_count(ctx), 0);
    EXPECT_VALUES(t, -1, -2);
    CHECK_INT(tnw_future_wait(future), TNW_OK);
    tnw_future_release(future);
    CHECK_INT(tnw_tuned_count(ctx), 1);
}

static void gpu_a_profile_is_ready_when_its_stop_completes(void) {
    tnw_context *ctx = test_open(test_options());
    CHECK_INT(tnw_profile_start(ctx), TNW_OK);
    EXPECT_VALUES(tnw_neg(upload_vector(ctx, TNW_F32, VALUES(1, 2))), -1, -2);
    tnw_future *future = tnw_profile_stop_async(ctx);
    CHECK(!tnw_profile_totals(ctx));
    CHECK_INT(tnw_profile_start(ctx), TNW_ERROR_VALUE);
    CHECK_INT(tnw_future_wait(future), TNW_OK);
    tnw_future_release(future);
    const tnw_profile_summary *totals = tnw_profile_totals(ctx);
    REQUIRE(totals);
    CHECK_INT(totals->calls, 1);
    CHECK(totals->peak_gflop_per_second > 0);
}

CHECK_MAIN(CASE(an_upload_takes_pieces_of_any_size), CASE(an_upload_refuses_the_wrong_length),
           CASE(a_header_and_the_data_make_a_file),
           CASE(gpu_tuning_outlasts_an_evaluation_of_its_tensor),
           CASE(gpu_a_profile_is_ready_when_its_stop_completes))
