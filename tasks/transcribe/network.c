#include "tasks/transcribe/network.h"

#include "base/strings/quote.h"
#include "runtime/front_end.h"
#include "tasks/transcribe/choice.h"

#include <stdlib.h>
#include <string.h>

/* The roles of ports that have no place in the state. */
enum { UNKNOWN = -1, USE_CACHE = -2, POSITION = -3 };
enum { MOST_PORTS = WHISPER_MOST_PLACES + 2 };

static int place_count(const whisper_network *n) { return WHISPER_CACHE + 4 * n->config->layers; }

/* Whether a step changes it. */
static bool is_stepped(int place) {
    return place == WHISPER_LOGITS || (place >= WHISPER_CACHE && (place - WHISPER_CACHE) % 4 < 2);
}

static int cache_place(const whisper_network *n, const char *name, const char *prefix) {
    static const char *const parts[] = {".decoder.key", ".decoder.value", ".encoder.key",
                                        ".encoder.value"};
    if (strncmp(name, prefix, strlen(prefix)) != 0)
        return UNKNOWN;
    int layer = 0;
    for (name += strlen(prefix); *name >= '0' && *name <= '9' && layer < n->config->layers; name++)
        layer = 10 * layer + *name - '0';
    for (int part = 0; part < 4 && layer < n->config->layers; part++)
        if (!strcmp(name, parts[part]))
            return WHISPER_CACHE + 4 * layer + part;
    return UNKNOWN;
}

static int input_role(const whisper_network *n, const char *name) {
    return !strcmp(name, "input_ids")               ? WHISPER_CHOICE
           : !strcmp(name, "encoder_hidden_states") ? WHISPER_HIDDEN
           : !strcmp(name, "use_cache_branch")      ? USE_CACHE
           : !strcmp(name, "cache_position")        ? POSITION
                                                    : cache_place(n, name, "past_key_values.");
}

static int output_role(const whisper_network *n, const char *name) {
    return !strcmp(name, "logits")              ? WHISPER_LOGITS
           : !strcmp(name, "last_hidden_state") ? WHISPER_HIDDEN
                                                : cache_place(n, name, "present.");
}

/* ---- Opening ---- */

static tnw_status check_decoder(const whisper_network *n, const tnw_onnx *model, bool has_past,
                                twi_error *error) {
    const tnw_onnx_info *info = tnw_onnx_describe(model);
    int inputs = 0, outputs = 0, layers = n->config->layers;
    for (int i = 0; i < info->input_count; i++) {
        int role = input_role(n, info->inputs[i].name);
        if (role == UNKNOWN || i == MOST_PORTS)
            return twi_fail(error, TNW_ERROR_UNSUPPORTED, "the decoder's input %s is not supported",
                            twi_quote(info->inputs[i].name).text);
        inputs += role == WHISPER_CHOICE || is_stepped(role);
    }
    for (int i = 0; i < info->output_count; i++) {
        int role = output_role(n, info->outputs[i].name);
        outputs += has_past ? is_stepped(role) : role >= WHISPER_LOGITS;
    }
    if (outputs != 1 + (has_past ? 2 : 4) * layers || (has_past && inputs != 1 + 2 * layers))
        return twi_fail(error, TNW_ERROR_FORMAT,
                        "the decoder lacks logits or a KV cache of %d layers: export it with past",
                        layers);
    return TNW_OK;
}

static tnw_onnx *decoder_for(const whisper_network *n, bool has_past) {
    return has_past && n->decoder_with_past ? n->decoder_with_past : n->decoder;
}

tnw_status whisper_network_open(whisper_network *n, twi_error *error) {
    const tnw_onnx_info *info = tnw_onnx_describe(n->encoder);
    if (!info->output_count || output_role(n, info->outputs[0].name) != WHISPER_HIDDEN)
        return twi_fail(error, TNW_ERROR_FORMAT, "the encoder does not give last_hidden_state");
    TWI_TRY(check_decoder(n, n->decoder, false, error));
    TWI_TRY(check_decoder(n, decoder_for(n, true), true, error));
    n->steps = (tnw_program **)calloc((size_t)n->config->positions, sizeof(tnw_program *));
    return n->steps ? TNW_OK : twi_out_of_memory(error);
}

static void forget(tnw_program **programs, int count) {
    for (int i = 0; programs && i < count; i++) {
        tnw_program_release(programs[i]);
        programs[i] = NULL;
    }
}

void whisper_network_close(whisper_network *n) {
    forget(n->choices, 2);
    forget(n->steps, n->steps ? n->config->positions : 0);
    free((void *)n->steps);
    tnw_onnx_close(n->encoder);
    tnw_onnx_close(n->decoder);
    tnw_onnx_close(n->decoder_with_past);
}

/* ---- Running ---- */

void whisper_state_set(whisper_state *state, int place, tnw_tensor *t) {
    tnw_tensor *old = state->tensors[place];
    state->tensors[place] = t ? tnw_retain(t) : NULL;
    tnw_release(old);
}

void whisper_state_clear(whisper_state *state) {
    for (int place = 0; place < WHISPER_MOST_PLACES; place++)
        whisper_state_set(state, place, NULL);
    state->length = 0;
}

static tnw_status checked(const whisper_network *n, tnw_status status, twi_error *error) {
    return status ? twi_fail(error, status, "%s", tnw_last_error(n->ctx)) : TNW_OK;
}

/* Puts the outputs in their places. No shape in Whisper depends on data, so a run never pauses. */
static tnw_status run(const whisper_network *n, tnw_onnx *model, const tnw_onnx_input *inputs,
                      int count, tnw_tensor **places, twi_error *error) {
    const tnw_onnx_info *info = tnw_onnx_describe(model);
    tnw_tensor **outputs = (tnw_tensor **)calloc((size_t)info->output_count, sizeof(tnw_tensor *));
    if (!outputs)
        return twi_out_of_memory(error);
    tnw_onnx_job *job = tnw_onnx_start(model, inputs, count);
    bool pauses = tnw_onnx_step(job) != NULL;
    tnw_status status = checked(n, tnw_onnx_finish(job, outputs, info->output_count), error);
    for (int i = 0; i < info->output_count; i++) {
        int place = output_role(n, info->outputs[i].name);
        if (place != UNKNOWN && (place != WHISPER_HIDDEN || model == n->encoder))
            places[place] = outputs[i];
    }
    free((void *)outputs);
    return pauses ? twi_fail(error, TNW_ERROR_UNSUPPORTED, "the model's shapes depend on data")
                  : status;
}

/* A merged decoder takes a cache at its first step too, and does not read it. */
static tnw_tensor *no_past(const whisper_network *n, const tnw_onnx_port *port) {
    int64_t length = port->rank == 4 ? twi_max(port->shape[2], 0) : 0;
    return tnw_zeros(n->ctx, port->dtype, TNW_SHAPE(1, n->config->heads, length, n->config->depth));
}

static tnw_status run_decoder(const whisper_network *n, int64_t length, tnw_tensor **places,
                              twi_error *error) {
    static const int64_t one[] = {1};
    const whisper_config *c = n->config;
    tnw_onnx *model = decoder_for(n, length > 0);
    const tnw_onnx_info *info = tnw_onnx_describe(model);
    tnw_onnx_input inputs[MOST_PORTS];
    bool has_past = length > 0;
    for (int i = 0; i < info->input_count; i++) {
        const tnw_onnx_port *port = &info->inputs[i];
        int role = input_role(n, port->name);
        inputs[i] = role == USE_CACHE
                        ? (tnw_onnx_input){port->name, NULL, TNW_BOOL, one, 1, &has_past}
                        : (tnw_onnx_input){port->name, NULL, TNW_I64, one, 1, &length};
        if (role == WHISPER_CHOICE)
            inputs[i].tensor = whisper_input_ids(c, places[role]);
        else if (role >= WHISPER_CACHE && !has_past)
            inputs[i].tensor = no_past(n, port);
        else if (role >= 0)
            inputs[i].tensor = places[role];
    }
    TWI_TRY(run(n, model, inputs, info->input_count, places, error));
    tnw_tensor *logits = places[WHISPER_LOGITS];
    if (tnw_numel(logits) != c->vocabulary)
        return twi_fail(error, TNW_ERROR_FORMAT,
                        "the decoder has %lld tokens, but vocab_size is %d",
                        (long long)tnw_numel(logits), c->vocabulary);
    places[WHISPER_LOGITS] = tnw_cast(tnw_reshape(logits, TNW_SHAPE(-1)), TNW_F32);
    return TNW_OK;
}

tnw_status whisper_begin(whisper_network *n, whisper_state *state, tnw_tensor *features,
                         twi_error *error) {
    if (n->mode != twi_front_mode(n->ctx))
        forget(n->steps, n->config->positions);
    n->mode = twi_front_mode(n->ctx);
    tnw_tensor *places[WHISPER_MOST_PLACES] = {whisper_given(n->ctx, n->config, n->config->start)};
    TWI_TRY(run(n, n->encoder, &(tnw_onnx_input){"input_features", features}, 1, places, error));
    TWI_TRY(run_decoder(n, 0, places, error));
    for (int place = 0; place < place_count(n); place++)
        whisper_state_set(state, place, places[place]);
    state->length = 1;
    return TNW_OK;
}

/* It takes the whole state, and gives the places that a step changes. */
static tnw_status record_step(whisper_network *n, const whisper_state *state, twi_error *error) {
    tnw_tensor *places[WHISPER_MOST_PLACES] = {0};
    tnw_scope scope = tnw_scope_begin(n->ctx);
    tnw_program *program = tnw_record_begin(n->ctx);
    for (int place = 0; place < place_count(n); place++) {
        const tnw_tensor *t = state->tensors[place];
        places[place] = tnw_record_input(program, tnw_tensor_dtype(t), tnw_shape(t), tnw_rank(t));
    }
    tnw_status status = run_decoder(n, state->length, places, error);
    int count = 0;
    for (int place = 0; status == TNW_OK && place < place_count(n); place++)
        if (is_stepped(place))
            places[count++] = places[place];
    if (status == TNW_OK)
        status = checked(n, tnw_record_end(program, places, count), error);
    if (status == TNW_OK)
        n->steps[state->length] = program;
    else
        tnw_program_release(program);
    tnw_scope_end(scope);
    return status;
}

tnw_status whisper_decode(whisper_network *n, whisper_state *state, twi_error *error) {
    if (!n->steps[state->length])
        TWI_TRY(record_step(n, state, error));
    tnw_tensor *outputs[WHISPER_MOST_PLACES];
    tnw_status status = tnw_run(n->steps[state->length++], state->tensors, place_count(n), outputs,
                                1 + 2 * n->config->layers);
    for (int place = 0, i = 0; place < place_count(n); place++)
        if (is_stepped(place))
            whisper_state_set(state, place, outputs[i++]);
    return checked(n, status, error);
}

tnw_status whisper_choose(whisper_network *n, whisper_state *state, bool timestamps,
                          tnw_tensor *bias, twi_error *error) {
    tnw_program **program = &n->choices[timestamps];
    if (!*program)
        TWI_TRY(checked(n, whisper_record_choice(n->ctx, n->config, timestamps, program), error));
    tnw_tensor *inputs[] = {state->tensors[WHISPER_LOGITS], bias, state->tensors[WHISPER_CHOICE]};
    tnw_tensor *choice;
    TWI_TRY(checked(n, tnw_run(*program, inputs, 3, &choice, 1), error));
    whisper_state_set(state, WHISPER_CHOICE, choice);
    return TNW_OK;
}
