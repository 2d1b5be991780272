/* Records a run whose shapes repeat, and replays it. A run's key holds all that its ops depend on:
 * the mode, the form of each value that it is given, and the numbers of those that the host knows.
 */
#include "onnx/run/job.h"
#include "runtime/front_end.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_KEYS = 32 };

typedef struct entry {
    twi_text key;
    uint64_t last_use; /* 0 if the entry is free */
    bool unrecordable;
    tnw_program *program;
} entry;

typedef struct onnx_replays {
    entry entries[MOST_KEYS];
    uint64_t uses;
} onnx_replays;

static void clear_entry(entry *e) {
    twi_text_free(&e->key);
    tnw_program_release(e->program);
    *e = (entry){0};
}

void onnx_replays_free(onnx_replays *replays) {
    for (int i = 0; replays && i < MOST_KEYS; i++)
        clear_entry(&replays->entries[i]);
    free(replays);
}

static void make_key(tnw_onnx_job *job) {
    twi_text_printf(&job->key, "%d", twi_front_mode(job->ctx));
    for (size_t i = 0; i < job->given.count; i++) {
        const onnx_value *value = job->values[job->given.items[i]->index];
        int64_t form[] = {(int64_t)job->given.items[i]->index, tnw_tensor_dtype(value->tensor),
                          value->saturated, value->shape.rank};
        twi_text_append(&job->key, (const char *)form, sizeof form);
        twi_text_append(&job->key, (const char *)value->shape.size, (size_t)value->shape.rank * 8);
        if (value->numbers)
            twi_text_append(&job->key, (const char *)value->numbers, (size_t)value->count * 8);
    }
}

static entry *find_entry(const tnw_onnx_job *job) {
    onnx_replays *replays = job->model->replays;
    for (int i = 0; replays && !job->key.failed && i < MOST_KEYS; i++) {
        entry *e = &replays->entries[i];
        if (e->key.length == job->key.length &&
            !memcmp(e->key.chars, job->key.chars, e->key.length)) {
            e->last_use = ++replays->uses;
            return e;
        }
    }
    return NULL;
}

/* Without memory for the note, the shapes are only built again. */
void onnx_note_run(tnw_onnx_job *job) {
    tnw_onnx *model = job->model;
    if (job->paused || !job->key.length || job->key.failed || find_entry(job))
        return;
    if (!model->replays && !(model->replays = calloc(1, sizeof *model->replays)))
        return;
    entry *oldest = model->replays->entries;
    for (int i = 1; i < MOST_KEYS; i++)
        if (model->replays->entries[i].last_use < oldest->last_use)
            oldest = &model->replays->entries[i];
    clear_entry(oldest);
    *oldest = (entry){job->key, ++model->replays->uses};
    job->key = (twi_text){0};
}

/* Gives `copy` the job's values, with the program's inputs for those on the device. */
static bool declare_inputs(const tnw_onnx_job *job, tnw_onnx_job *copy, tnw_program *program) {
    copy->replaces = job->replaces;
    for (size_t i = 0; i < job->given.count; i++) {
        const onnx_slot *slot = job->given.items[i];
        onnx_value *value = job->values[slot->index];
        if (value->numbers) {
            onnx_job_set(copy, slot, value);
            continue;
        }
        onnx_value *stand_in = copy->values[slot->index] =
            onnx_value_new(value->type, &value->shape);
        if (!stand_in)
            return false;
        stand_in->saturated = value->saturated;
        stand_in->tensor = tnw_retain(tnw_record_input(program, tnw_tensor_dtype(value->tensor),
                                                       value->shape.size, value->shape.rank));
    }
    return true;
}

/* NULL if that fails. Building the run anew then finds the cause, if it is a real one. */
static tnw_program *record(const tnw_onnx_job *job, tnw_tensor **outputs) {
    tnw_scope scope = tnw_scope_begin(job->ctx);
    tnw_program *program = tnw_record_begin(job->ctx);
    tnw_onnx_job *copy = onnx_job_new(job->model);
    bool built = copy && declare_inputs(job, copy, program) && !onnx_job_advance(copy) &&
                 !copy->error.code && onnx_output_tensors(copy, outputs) == TNW_OK;
    onnx_job_free(copy);
    if (!built || tnw_record_end(program, outputs, job->model->info.output_count) != TNW_OK) {
        tnw_program_release(program);
        program = NULL;
    }
    tnw_scope_end(scope);
    return program;
}

static void replay(tnw_onnx_job *job, tnw_program *program, tnw_tensor **outputs,
                   tnw_tensor **inputs) {
    int count = 0, output_count = job->model->info.output_count;
    for (size_t i = 0; i < job->given.count; i++) {
        const onnx_value *value = job->values[job->given.items[i]->index];
        if (!value->numbers)
            inputs[count++] = value->tensor;
    }
    tnw_status status = tnw_run(program, inputs, count, outputs, output_count);
    if (status != TNW_OK)
        twi_fail(&job->error, status, "%s", tnw_last_error(job->ctx));
    for (int i = 0; i < output_count && !job->error.code; i++) {
        onnx_shape shape = onnx_shape_of(outputs[i]);
        onnx_value *value = onnx_value_new(onnx_type_with(tnw_tensor_dtype(outputs[i])), &shape);
        if (value) {
            twi_front_forget_history(outputs[i]);
            value->tensor = tnw_retain(outputs[i]);
        }
        if (!value || !onnx_values_add(&job->outputs, value))
            twi_out_of_memory(&job->error);
        onnx_value_release(value);
    }
    job->done = true;
}

void onnx_try_replay(tnw_onnx_job *job) {
    if (twi_front_is_recording(job->ctx) || twi_front_is_watching(job->ctx))
        return;
    make_key(job);
    entry *e = find_entry(job);
    if (!e || e->unrecordable)
        return;
    size_t output_count = (size_t)job->model->info.output_count;
    tnw_tensor **tensors =
        (tnw_tensor **)calloc(output_count + job->given.count + 1, sizeof(tnw_tensor *));
    if (tensors && !e->program)
        e->unrecordable = !(e->program = record(job, tensors));
    tnw_scope scope = tnw_scope_begin(job->ctx);
    if (tensors && e->program)
        replay(job, e->program, tensors, tensors + output_count);
    tnw_scope_end(scope);
    free((void *)tensors);
}
