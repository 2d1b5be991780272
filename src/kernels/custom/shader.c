/* Reading a kernel's signature, and writing the shader around the user's text. */
#include "kernels/custom/shader.h"

#include "graph/dtype.h"
#include "kernels/custom/scanner.h"

#include <stdio.h>
#include <string.h>

/* js/src/driver/pipeline.ts counts the user's lines from this. */
#define END_OF_HEAD "// tnw_head\n"

#define SPACE " \t\r\n"
#define WORD "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

static bool is_word_type(tnw_dtype dtype) {
    return dtype == TNW_F32 || dtype == TNW_I32 || dtype == TNW_U32;
}

/* Copies the next word, and moves past it and the space around it. */
static bool read_word(const char **at, char word[TWI_MAX_NAME]) {
    *at += strspn(*at, SPACE);
    size_t length = strspn(*at, WORD);
    snprintf(word, TWI_MAX_NAME, "%.*s", (int)length, *at);
    *at += length;
    *at += strspn(*at, SPACE);
    return length > 0 && length < TWI_MAX_NAME;
}

static tnw_status read_list(const char *list, twi_parameter *items, int most, int *count,
                            twi_error *error) {
    const char *at = list ? list + strspn(list, SPACE) : "";
    while (*at) {
        if (*count == most)
            return twi_fail(error, TNW_ERROR_UNSUPPORTED,
                            "kernel: at most %d tensors and %d scalars", TWI_MAX_CALL_TENSORS,
                            TWI_MAX_SCALARS);
        twi_parameter *item = &items[(*count)++];
        char type[TWI_MAX_NAME];
        if (strspn(at, WORD) >= TWI_MAX_NAME)
            return twi_fail(error, TNW_ERROR_VALUE, "kernel: a name has at most %d characters",
                            TWI_MAX_NAME - 1);
        if (!read_word(&at, item->name) || *at++ != ':' || !read_word(&at, type) ||
            (*at && *at++ != ','))
            return twi_fail(error, TNW_ERROR_VALUE,
                            "kernel: '%s' is not a list such as 'x: f32, ids: i32'", list);
        item->dtype = tnw_dtype_from_name(type);
        if (!twi_is_plain(item->dtype))
            return twi_fail(error, TNW_ERROR_TYPE, "kernel: '%s' cannot have the dtype '%s'",
                            item->name, type);
        at += strspn(at, SPACE);
    }
    return TNW_OK;
}

tnw_status twi_signature_read(twi_signature *s, const char *outputs, const char *inputs,
                              const char *scalars, twi_error *error) {
    s->tensor_count = s->scalar_count = 0;
    TWI_TRY(read_list(outputs, s->tensors, TWI_MAX_CALL_TENSORS, &s->tensor_count, error));
    s->output_count = s->tensor_count;
    if (!s->output_count)
        return twi_fail(error, TNW_ERROR_VALUE, "kernel: there must be an output");
    TWI_TRY(read_list(inputs, s->tensors, TWI_MAX_CALL_TENSORS, &s->tensor_count, error));
    TWI_TRY(read_list(scalars, s->scalars, TWI_MAX_SCALARS, &s->scalar_count, error));
    for (int i = 0; i < s->scalar_count; i++)
        if (!is_word_type(s->scalars[i].dtype))
            return twi_fail(error, TNW_ERROR_TYPE, "kernel: scalar '%s' must be f32, i32 or u32",
                            s->scalars[i].name);
    return TNW_OK;
}

static void write_scalars(const twi_signature *s, twi_text *text) {
    for (int i = 0; i < s->scalar_count; i++)
        twi_text_printf(text, ", %s: %s", s->scalars[i].name, tnw_dtype_name(s->scalars[i].dtype));
}

static void write_bindings(const twi_signature *s, twi_text *text) {
    for (int i = 0; i < s->tensor_count; i++) {
        tnw_dtype dtype = s->tensors[i].dtype;
        twi_text_printf(text, "@group(0) @binding(%d) var<storage, %s> %s: array<%s>;\n", i,
                        i < s->output_count ? "read_write" : "read", s->tensors[i].name,
                        tnw_dtype_name(is_word_type(dtype) ? dtype : TNW_U32));
    }
    twi_text_add(text, "struct TnwParams { grid: vec3u, tnw_count: u32");
    write_scalars(s, text);
    twi_text_printf(text, " }\n@group(0) @binding(%d) var<uniform> tnw_params: TnwParams;\n",
                    s->tensor_count);
}

/* The workgroups are numbered in a line, which the dispatch folds over its three axes. */
static void write_entry(const twi_signature *s, twi_text *text) {
    twi_text_add(text, "@compute @workgroup_size(WORKGROUP_SIZE)\n"
                       "fn tnw_main(@builtin(workgroup_id) group: vec3u,\n"
                       "            @builtin(num_workgroups) groups: vec3u,\n"
                       "            @builtin(local_invocation_index) lane: u32) {\n"
                       "    let number = group.x + groups.x * (group.y + groups.y * group.z);\n"
                       "    let i = number * WORKGROUP_SIZE + lane;\n"
                       "    if i >= tnw_params.tnw_count { return; }\n"
                       "    let g = tnw_params.grid;\n"
                       "    tnw_body(i, vec3u(i % g.x, i / g.x % g.y, i / g.x / g.y), g");
    for (int i = 0; i < s->scalar_count; i++)
        twi_text_printf(text, ", tnw_params.%s", s->scalars[i].name);
    twi_text_add(text, ");\n}\nfn tnw_body(i: u32, id: vec3u, grid: vec3u");
    write_scalars(s, text);
    twi_text_add(text, ") { " END_OF_HEAD);
}

/* A body's own directives move up here. It runs behind a test of `i`, so never uniformly. */
static void write_directives(const twi_user_shader *shader, size_t moved, twi_text *text) {
    bool subgroups = shader->may_use_subgroups && twi_uses_subgroups(shader->text);
    if (moved)
        twi_text_printf(text, "%.*s\n", (int)moved, shader->text);
    if (subgroups && shader->is_body && !twi_directives_name(shader->text, "subgroup_uniformity"))
        twi_text_add(text, "diagnostic(off, subgroup_uniformity);\n");
    if (subgroups && !twi_directives_name(shader->text, "subgroups"))
        twi_text_printf(text, "enable subgroups;%s", shader->is_body ? "\n" : " " END_OF_HEAD);
}

int twi_user_shader_write(const twi_user_shader *shader, int workgroup_size, twi_text *text) {
    size_t start = text->length;
    size_t moved = shader->is_body ? twi_directives_length(shader->text) : 0;
    write_directives(shader, moved, text);
    if (shader->is_body) {
        write_bindings(&shader->signature, text);
        write_entry(&shader->signature, text);
    }
    int lines = 0;
    for (size_t i = start; i < text->length; i++)
        lines += text->chars[i] == '\n';
    size_t head = text->length;
    twi_text_add(text, shader->text);
    twi_blank(text, head, head + moved);
    twi_text_add(text, shader->is_body ? "\n}\n" : "\n");
    /* Last, as directives such as `enable` must come before any declaration. */
    if (shader->tuned)
        twi_text_printf(text, "const WORKGROUP_SIZE: u32 = %d;\n", workgroup_size);
    return lines;
}
