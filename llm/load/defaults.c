#include "llm/load/defaults.h"

#include "base/json/reader.h"
#include "llm/generate/sampler.h"

#include <math.h>

enum { PENALTY, TEMPERATURE, TOP_K, TOP_P, MIN_P, KEY_COUNT };

static const struct {
    const char *json, *gguf;
} keys[KEY_COUNT] = {{"repetition_penalty", "general.sampling.penalty_repeat"},
                     {"temperature", "general.sampling.temp"},
                     {"top_k", "general.sampling.top_k"},
                     {"top_p", "general.sampling.top_p"},
                     {"min_p", "general.sampling.min_p"}};

typedef struct settings {
    double values[KEY_COUNT];
    bool draws;
} settings;

static const settings unstated = {{[PENALTY] = 1, [TEMPERATURE] = 1, [TOP_P] = 1}};

/* Some files write a top-k of -1 for none. */
static bool convert(const settings *s, const char *source, tnw_llm_sampling *sampling,
                    twi_error *failure) {
    const double *v = s->values;
    *sampling = (tnw_llm_sampling){v[PENALTY], s->draws ? v[TEMPERATURE] : 0,
                                   (int64_t)fmin(fmax(v[TOP_K], 0), INT32_MAX), v[TOP_P], v[MIN_P]};
    twi_error cause;
    return llm_sampling_check(sampling, &cause) ||
           twi_reject(failure, TNW_ERROR_FORMAT, "%s: %s", source, cause.message);
}

bool llm_sampling_of_gguf(const tnw_file *file, tnw_llm_sampling *sampling, twi_error *failure) {
    settings s = unstated;
    for (int i = 0; i < KEY_COUNT; i++) {
        const tnw_metadata *entry = tnw_file_find_metadata(file, keys[i].gguf);
        if (entry && !tnw_metadata_number(entry, 0, &s.values[i]))
            return twi_reject(failure, TNW_ERROR_FORMAT, "%s is not a number", keys[i].gguf);
        s.draws |= entry && i != PENALTY;
    }
    return convert(&s, "general.sampling", sampling, failure);
}

static tnw_status read_member(twi_json *json, void *user) {
    settings *s = user;
    if (twi_json_accept_null(json))
        return TNW_OK;
    if (twi_json_string_is(json, "do_sample"))
        return twi_json_bool(json, &s->draws);
    for (int i = 0; i < KEY_COUNT; i++)
        if (twi_json_string_is(json, keys[i].json))
            return twi_json_number(json, &s->values[i]);
    return twi_json_skip(json);
}

bool llm_sampling_of_folder(const char *text, size_t length, tnw_llm_sampling *sampling,
                            twi_error *failure) {
    static const char name[] = "generation_config.json";
    settings s = unstated;
    if (text) {
        twi_json json = {twi_scan_text(text, length, name, failure)};
        if (twi_json_finish(&json, twi_json_object(&json, read_member, &s)) != TNW_OK)
            return false;
    }
    return convert(&s, name, sampling, failure);
}
