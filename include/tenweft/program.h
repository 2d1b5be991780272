/* Variables, the one mutable thing; and recorded programs, which run again without planning. */
#ifndef TENWEFT_PROGRAM_H
#define TENWEFT_PROGRAM_H

#include "core.h"

/* ---- Variables ----
 *
 * A variable names a tensor of fixed shape and dtype. Assignments apply in program order, and like
 * ops they are lazy. One reuses the old value's memory if, when it is evaluated, nothing else can
 * reach that value: so end the scope that holds it first. One that rests on an index out of range
 * is skipped, and a later read reports that once. One whose value does not fit in memory is undone.
 */

typedef struct tnw_variable tnw_variable;

/* Belongs to the caller, not to a scope. If `initial` is an error, so is the variable's value. */
TNW_API tnw_variable *tnw_variable_new(tnw_tensor *initial);
TNW_API void tnw_variable_release(tnw_variable *variable);

/* The value now. Later assignments do not change this tensor. */
TNW_API tnw_tensor *tnw_value(tnw_variable *variable);

/* `value` is broadcast and cast. After a failure the variable is as it was. */
TNW_API tnw_status tnw_assign(tnw_variable *variable, tnw_tensor *value);

/* Replaces as many positions along `axis` as `rows` has, from `start`: a tensor of one integer, so
 * that a recorded program can take it as an input. Rows that do not fit are an index error. */
TNW_API tnw_status tnw_assign_rows(tnw_variable *variable, int axis, tnw_tensor *start,
                                   tnw_tensor *rows);

/* ---- Recorded programs ----
 *
 *     tnw_program *step = tnw_record_begin(ctx);
 *     tnw_tensor *x = tnw_record_input(step, TNW_F32, TNW_SHAPE(64, 784));
 *     tnw_tensor *y = tnw_matmul(x, tnw_value(weights));
 *     tnw_record_end(step, &y, 1);
 *     tnw_run(step, &batch, 1, &result, 1);
 *
 * Recording runs nothing, and changes no variable. A run sees the variables as they are then, and
 * makes the recorded assignments. Any other tensor that was used is a constant of the program.
 * Tensors that depend on an input or a variable have no value while recording, or after it. */

typedef struct tnw_program tnw_program;

/* A context records one program at a time. Release the program even if recording fails. */
TNW_API tnw_program *tnw_record_begin(tnw_context *ctx);

/* Declares the next input. */
TNW_API tnw_tensor *tnw_record_input(tnw_program *program, tnw_dtype dtype, const int64_t *shape,
                                     int rank);

/* Declares an i32 input with values from `low` up to but without `high`, such as a position or
 * labels. Indexing with it then needs no check on the device, and a run refuses host data that is
 * out of range. */
TNW_API tnw_tensor *tnw_record_index(tnw_program *program, const int64_t *shape, int rank,
                                     int64_t low, int64_t high);

/* Plans and compiles the outputs and the assignments. A context's programs share their working
 * memory. */
TNW_API tnw_status tnw_record_end(tnw_program *program, tnw_tensor *const *outputs, int count);

/* Queues the program's work, as tnw_eval does. The inputs must have the recorded dtypes and shapes.
 * Each output is set to a new result, or to an error tensor. A run makes all its assignments or
 * none, even if only the device finds the fault. On the CPU it blocks until the work is done. */
TNW_API tnw_status tnw_run(tnw_program *program, tnw_tensor *const *inputs, int input_count,
                           tnw_tensor **outputs, int output_count);

/* Also abandons a recording. */
TNW_API void tnw_program_release(tnw_program *program);

#endif
