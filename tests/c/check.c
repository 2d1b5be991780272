#include "check.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_PRINTED_FAILURES = 20 };

typedef struct deferred {
    struct deferred *next;
    void (*cleanup)(void *);
    void *data;
} deferred;

static deferred *after_case, *after_all;
static int failures;
static char note[256];

static void *allocate(size_t count, size_t size) {
    void *memory = calloc(count ? count : 1, size ? size : 1);
    if (!memory) {
        puts("the test ran out of memory");
        exit(EXIT_FAILURE);
    }
    return memory;
}

static void push(deferred **list, void (*cleanup)(void *), void *data) {
    deferred *entry = allocate(1, sizeof *entry);
    *entry = (deferred){*list, cleanup, data};
    *list = entry;
}

static void clean_up(deferred **list) {
    while (*list) {
        deferred *entry = *list;
        *list = entry->next;
        entry->cleanup(entry->data);
        free(entry);
    }
}

void check_defer(void (*cleanup)(void *), void *data) { push(&after_case, cleanup, data); }
void check_defer_to_end(void (*cleanup)(void *), void *data) { push(&after_all, cleanup, data); }

void *check_alloc(size_t count, size_t size) {
    void *memory = allocate(count, size);
    check_defer(free, memory);
    return memory;
}

void check_note(const char *format, ...) {
    va_list args;
    va_start(args, format);
    vsnprintf(note, sizeof note, format, args);
    va_end(args);
}

bool check_fail(const char *file, int line, const char *format, ...) {
    if (++failures > MAX_PRINTED_FAILURES)
        return false;
    printf("  %s:%d: %s%s", file, line, note, note[0] ? ": " : "");
    va_list args;
    va_start(args, format);
    vprintf(format, args);
    va_end(args);
    putchar('\n');
    fflush(stdout);
    return false;
}

bool check_is_close(double got, double want, double relative, double absolute) {
    if (isnan(want))
        return isnan(got);
    if (isinf(want))
        return got == want;
    return fabs(got - want) <= relative * fabs(want) + absolute;
}

bool check_int(const char *file, int line, const char *what, int64_t got, int64_t want) {
    return got == want ||
           check_fail(file, line, "%s is %" PRId64 ", not %" PRId64, what, got, want);
}

bool check_near(const char *file, int line, const char *what, double got, double want,
                double relative, double absolute) {
    return check_is_close(got, want, relative, absolute) ||
           check_fail(file, line, "%s is %.9g, not %.9g", what, got, want);
}

bool check_text(const char *file, int line, const char *what, const char *got, const char *want) {
    return (got && strcmp(got, want) == 0) ||
           check_fail(file, line, "%s is \"%s\", not \"%s\"", what, got ? got : "(null)", want);
}

bool check_contains(const char *file, int line, const char *what, const char *got,
                    const char *part) {
    return (got && strstr(got, part)) ||
           check_fail(file, line, "%s is \"%s\", without \"%s\"", what, got ? got : "(null)", part);
}

static bool is_selected(const char *name, int argc, char **argv) {
    for (int i = 1; i < argc; i++)
        if (strstr(name, argv[i]))
            return true;
    return argc < 2;
}

static bool passes(const check_case *test) {
    failures = 0;
    note[0] = '\0';
    test->run();
    clean_up(&after_case);
    printf("%s %s\n", failures ? "FAIL" : "ok  ", test->name);
    fflush(stdout);
    return failures == 0;
}

int check_run(const check_case *cases, size_t count, int argc, char **argv) {
    if (!check_host_suits())
        return 77; /* CTest reports this as not run */
    int passed = 0, failed = 0;
    for (size_t i = 0; i < count; i++) {
        if (!is_selected(cases[i].name, argc, argv) || !check_case_applies(cases[i].name))
            continue;
        if (passes(&cases[i]))
            passed++;
        else
            failed++;
    }
    clean_up(&after_all);
    printf("%d passed, %d failed\n", passed, failed);
    return passed > 0 && failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
