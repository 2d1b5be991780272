/* A checkpoint's variables, and the names that they have in its file. */
#ifndef TWI_TRAIN_CHECKPOINT_CHECKPOINT_H
#define TWI_TRAIN_CHECKPOINT_CHECKPOINT_H

#include "base/map.h"
#include "io/save.h"
#include "train/optimizer.h"

#define TWI_CHECKPOINT_KEY "tenweft.checkpoint"
#define TWI_CHECKPOINT_VERSION "2"

typedef struct twi_entry {
    const char *given; /* the caller's name */
    const char *name;  /* its name in the file; NULL if the file may lack it, and does */
    tnw_variable *variable;
    /* The rest is set for an optimiser's state of one parameter, if `given` ends in its position
     * and role, as "opt.3.exp_avg" does. */
    const twi_state *state;
    int prefix_length;           /* of the part of `given` before the position */
    struct twi_entry *parameter; /* NULL if the checkpoint does not have it */
    const char *alias;           /* its name, built from the optimiser's key for the parameter */
} twi_entry;

/* The caller's variables, then the optimiser's. It borrows the variables. */
typedef struct twi_checkpoint {
    tnw_context *ctx;
    int count;
    twi_entry *entries;
    twi_arena arena;
    twi_error error;
} twi_checkpoint;

/* ---- names.c ---- */

/* Fills `c`, which is zero but for its context, with the names that a save writes. Free its arena
 * in any case. */
tnw_status twi_checkpoint_list(twi_checkpoint *c, const char *const *names,
                               tnw_variable *const *variables, int count,
                               const tnw_optimizer *optimizer);

/* The entry's name if its parameter were at `position`. NULL when out of memory. */
const char *twi_name_at_position(twi_checkpoint *c, const twi_entry *entry, int position);

/* ---- migrate.c ---- */

/* Gives the entries the names that they have in a file of format 1. */
tnw_status twi_checkpoint_migrate(twi_checkpoint *c, const tnw_file *file);

/* ---- match.c ---- */

bool twi_has_shape(const tnw_file_tensor *stored, const twi_shape *shape);

/* Finds each entry in the file, whatever its format version, and checks that no tensor is left
 * over. */
tnw_status twi_checkpoint_match(twi_checkpoint *c, const tnw_file *file);

/* ---- checkpoint.c: for JavaScript, which moves the data itself. The messages are in
 * tnw_last_error. ---- */

/* NULL on failure. */
TWI_WEB_EXPORT("tnw_checkpoint_open")
twi_checkpoint *twi_checkpoint_open(tnw_context *ctx, const char *const *names,
                                    tnw_variable *const *variables, int count);
TWI_WEB_EXPORT("tnw_checkpoint_close") void twi_checkpoint_close(twi_checkpoint *c);
TWI_WEB_EXPORT("tnw_checkpoint_find")
tnw_status twi_checkpoint_find(twi_checkpoint *c, const tnw_file *file);
TWI_WEB_EXPORT("tnw_checkpoint_name") const char *twi_checkpoint_name(twi_checkpoint *c, int index);

TWI_WEB_EXPORT("tnw_checkpoint_alias")
const char *twi_checkpoint_alias(twi_checkpoint *c, int index);

/* What to save of a variable. */
TWI_WEB_EXPORT("tnw_checkpoint_value")
tnw_tensor *twi_checkpoint_value(twi_checkpoint *c, int index);

/* Takes a tensor for each entry, or NULL for a master weight that the file lacks. */
TWI_WEB_EXPORT("tnw_checkpoint_restore")
tnw_status twi_checkpoint_restore(twi_checkpoint *c, tnw_tensor **values);

#endif
