/* Runs a kernel's program over one tile at a time. Each instruction has a register, an array that
 * stays in the cache, and is worked out when it is first needed. One with a single use is worked
 * out in its user's register instead, so a chain of ops touches only one. */
#ifndef TWI_CPU_MACHINE_H
#define TWI_CPU_MACHINE_H

#include "cpu/tile.h"

typedef struct twi_machine {
    const twi_job *job;
    uint32_t *registers;
    size_t capacity; /* the values in a register */
    twi_tile tile;
    /* In a reduction, the machine whose tile is this one's results. It supplies every value that
     * does not vary along `inner_dims`. */
    struct twi_machine *results;
    unsigned inner_dims;
    unsigned also_written;          /* the buffers that STORE instructions name */
    unsigned varying;               /* the dimensions along which the tile's points differ */
    int64_t position[TWI_MAX_DIMS]; /* of its first point */
    uint8_t uses[TWI_MAX_INSTRS];
    const uint32_t *values[TWI_MAX_INSTRS]; /* NULL until worked out */
} twi_machine;

/* The tile size at which the registers that a kernel mostly uses fit the first-level cache. */
size_t twi_tile_capacity(const twi_kernel *kernel);

size_t twi_register_bytes(const twi_kernel *kernel, size_t capacity);
void twi_machine_init(twi_machine *m, const twi_job *job, void *registers, size_t capacity);
uint32_t *twi_register(const twi_machine *m, int instr);

/* Moves to another tile. Values that are the same there stay. */
void twi_machine_move(twi_machine *m, twi_tile tile);

/* Moves a tile of one line on to the next. */
void twi_machine_next_line(twi_machine *m);

const uint32_t *twi_machine_value(twi_machine *m, int i);

/* Works out the tile's results and stores them, in the place of one piece of the inner range. */
void twi_machine_store(twi_machine *m, int64_t piece);

/* Runs tasks on the job's threads, or on one if the order of their stores could matter. */
void twi_share_tasks(const twi_job *job, twi_task task, void *user, int64_t tasks);

#endif
