/* An image classifier: a processor, a model, and its labels. */
#include "runtime/front_end.h"
#include "tasks/classify/processor.h"
#include "tasks/job.h"

#include <stdio.h>
#include <stdlib.h>

enum { MOST_LABELS = 1 << 20 };

typedef struct classifier {
    tnw_task base;
    image_processor processor;
    tnw_onnx *model;
    int output;
    enum { SOFTMAX, SIGMOID, AS_IS } scoring;
    const char **labels;
    int label_count;
    twi_arena arena;
} classifier;

/* ---- Opening ---- */

static bool name_labels(classifier *c, task_config config, const llm_node *first) {
    c->labels = (const char **)twi_arena_alloc(&c->arena, (size_t)c->label_count * sizeof(char *));
    for (int i = 0; c->labels && !first && i < c->label_count; i++) {
        char name[24];
        size_t length = (size_t)snprintf(name, sizeof name, "LABEL_%d", i);
        if (!(c->labels[i] = twi_arena_string(&c->arena, name, length)))
            return false;
    }
    for (const llm_node *node = first; c->labels && node; node = node->next) {
        char *end;
        long i = strtol(task_string(node->key), &end, 10);
        if (end != node->key.end || i < 0 || i >= c->label_count || c->labels[i] ||
            node->kind != LLM_NODE_STRING)
            task_malformed(config, "id2label");
        else if (!(c->labels[i] = twi_arena_string(&c->arena, task_string(node->text),
                                                   llm_length(node->text))))
            return false;
    }
    return c->labels != NULL;
}

static void read_labels(classifier *c, task_config config) {
    const llm_node *names = task_member(config, "id2label", LLM_NODE_OBJECT);
    const llm_node *first = names ? names->first : NULL;
    for (const llm_node *node = first; node; node = node->next)
        c->label_count++;
    if (!first)
        c->label_count = task_integer(config, "num_labels", 2, 1, MOST_LABELS);
    if (!name_labels(c, config, first))
        task_fail(config.folder, TNW_ERROR_MEMORY, "%s", twi_no_memory.message);
    const char *problem = task_text(config, "problem_type", "single_label_classification");
    if (!strcmp(problem, "regression"))
        c->scoring = AS_IS;
    else if (!strcmp(problem, "multi_label_classification") || c->label_count == 1)
        c->scoring = SIGMOID;
    else
        task_expect(config, "problem_type", "single_label_classification");
}

static void open_classifier(tnw_task *task, tnw_folder *folder, const void *options) {
    (void)options;
    classifier *c = (classifier *)task;
    task_config config = task_read_config(folder, "config.json", true);
    image_read_processor(&c->processor, config);
    read_labels(c, config);
    if (!(c->model = task_model(folder, "model", true)))
        return;
    const tnw_onnx_info *info = tnw_onnx_describe(c->model);
    c->output = task_port(info->outputs, info->output_count, "logits");
    if (info->input_count != 1 || c->output < 0)
        task_fail(folder, TNW_ERROR_UNSUPPORTED,
                  "a classifier's model must have one input, and an output named logits");
}

static void clear_classifier(tnw_task *task) {
    tnw_onnx_close(((classifier *)task)->model);
    twi_arena_free(&((classifier *)task)->arena);
}

static const task_kind kind = {"an image classifier", sizeof(classifier), open_classifier,
                               clear_classifier};

tnw_task *tnw_classifier_open(tnw_folder *folder) { return task_open(&kind, folder, NULL); }

const char *tnw_classifier_label(const tnw_task *task, int index) {
    if (tnw_task_status(task) != TNW_OK || task->kind != &kind)
        return NULL;
    const classifier *c = (const classifier *)task;
    return index >= 0 && index < c->label_count ? c->labels[index] : NULL;
}

/* ---- Running ---- */

static bool check_picture(const tnw_task *task, const tnw_tensor *picture, twi_error *failure) {
    if (tnw_tensor_status(picture) != TNW_OK)
        return twi_reject(failure, tnw_tensor_status(picture), "%s", tnw_tensor_error(picture));
    return tnw_tensor_context(picture) == task->ctx ||
           twi_reject(failure, TNW_ERROR_VALUE, "the picture is on another device than the model");
}

tnw_tensor *tnw_classifier_pixels(tnw_task *task, tnw_tensor *picture) {
    twi_error error;
    if (!task_can_run(task, &kind, &error) || !check_picture(task, picture, &error))
        return twi_front_error(task ? task->ctx : NULL, &error);
    tnw_scope scope = tnw_scope_begin(task->ctx);
    return tnw_scope_return(scope, image_process(&((classifier *)task)->processor, picture));
}

static void take_logits(tnw_task_job *job, tnw_tensor *logits) {
    const classifier *c = (const classifier *)job->task;
    if (tnw_numel(logits) != c->label_count) {
        twi_fail(&job->error, TNW_ERROR_FORMAT, "the model gives %lld logits for %d labels",
                 (long long)tnw_numel(logits), c->label_count);
        return;
    }
    tnw_tensor *x = tnw_reshape(logits, TNW_SHAPE(-1));
    task_job_end(job, c->scoring == SOFTMAX   ? tnw_softmax(x, 0)
                      : c->scoring == SIGMOID ? tnw_sigmoid(x)
                                              : x);
}

tnw_task_job *tnw_classify(tnw_task *task, tnw_tensor *picture) {
    static const task_job_kind job_kind = {&kind, sizeof(tnw_task_job), .take = take_logits};
    tnw_task_job *job = task_job_new(&job_kind, task);
    if (job->error.code)
        return job;
    const classifier *c = (const classifier *)task;
    tnw_scope scope = tnw_scope_begin(task->ctx);
    tnw_onnx_input input = {tnw_onnx_describe(c->model)->inputs[0].name,
                            tnw_expand_dims(tnw_classifier_pixels(task, picture), 0)};
    task_job_run(job, c->model, &input, 1, c->output);
    tnw_scope_end(scope);
    return job;
}
