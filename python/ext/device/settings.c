/* The C functions that give no more than a status. Each takes one row of the table. */
#include "core.h"

#define CTX c.device->ctx
#define VALUE(type) (type) c.args[1].integer
#define POINTER(i) c.args[i].pointer

/* How a row's function ends. */
#define ALWAYS(call) call
#define CHECKED(call) status = (call)

/* The name, the signature as in core.h, whether it can fail, and the C arguments. */
/* clang-format off */
#define FUNCTIONS(X) \
    X(set_fusion, "Db", ALWAYS, CTX, VALUE(bool)) \
    X(set_int8_activations, "Db", ALWAYS, CTX, VALUE(bool)) \
    X(set_pipeline_cache_size, "Dl", ALWAYS, CTX, VALUE(size_t)) \
    X(set_pool_bytes, "Dl", ALWAYS, CTX, VALUE(uint64_t)) \
    X(set_memory_budget, "Dl", ALWAYS, CTX, VALUE(uint64_t)) \
    X(clear_pipeline_cache, "D", ALWAYS, CTX) \
    X(clear_pool, "D", ALWAYS, CTX) \
    X(reset_stats, "D", ALWAYS, CTX) \
    X(set_tune_on_first_use, "Db", ALWAYS, CTX, VALUE(bool)) \
    X(set_precision, "Dl", CHECKED, CTX, VALUE(tnw_precision)) \
    X(set_strategy, "Ds", CHECKED, CTX, POINTER(1)) \
    X(tuned_clear, "D", CHECKED, CTX) \
    X(tuned_import, "Ds", CHECKED, CTX, POINTER(1)) \
    X(profile_start, "D", CHECKED, CTX)
/* clang-format on */

#define DEFINE(name, signature, outcome, ...)                                                      \
    static PyObject *call_##name(PyObject *Py_UNUSED(module), PyObject *const *args,               \
                                 Py_ssize_t count) {                                               \
        call c;                                                                                    \
        if (!begin_call(&c, signature, args, count))                                               \
            return NULL;                                                                           \
        tnw_status status = TNW_OK;                                                                \
        WITHOUT_GIL(outcome(tnw_##name(__VA_ARGS__)));                                             \
        return finish_status(&c, status);                                                          \
    }
FUNCTIONS(DEFINE)

#define ROW(name, ...) METHOD(#name, call_##name, METH_FASTCALL),

bool add_settings_functions(PyObject *module) {
    static PyMethodDef functions[] = {FUNCTIONS(ROW){0}};
    return PyModule_AddFunctions(module, functions) == 0;
}
