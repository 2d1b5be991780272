#include "cli/console.h"

#ifndef _WIN32
#include <unistd.h>

bool console_is_terminal(FILE *stream) { return isatty(fileno(stream)); }
int console_read(void) { return getchar(); }
bool console_has_ended(void) { return feof(stdin); }

#else
#include "base/strings/utf8.h"
#include "base/system/windows/windows.h"
#include "cli/cli.h"

#include <fcntl.h>
#include <io.h>
#include <string.h>

static HANDLE handle_of(FILE *stream) { return (HANDLE)_get_osfhandle(_fileno(stream)); }

static bool is_console[3]; /* by descriptor, as they were at the start */

bool console_is_terminal(FILE *stream) { return is_console[_fileno(stream)]; }

/* ---- Input ---- */

enum { LINE_CHARS = 4096, CTRL_Z = 26 };

static struct {
    char bytes[3 * (LINE_CHARS + 1)];
    int next, count;
    bool has_ended;
} typed;

/* 0 at the end. Ctrl-C cuts a read short, which is no end. */
static DWORD read_wide(wchar_t *wide, DWORD room) {
    DWORD count;
    do {
        count = 0;
        SetLastError(ERROR_SUCCESS);
        ReadConsoleW(handle_of(stdin), wide, room, &count, NULL);
    } while (!count && GetLastError() == ERROR_OPERATION_ABORTED);
    return count;
}

/* A console's narrow calls lose what is outside ASCII, even under the code page of UTF-8. */
static void read_typed(void) {
    wchar_t wide[LINE_CHARS + 1];
    DWORD count = read_wide(wide, LINE_CHARS);
    if (count && IS_HIGH_SURROGATE(wide[count - 1]))
        count += read_wide(wide + count, 1);
    typed.has_ended = !count || wide[0] == CTRL_Z;
    typed.next = 0;
    typed.count = WideCharToMultiByte(CP_UTF8, 0, wide, (int)count, typed.bytes,
                                      (int)sizeof typed.bytes, NULL, NULL);
}

int console_read(void) {
    if (!console_is_terminal(stdin))
        return getchar();
    if (!typed.has_ended && typed.next == typed.count)
        read_typed();
    return typed.has_ended ? EOF : (unsigned char)typed.bytes[typed.next++];
}

bool console_has_ended(void) { return typed.has_ended || feof(stdin); }

/* ---- Output ---- */

/* The C library writes a byte at a time, which not every console puts together again. So streams
 * that lead to the console go through one pipe, to a thread that writes whole characters. */
static struct {
    HANDLE console, pipe, thread;
} shown;

static DWORD WINAPI show_output(void *unused) {
    char bytes[LINE_CHARS];
    wchar_t wide[LINE_CHARS];
    int held = 0;
    (void)unused;
    for (DWORD got; ReadFile(shown.pipe, bytes + held, LINE_CHARS - (DWORD)held, &got, NULL);) {
        held += (int)got;
        int whole = held - (int)twi_utf8_unfinished(bytes, (size_t)held);
        int count = MultiByteToWideChar(CP_UTF8, 0, bytes, whole, wide, LINE_CHARS);
        WriteConsoleW(shown.console, wide, (DWORD)count, &got, NULL);
        held -= whole;
        memmove(bytes, bytes + whole, (size_t)held);
    }
    return 0;
}

static void lead_to(FILE *stream, int pipe) {
    if (!console_is_terminal(stream))
        return;
    _dup2(pipe, _fileno(stream));
    setvbuf(stream, NULL, _IONBF, 0);
    /* A child would keep it open. */
    SetHandleInformation(handle_of(stream), HANDLE_FLAG_INHERIT, 0);
}

static void start_output(void) {
    FILE *stream = console_is_terminal(stdout) ? stdout : stderr;
    int ends[2];
    DWORD mode;
    if (!GetConsoleMode(handle_of(stream), &mode) || _pipe(ends, 0, _O_TEXT | _O_NOINHERIT) != 0)
        return;
    shown.console = (HANDLE)_get_osfhandle(_dup(_fileno(stream)));
    shown.pipe = (HANDLE)_get_osfhandle(ends[0]);
    SetConsoleMode(shown.console, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING); /* for faint text */
    shown.thread = CreateThread(NULL, 0, show_output, NULL, 0, NULL);
    if (shown.thread) {
        lead_to(stdout, ends[1]);
        lead_to(stderr, ends[1]);
    }
    _close(ends[1]);
}

static void finish_output(void) {
    if (!shown.thread)
        return;
    for (int descriptor = 1; descriptor <= 2; descriptor++)
        if (is_console[descriptor])
            _close(descriptor);
    WaitForSingleObject(shown.thread, INFINITE);
}

/* ---- Starting ---- */

static void set_up(void) {
    for (int descriptor = 0; descriptor <= 2; descriptor++) /* _isatty would count NUL too. */
        is_console[descriptor] = GetConsoleMode((HANDLE)_get_osfhandle(descriptor), &(DWORD){0});
    start_output();
    _setmode(_fileno(stdin), _O_BINARY); /* As text, a file would end at its first Ctrl-Z. */
    /* It takes the working folder's place in the runtimes' search for DXC. */
    wchar_t system[MAX_PATH];
    if (GetSystemDirectoryW(system, MAX_PATH))
        SetDllDirectoryW(system);
}

#ifdef __MINGW32__
int _dowildcard = 0; /* MinGW's switch: the * of an expression is no pattern for files. */
#endif

int console_run(int (*program)(int argc, char **argv), int argc, wchar_t **argv) {
    char **args = calloc((size_t)argc + 1, sizeof *args);
    int count = 0;
    while (args && count < argc && (args[count] = twi_narrow(argv[count])) != NULL)
        count++;
    set_up();
    int code = count == argc ? program(argc, args) : cli_fail(CLI_FAILED, "out of memory");
    finish_output();
    while (count)
        free(args[--count]);
    free(args);
    return code;
}
#endif
