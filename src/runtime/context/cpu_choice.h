/* Opening the CPU back end as the options and the environment ask. */
#ifndef TWI_RUNTIME_CONTEXT_CPU_CHOICE_H
#define TWI_RUNTIME_CONTEXT_CPU_CHOICE_H

#include "plan/backend.h"

enum { TWI_MOST_THREADS = 1024 };

tnw_status twi_open_chosen_cpu(const tnw_options *options, twi_backend **backend, twi_error *error);

#endif
