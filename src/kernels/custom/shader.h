/* The text of a user's kernel: its signature, the shader around it, and errors within it. */
#ifndef TWI_KERNELS_CUSTOM_SHADER_H
#define TWI_KERNELS_CUSTOM_SHADER_H

#include "base/text.h"
#include "graph/call.h"

enum { TWI_MAX_SCALARS = 32, TWI_MAX_NAME = 64 };

typedef struct twi_parameter {
    char name[TWI_MAX_NAME];
    tnw_dtype dtype;
} twi_parameter;

typedef struct twi_signature {
    int output_count, tensor_count, scalar_count;
    twi_parameter tensors[TWI_MAX_CALL_TENSORS]; /* the outputs, then the inputs */
    twi_parameter scalars[TWI_MAX_SCALARS];
} twi_signature;

typedef struct twi_user_shader {
    twi_signature signature;
    const char *text, *entry;
    bool is_body;
    bool tuned; /* the library declares WORKGROUP_SIZE */
    bool may_use_subgroups;
} twi_user_shader;

/* A body's uniform starts with the grid and its volume. */
enum { TWI_BODY_HEAD_WORDS = 4 };

/* ---- shader.c ---- */

tnw_status twi_signature_read(twi_signature *signature, const char *outputs, const char *inputs,
                              const char *scalars, twi_error *error);

/* Appends the whole shader, and gives the number of lines that come before the user's text. */
int twi_user_shader_write(const twi_user_shader *shader, int workgroup_size, twi_text *text);

/* ---- scan.c ---- */

/* A lower bound on the workgroup memory that a valid shader declares. */
double twi_workgroup_bytes(const char *source);

/* The same on the invocations of the entry point's workgroup. */
double twi_workgroup_invocations(const char *source, const char *entry);

/* Its three sizes; NaN for one that is not understood. */
void twi_workgroup_size(const char *source, const char *entry, double size[3]);

/* The `@binding` attribute with that number, or NULL. */
const char *twi_find_binding(const char *source, int binding);

/* ---- directives.c ---- */

/* The bytes up to the end of the directives with which the source starts. */
size_t twi_directives_length(const char *source);
bool twi_directives_name(const char *source, const char *name);

/* It may also be true for a source whose own names look like those of subgroups. */
bool twi_uses_subgroups(const char *source);

/* Writes standard WGSL as wgpu takes it, to an empty text. No token changes its place. */
void twi_write_for_wgpu(const char *source, twi_text *out);

/* ---- flatten.c ---- */

#define TWI_FLAT_ENTRY "tnw_flat"

/* Writes `source` with that entry point, to an empty text; or nothing, if its workgroup's shape
 * suits every device. No token changes its place. */
void twi_write_flat_shader(const char *source, const char *entry, twi_text *out);

/* ---- zero.c ---- */

/* Writes `source` with an entry point that first zeroes the workgroup memory that it uses, or
 * nothing if it uses none. False if the source is not understood. */
bool twi_write_zeroing_shader(const char *source, const char *entry, twi_text *out);

/* ---- error.c ---- */

/* Rewrites the runtime's complaint about `source` in terms of the user's own lines. */
tnw_status twi_explain_shader_error(const twi_user_shader *shader, const char *source,
                                    int lines_before, twi_error *error);

#endif
