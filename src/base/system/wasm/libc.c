/* The parts of the C library that JavaScript has already, or that mean nothing there. With these
 * defined, the link leaves out wasi-libc's, and their tables. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#ifdef __wasm__

#define FROM_MATH(name) __attribute__((import_module("Math"), import_name(#name)))
FROM_MATH(exp) double twi_js_exp(double x);
FROM_MATH(expm1) double twi_js_expm1(double x);
FROM_MATH(log) double twi_js_log(double x);
FROM_MATH(log1p) double twi_js_log1p(double x);
FROM_MATH(pow) double twi_js_pow(double x, double y);

double exp(double x) { return twi_js_exp(x); }
double expm1(double x) { return twi_js_expm1(x); }
double log(double x) { return twi_js_log(x); }
float logf(float x) { return (float)twi_js_log(x); }
double log1p(double x) { return twi_js_log1p(x); }

/* JavaScript gives NaN in these cases. */
double pow(double x, double y) { return x == 1 || (x == -1 && isinf(y)) ? 1 : twi_js_pow(x, y); }

/* There is no environment, so the code that acts on variables falls away too. */
char *getenv(const char *name) {
    (void)name;
    return NULL;
}

/* Only printf's %m asks, as there are no system calls to fail. */
char *strerror(int code) {
    (void)code;
    return "system error";
}

#endif
