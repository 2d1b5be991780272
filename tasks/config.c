#include "tasks/config.h"

#include "base/strings/quote.h"

#include <math.h>

static const llm_node *parse(tnw_folder *folder, const task_file *file) {
    const char *start = file->data + strspn(file->data, " \t\r\n\xEF\xBB\xBF");
    if (*start != '[')
        return llm_parse_tree(file->data, file->bytes, file->name, &folder->arena, &folder->error);
    twi_text text = {0};
    twi_text_printf(&text, "{\"items\":%s}", start);
    const llm_node *tree = NULL;
    if (text.failed)
        twi_out_of_memory(&folder->error);
    else
        tree = llm_parse_tree(text.chars, text.length, file->name, &folder->arena, &folder->error);
    twi_text_free(&text);
    return tree;
}

task_config task_read_config(tnw_folder *folder, const char *name, bool required) {
    task_file *file = task_read(folder, name, required);
    if (file && !file->tree)
        file->tree = parse(folder, file);
    return (task_config){folder, file ? file->name : "", file ? file->tree : NULL};
}

void task_malformed(task_config config, const char *key) {
    task_fail(config.folder, TNW_ERROR_FORMAT, "%s: %s is malformed", twi_quote(config.file).text,
              twi_quote(key).text);
}

void task_refuse(task_config config, const char *key, const char *value) {
    task_fail(config.folder, TNW_ERROR_UNSUPPORTED, "%s: %s%s%s is not supported",
              twi_quote(config.file).text, twi_quote(key).text, value ? " = " : "",
              value ? twi_quote(value).text : "");
}

const llm_node *task_member(task_config config, const char *key, llm_node_kind kind) {
    const llm_node *node = llm_member(config.node, key);
    if (!node || node->kind == kind)
        return node;
    task_malformed(config, key);
    return NULL;
}

task_config task_object(task_config config, const char *key) {
    config.node = task_member(config, key, LLM_NODE_OBJECT);
    return config;
}

bool task_flag(task_config config, const char *key, bool missing) {
    const llm_node *node = task_member(config, key, LLM_NODE_BOOL);
    return node ? node->number != 0 : missing;
}

const char *task_text(task_config config, const char *key, const char *missing) {
    const llm_node *node = task_member(config, key, LLM_NODE_STRING);
    return node ? task_string(node->text) : missing;
}

double task_number(task_config config, const char *key, double missing, double least, double most) {
    const llm_node *node = task_member(config, key, LLM_NODE_NUMBER);
    if (node && node->number >= least && node->number <= most)
        return node->number;
    if (node)
        task_fail(config.folder, TNW_ERROR_FORMAT, "%s: %s is %.10g, not from %.10g to %.10g",
                  twi_quote(config.file).text, twi_quote(key).text, node->number, least, most);
    return missing;
}

int task_integer(task_config config, const char *key, int missing, int least, int most) {
    double value = task_number(config, key, missing, least, most);
    if (value != floor(value))
        task_malformed(config, key);
    return (int)value;
}

void task_refuse_others(task_config config, const char *known) {
    for (const llm_node *node = config.node ? config.node->first : NULL; node; node = node->next) {
        bool is_set = node->kind == LLM_NODE_NUMBER || node->number != 0 || node->first ||
                      llm_length(node->text);
        if (is_set && llm_length(node->key) && !llm_is_one_of(node->key, known))
            task_refuse(config, node->key.start, NULL);
    }
}

void task_expect(task_config config, const char *key, const char *only) {
    const char *text = task_text(config, key, only);
    if (strcmp(text, only) != 0)
        task_refuse(config, key, text);
}
