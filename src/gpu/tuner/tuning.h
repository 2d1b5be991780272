/* The tuner's state, and what its files share. */
#ifndef TWI_GPU_TUNER_TUNING_H
#define TWI_GPU_TUNER_TUNING_H

#include "gpu/tuner/tuner.h"
#include "wgsl/family.h"

#include <string.h>
#include <tenweft/tune.h>

enum { TWI_CLASS_SIZE = 320, TWI_LABEL_SIZE = 96 };

typedef struct twi_tuned {
    tnw_tuned report;
    char shape_class[TWI_CLASS_SIZE]; /* the key; its first word is the family */
    char family[TWI_LABEL_SIZE], name[TWI_LABEL_SIZE];
    twi_strategy start;  /* in force when it was timed */
    twi_variant variant; /* zero if the untuned one held its place */
    int value;           /* of a twi_choice */
    bool imported;       /* so not for the file */
    uint64_t adopted;    /* the `strategy_serial` under which it was last asked for */
} twi_tuned;

typedef struct twi_memo {
    uint64_t key;
    twi_variant variant;
} twi_memo;

typedef struct twi_tuner {
    TWI_VECTOR(twi_tuned *) results;
    twi_map by_class;
    twi_text identity; /* the file's first line */
    twi_text path;     /* empty if the user has no cache folder */
    twi_error unsaved; /* of the latest write */
    twi_strategy strategy;
    uint64_t strategy_serial;
    bool active;             /* kernels are tuned as they are met */
    bool keeps_whole;        /* plans are only for listing kernels, so none is split */
    const twi_tuned *latest; /* that was asked for */
    /* While a kernel on trial is being planned: its class, and the variant to give it. */
    const char *trial_class;
    twi_variant trial;
    /* Recent answers, as choosing a variant can take longer than running it. */
    twi_memo memos[128][4]; /* a key has a set, in which the newest comes first */
    uint64_t changes;       /* to the results, each of which outdates the memos */
} twi_tuner;

static inline const char *twi_strategy_word(twi_strategy strategy) {
    static const char *const words[] = {
        [TWI_STRATEGY_BEST] = "best",           [TWI_STRATEGY_NAIVE] = "naive",
        [TWI_STRATEGY_COALESCED] = "coalesced", [TWI_STRATEGY_TILED] = "tiled",
        [TWI_STRATEGY_WORKGROUP] = "workgroup", [TWI_STRATEGY_UNROLLED] = "unrolled"};
    return (size_t)strategy < TWI_COUNT(words) ? words[strategy] : NULL;
}

static inline tnw_status twi_strategy_from(const char *word, twi_strategy *out, twi_error *error) {
    for (int s = 0; word && twi_strategy_word((twi_strategy)s); s++)
        if (!strcmp(word, twi_strategy_word((twi_strategy)s))) {
            *out = (twi_strategy)s;
            return TNW_OK;
        }
    return twi_fail(error, TNW_ERROR_VALUE,
                    "unknown strategy '%s'; there are naive, coalesced, tiled, workgroup, unrolled "
                    "and best",
                    word ? word : "");
}

/* ---- tuner.c ---- */

/* The variant that the strategy and the results give. */
twi_variant twi_tuner_variant(twi_gpu *gpu, const twi_kernel *kernel);

/* Makes sure that the kernel has a result, if it can be tuned, and leaves that in `latest`. The
 * first borrows the kernel until `done`; the second blocks. */
void twi_tuner_tune_async(twi_gpu *gpu, const twi_kernel *kernel, twi_done done);
tnw_status twi_tuner_tune(twi_gpu *gpu, const twi_kernel *kernel, twi_error *error);

/* ---- custom/tune.c ---- */

/* Whether a custom kernel has workgroup sizes to choose from, and no result to leave in `latest`.
 */
bool twi_custom_is_untuned(twi_gpu *gpu, const twi_kernel *kernel);

/* Races them on copies of the buffers, which it borrows until `done`. */
void twi_custom_tune(twi_gpu *gpu, const twi_kernel *kernel, twi_storage *const *buffers,
                     twi_done done);

/* ---- class.c ---- */

/* Both write TWI_CLASS_SIZE bytes at most. */
void twi_kernel_class(const twi_kernel *kernel, const tnw_device_info *device, bool workgroup_only,
                      char *out);
void twi_choice_class(const char *key, const tnw_device_info *device, char *out);

/* ---- race.c ---- */

typedef struct twi_race {
    int count;     /* at most TWI_MAX_VARIANTS; candidate 0 is the start, whose result is right */
    int incumbent; /* wins unless another is clearly faster */
    tnw_status (*record)(void *user, int candidate, twi_error *error);
    /* Runs the candidate and checks it. Candidate 0 comes first. */
    void (*verify)(void *user, int candidate, twi_done done);
    void *user;
    int winner;
    double seconds, start_seconds;
} twi_race;

/* Borrows the race until `done`. The device may be given other work meanwhile. */
void twi_run_race(twi_gpu *gpu, twi_race *race, twi_done done);

/* ---- trial.c ---- */

/* Runs a race, of which the count and the incumbent are set, on scratch memory. Borrows all. */
void twi_race_variants(twi_gpu *gpu, const twi_kernel *kernel, const char *shape_class,
                       const twi_variant *variants, twi_race *race, twi_done done);

/* ---- data.c ---- */

typedef struct twi_noise {
    tnw_dtype dtype;
    int64_t bytes;
    int buffer;               /* its number, which seeds the values */
    const twi_kernel *kernel; /* whose family may shape them; or NULL */
} twi_noise;

/* Writes finite random values, the same ones each time. */
tnw_status twi_fill_random(twi_gpu *gpu, twi_storage *storage, twi_noise noise, twi_error *error);

/* Whether two results differ only as the order of a sum can make them, and by `slack`. */
bool twi_results_agree(tnw_dtype dtype, const void *got, const void *want, int64_t count,
                       float slack);

/* ---- results.c ---- */

static inline twi_tuned *twi_tuned_find(const twi_tuner *tuner, const char *shape_class) {
    return twi_map_get(&tuner->by_class, shape_class, strlen(shape_class));
}

/* Stores a copy, in place of any of its class. NULL when out of memory. */
twi_tuned *twi_tuned_put(twi_gpu *gpu, const twi_tuned *result);
void twi_tuned_forget(twi_gpu *gpu);

/* Names the device and its file, and takes from that file the results that are not here yet. */
tnw_status twi_tuned_locate(twi_gpu *gpu, twi_error *error);
void twi_tuned_load(twi_gpu *gpu);

/* Leaves a failure in `unsaved`. */
void twi_tuned_save(twi_gpu *gpu);
tnw_status twi_tuned_clear(twi_gpu *gpu, twi_error *error);

/* ---- text.c ---- */

void twi_tuned_identity(const tnw_device_info *device, twi_text *out);
void twi_tuned_format(const twi_tuner *tuner, bool with_imported, twi_text *out);

/* Takes nothing from damaged text. Only imported results replace those that are here. */
tnw_status twi_tuned_parse(twi_gpu *gpu, const char *text, size_t length, bool imported,
                           twi_error *error);

#endif
