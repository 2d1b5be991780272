/* A full disk or a kill, at each call that saving makes, leaves the old file or the new one. */
#include "inject.h"
#include "support.h"

#include "gpu/tuner/tuning.h"
#include "runtime/runtime.h"

#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define FOLDER "saving"

/* ---- The disk ---- */

static long calls_left = -1; /* before the one that goes wrong */
static bool kills, unsynced;

static bool goes_wrong(void) {
    if (calls_left-- != 0)
        return false;
    if (kills)
        raise(SIGKILL);
    errno = ENOSPC;
    return true;
}

/* Each write is cut short, so that a fault also comes in the middle of each part of a file. */
WRAP(ssize_t, write, int fd, const void *data, size_t bytes) {
    unsynced = true;
    return goes_wrong() ? -1 : __real_write(fd, data, bytes > 64 ? bytes / 2 : bytes);
}

WRAP(int, fsync, int fd) {
    (void)fd; /* No test can see its effect, and it is slow. */
    unsynced = false;
    return goes_wrong() ? -1 : 0;
}

WRAP(int, close, int fd) { return __real_close(fd) != 0 || goes_wrong() ? -1 : 0; }

WRAP(int, rename, const char *from, const char *to) {
    CHECK(!unsynced); /* or a power cut could leave the name on part of the data */
    return goes_wrong() ? -1 : __real_rename(from, to);
}

/* ---- Files ---- */

typedef struct contents {
    size_t size;
    char bytes[2048];
} contents;

static contents read_file(const char *path) {
    contents c = {0};
    FILE *file = fopen(path, "rb");
    if (file) {
        c.size = fread(c.bytes, 1, sizeof c.bytes, file);
        fclose(file);
    }
    return c;
}

static bool holds(const char *path, const contents *want) {
    contents got = read_file(path);
    return got.size == want->size && memcmp(got.bytes, want->bytes, got.size) == 0;
}

/* Gives how many files there were. */
static int empty_folder(void) {
    int count = 0;
    mkdir(FOLDER, 0777);
    DIR *folder = opendir(FOLDER);
    for (const struct dirent *entry; folder && (entry = readdir(folder)) != NULL;) {
        char path[512];
        snprintf(path, sizeof path, FOLDER "/%s", entry->d_name);
        count += unlink(path) == 0;
    }
    if (folder)
        closedir(folder);
    return count;
}

static void start_from(const char *path, const contents *old) {
    empty_folder();
    FILE *file = fopen(path, "wb");
    REQUIRE(file);
    CHECK_INT(fwrite(old->bytes, 1, old->size, file), old->size);
    fclose(file);
}

/* ---- The sweeps ---- */

typedef tnw_status saver(tnw_context *ctx, const char *path, int version);

typedef struct saving {
    saver *save;
    tnw_context *ctx;
    const char *path;
    contents old, fresh;
} saving;

/* Each gives false if saving made too few calls to meet the fault. */

static bool fill_the_disk(const saving *s, long calls) {
    calls_left = calls;
    tnw_status status = s->save(s->ctx, s->path, 2);
    bool struck = calls_left < 0;
    calls_left = -1;
    CHECK(holds(s->path, status == TNW_OK ? &s->fresh : &s->old));
    if (status != TNW_OK && CHECK_INT(status, TNW_ERROR_IO))
        CHECK_CONTAINS(tnw_last_error(s->ctx), strerror(ENOSPC));
    CHECK_INT(empty_folder(), 1);
    return struck;
}

static bool kill_a_child(const saving *s, long calls) {
    pid_t child = fork();
    if (child == 0) {
        kills = true;
        calls_left = calls;
        _exit(s->save(s->ctx, s->path, 2) != TNW_OK);
    }
    int status = 0;
    if (!CHECK(child > 0 && waitpid(child, &status, 0) == child))
        return false;
    bool killed = WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
    CHECK(killed || status == 0);
    CHECK(holds(s->path, &s->fresh) || (killed && holds(s->path, &s->old)));
    /* What the child left behind is in no one's way. */
    CHECK(s->save(s->ctx, s->path, 2) == TNW_OK && holds(s->path, &s->fresh));
    return killed;
}

static void sweep(saver *save, tnw_context *ctx, const char *path) {
    saving s = {save, ctx, path};
    REQUIRE(save(ctx, path, 1) == TNW_OK);
    s.old = read_file(path);
    REQUIRE(save(ctx, path, 2) == TNW_OK && !holds(path, &s.old));
    s.fresh = read_file(path);
    for (int killing = 0; killing < 2; killing++) {
        long calls = 0;
        for (bool struck = true; struck; calls++) {
            check_note("%s at call %ld", killing ? "a kill" : "a full disk", calls);
            start_from(path, &s.old);
            struck = (killing ? kill_a_child : fill_the_disk)(&s, calls);
        }
        CHECK(calls > 5);
    }
    empty_folder();
}

static void sweep_tensor_file(saver *save) {
    tnw_options options = test_options();
    options.threads = 1; /* a forked child has no others */
    empty_folder();
    sweep(save, test_open(options), FOLDER "/file");
}

static tnw_tensor *tensor_of(tnw_context *ctx, int version) {
    return tnw_full(ctx, TNW_F32, TNW_SHAPE(50), version);
}

static tnw_status save_npy(tnw_context *ctx, const char *path, int version) {
    return tnw_save_npy(tensor_of(ctx, version), path);
}

static tnw_status save_safetensors(tnw_context *ctx, const char *path, int version) {
    tnw_tensor *tensors[] = {tensor_of(ctx, version), tensor_of(ctx, -version)};
    return tnw_save_safetensors(ctx, path, (const char *[]){"a", "b"}, tensors, 2, NULL);
}

static tnw_status save_checkpoint(tnw_context *ctx, const char *path, int version) {
    tnw_variable *weights = tnw_variable_new(tensor_of(ctx, version));
    tnw_optimizer *optimizer = tnw_adamw_new(ctx, &weights, 1, 0.1, NULL);
    tnw_status status =
        tnw_checkpoint_save(ctx, path, (const char *[]){"w"}, &weights, 1, optimizer);
    tnw_optimizer_release(optimizer);
    tnw_variable_release(weights);
    return status;
}

/* Whether some file in the folder holds it. */
static bool survives(const contents *want) {
    bool found = false;
    DIR *folder = opendir(FOLDER);
    for (const struct dirent *entry; folder && (entry = readdir(folder)) != NULL;) {
        char path[512];
        snprintf(path, sizeof path, FOLDER "/%s", entry->d_name);
        found |= holds(path, want);
    }
    if (folder)
        closedir(folder);
    return found;
}

/* A file with two names is written in place, from a whole temporary file that a failure keeps. */
static void cpu_a_linked_file_or_its_successor_stays_whole(void) {
    tnw_context *ctx = test_context();
    const char *path = FOLDER "/file";
    empty_folder();
    REQUIRE(save_npy(ctx, path, 1) == TNW_OK);
    contents old = read_file(path);
    REQUIRE(save_safetensors(ctx, path, 2) == TNW_OK);
    contents fresh = read_file(path);
    int kept = 0;
    for (long calls = 0, struck = 1; struck; calls++) {
        check_note("a full disk at call %ld", calls);
        start_from(path, &old);
        REQUIRE(link(path, FOLDER "/twin") == 0);
        calls_left = calls;
        tnw_status status = save_safetensors(ctx, path, 2);
        struck = calls_left < 0;
        calls_left = -1;
        bool is_kept = status != TNW_OK && strstr(tnw_last_error(ctx), "whole in .tenweft-");
        CHECK(is_kept ? survives(&fresh) : holds(FOLDER "/twin", status == TNW_OK ? &fresh : &old));
        CHECK_INT(empty_folder(), 2 + is_kept);
        kept += is_kept;
    }
    CHECK(kept > 0);
}

static void cpu_npy_stays_whole(void) { sweep_tensor_file(save_npy); }
static void cpu_safetensors_stay_whole(void) { sweep_tensor_file(save_safetensors); }
static void cpu_checkpoints_stay_whole(void) { sweep_tensor_file(save_checkpoint); }

#if TEST_WEBGPU
/* As the tuner does when a race ends. This leaves the device alone, as a forked child must. */
static tnw_status save_tuning(tnw_context *ctx, const char *path, int version) {
    (void)path;
    twi_gpu *gpu = twi_gpu_of(ctx->backend);
    twi_tuned result = {.report = {.seconds = 1, .start_seconds = 1}, .name = "64", .value = 64};
    snprintf(result.shape_class, sizeof result.shape_class, "custom %d", version);
    CHECK(twi_tuned_put(gpu, &result));
    twi_tuned_save(gpu);
    return gpu->tuner->unsaved.code ? twi_report(ctx, &gpu->tuner->unsaved) : TNW_OK;
}

static void gpu_tuning_file_stays_whole(void) {
    empty_folder();
    setenv("TENWEFT_CACHE_DIR", FOLDER, 1);
    setenv("TENWEFT_PIPELINE_CACHE", "0", 1);
    tnw_context *ctx = test_open(test_options());
    sweep(save_tuning, ctx, twi_gpu_of(ctx->backend)->tuner->path.chars);
}
#define GPU_CASES CASE(gpu_tuning_file_stays_whole)
#else
#define GPU_CASES
#endif

CHECK_MAIN(CASE(cpu_npy_stays_whole), CASE(cpu_safetensors_stay_whole),
           CASE(cpu_checkpoints_stay_whole), CASE(cpu_a_linked_file_or_its_successor_stays_whole),
           GPU_CASES)
