/* What the files of the POSIX layer share. */
#ifndef TWI_BASE_SYSTEM_POSIX_POSIX_H
#define TWI_BASE_SYSTEM_POSIX_POSIX_H

#include "base/system/system.h"

/* macOS refuses a read or a write of 2 GiB or more. */
enum { TWI_MAX_TRANSFER_BYTES = 1 << 30 };

/* "cannot ACTION: ", and then errno's text, by which Python picks its exception. */
tnw_status twi_system_fail(twi_error *error, const char *action);

/* Gives one file the owner, group, mode, ACL and extended attributes of another, if it may. */
bool twi_copy_protection(int from, int to);

#endif
