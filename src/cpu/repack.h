/* A kernel may read a small input many times over, with a stride along its tiles, as when it sums
 * over all pairs of points. Such an input is copied once into the order of the tiles. */
#ifndef TWI_CPU_REPACK_H
#define TWI_CPU_REPACK_H

#include "cpu/job.h"

typedef struct twi_repacked {
    twi_job job;
    twi_kernel kernel;
    twi_instr instrs[TWI_MAX_INSTRS];
    twi_access accesses[TWI_MAX_ACCESSES];
    twi_binding buffers[TWI_MAX_BUFFERS];
} twi_repacked;

/* The shared memory that the copies take, if tiles run along `dim`. */
size_t twi_repack_bytes(const twi_kernel *kernel, int dim);

/* Makes the copies, and gives the job that reads them: the same one, or one in `room`. */
const twi_job *twi_repack(const twi_job *job, int dim, twi_repacked *room);

#endif
