/* The CPU back end. Its work is done by the time a call returns. */
#ifndef TWI_CPU_CPU_H
#define TWI_CPU_CPU_H

#include "cpu/simd.h"
#include "plan/backend.h"

tnw_status twi_cpu_open(twi_backend **backend, int threads, const twi_simd *simd, twi_error *error);

#endif
