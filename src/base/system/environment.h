/* Environment variables. */
#ifndef TWI_BASE_SYSTEM_ENVIRONMENT_H
#define TWI_BASE_SYSTEM_ENVIRONMENT_H

#include <stdlib.h>

/* As getenv, but the value is UTF-8 on Windows too. */
#ifdef _WIN32
const char *twi_getenv(const char *name);
#else
#define twi_getenv getenv
#endif

#endif
