/* The JSON files of a task's folder. A fault fails the folder, with the names of the file and the
 * key. A key that is null counts as missing. */
#ifndef TASKS_CONFIG_H
#define TASKS_CONFIG_H

#include "llm/tokenizer/load/tree.h"
#include "tasks/folder.h"

/* An object in a file, which lasts as long as the folder. One that is missing has no members. */
typedef struct task_config {
    tnw_folder *folder;
    const char *file;
    const llm_node *node; /* NULL if it is missing. */
} task_config;

/* A node's key or text as a C string. */
static inline const char *task_string(llm_slice slice) { return slice.start ? slice.start : ""; }

/* A file that holds a list gives an object with that list as "items". */
task_config task_read_config(tnw_folder *folder, const char *name, bool required);

/* NULL if it is missing, or after failing for a member of another kind. */
const llm_node *task_member(task_config config, const char *key, llm_node_kind kind);
task_config task_object(task_config config, const char *key);

bool task_flag(task_config config, const char *key, bool missing);
const char *task_text(task_config config, const char *key, const char *missing);
double task_number(task_config config, const char *key, double missing, double least, double most);
int task_integer(task_config config, const char *key, int missing, int least, int most);

/* "FILE: KEY is malformed", and "FILE: KEY is not supported", with `value` unless that is NULL. */
void task_malformed(task_config config, const char *key);
void task_refuse(task_config config, const char *key, const char *value);

/* Refuses any key but the `known` words, unless its value is null, false or empty. */
void task_refuse_others(task_config config, const char *known);

/* Refuses a text other than `only`. */
void task_expect(task_config config, const char *key, const char *only);

#endif
