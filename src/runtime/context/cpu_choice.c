#include "runtime/context/cpu_choice.h"

#include "base/system/environment.h"
#include "base/threads/threads.h"
#include "cpu/cpu.h"
#include "cpu/simd.h"

#include <stdlib.h>
#include <string.h>

static tnw_status default_threads(int *threads, twi_error *error) {
    const char *text = twi_getenv("TENWEFT_THREADS");
    if (!text || !*text) {
        int usable = twi_usable_processors();
        *threads = usable < TWI_MOST_THREADS ? usable : TWI_MOST_THREADS;
        return TNW_OK;
    }
    char *end;
    long count = strtol(text, &end, 10);
    if (*end || count < 1 || count > TWI_MOST_THREADS)
        return twi_fail(error, TNW_ERROR_VALUE,
                        "open: TENWEFT_THREADS must be a number from 1 to %d, not '%s'",
                        TWI_MOST_THREADS, text);
    *threads = (int)count;
    return TNW_OK;
}

static tnw_status choose_simd(const twi_simd **simd, twi_error *error) {
    const char *name = twi_getenv("TENWEFT_CPU_ISA");
    for (int i = 0; (*simd = twi_simd_available(i)); i++)
        if (!name || !*name || !strcmp(name, (*simd)->name))
            return TNW_OK;
    return twi_fail(error, TNW_ERROR_DEVICE,
                    "open: TENWEFT_CPU_ISA is '%s', but of baseline, avx2 and avx512 this "
                    "processor runs those up to %s",
                    name, twi_simd_available(0)->name);
}

tnw_status twi_open_chosen_cpu(const tnw_options *options, twi_backend **backend,
                               twi_error *error) {
    int threads = options->threads;
    if (threads == 0)
        TWI_TRY(default_threads(&threads, error));
    const twi_simd *simd;
    TWI_TRY(choose_simd(&simd, error));
    return twi_cpu_open(backend, threads, simd, error);
}
