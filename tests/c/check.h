/* A small test harness. A test program is a list of cases:
 *
 *     static void adds(void) { CHECK_INT(1 + 1, 2); }
 *     CHECK_MAIN(CASE(adds))
 *
 * With arguments, it runs only the cases whose names contain one of them.
 */
#ifndef TESTS_CHECK_H
#define TESTS_CHECK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#if defined(__MINGW32__) && !defined(__clang__)
#define CHECK_PRINTF(at) __attribute__((format(gnu_printf, at, (at) + 1)))
#else
#define CHECK_PRINTF(at) __attribute__((format(printf, at, (at) + 1)))
#endif

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

typedef struct check_case {
    const char *name;
    void (*run)(void);
} check_case;

#define CASE(function) {#function, function}
#define CHECK_MAIN(...)                                                                            \
    int main(int argc, char **argv) {                                                              \
        static const check_case cases[] = {__VA_ARGS__};                                           \
        return check_run(cases, COUNT(cases), argc, argv);                                         \
    }

/* Each check says whether it held. A failure marks the case, which goes on. */
#define CHECK_HERE __FILE__, __LINE__
#define CHECK(condition) ((condition) ? true : check_fail(CHECK_HERE, "%s", #condition))
#define CHECK_INT(got, want) check_int(CHECK_HERE, #got, (int64_t)(got), (int64_t)(want))
#define CHECK_NEAR(got, want, relative, absolute)                                                  \
    check_near(CHECK_HERE, #got, got, want, relative, absolute)
#define CHECK_TEXT(got, want) check_text(CHECK_HERE, #got, got, want)
#define CHECK_CONTAINS(got, part) check_contains(CHECK_HERE, #got, got, part)
#define FAIL(...) check_fail(CHECK_HERE, __VA_ARGS__)

/* Leaves the calling function unless the condition holds. */
#define REQUIRE(condition)                                                                         \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            check_fail(CHECK_HERE, "%s", #condition);                                              \
            return;                                                                                \
        }                                                                                          \
    } while (0)

/* Names what a loop is trying. Failures print it until the next note or case. */
void check_note(const char *format, ...) CHECK_PRINTF(1);

/* Call `cleanup(data)` after the current case, or after the last one. Later ones run first. */
void check_defer(void (*cleanup)(void *), void *data);
void check_defer_to_end(void (*cleanup)(void *), void *data);

/* Zeroed memory that lasts until the case ends. */
void *check_alloc(size_t count, size_t size);

/* Whether |got - want| <= relative * |want| + absolute. NaN and infinities must match. */
bool check_is_close(double got, double want, double relative, double absolute);

/* Supplied by support.c: whether the device under test can run here, and whether a case is for it.
 */
bool check_host_suits(void);
bool check_case_applies(const char *name);

/* For the macros above. check_fail returns false. */
int check_run(const check_case *cases, size_t count, int argc, char **argv);
bool check_fail(const char *file, int line, const char *format, ...) CHECK_PRINTF(3);
bool check_int(const char *file, int line, const char *what, int64_t got, int64_t want);
bool check_near(const char *file, int line, const char *what, double got, double want,
                double relative, double absolute);
bool check_text(const char *file, int line, const char *what, const char *got, const char *want);
bool check_contains(const char *file, int line, const char *what, const char *got,
                    const char *part);

#ifdef __cplusplus
}
#endif

#endif
