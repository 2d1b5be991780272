/* What the files for Windows share. Its own text is UTF-16, and its narrow calls are not UTF-8. */
#ifndef TWI_BASE_SYSTEM_WINDOWS_WINDOWS_H
#define TWI_BASE_SYSTEM_WINDOWS_WINDOWS_H

#include "base/system/system.h"

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#include <stdlib.h>
#include <wchar.h>
#include <windows.h>

enum { TWI_MAX_PATH_CHARS = 32768 };
enum { TWI_SHARE_ALL = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE };

/* "cannot ACTION: " and the reason that GetLastError gives. */
tnw_status twi_system_fail(twi_error *error, const char *action);

/* A UTF-8 copy, to free; NULL if memory runs out. */
char *twi_narrow(const wchar_t *text);

/* The absolute path, to free, in a form that may pass MAX_PATH; or NULL with the error set. */
wchar_t *twi_wide_path(const char *path, twi_error *error);

/* One call reads or writes at most so much of what is left. */
static inline DWORD twi_next_piece(size_t left) { return left >> 30 ? 1 << 30 : (DWORD)left; }
#endif

#endif
