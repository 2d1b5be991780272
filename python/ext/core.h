/* What the files of the module tenweft._core share. The GIL guards every field here. */
#ifndef TENWEFT_PYTHON_CORE_H
#define TENWEFT_PYTHON_CORE_H

#ifndef Py_LIMITED_API
#define Py_LIMITED_API 0x030A0000
#endif
#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <tenweft/tenweft.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

/* Python's slots hold functions as void *, a cast that ISO C allows only through an integer. */
#define SLOT(id, function) {id, (void *)(uintptr_t)(function)}
/* A field of a report, as a key and a value for Py_BuildValue's "sK". */
#define NUMBER(report, field) #field, (unsigned long long)(report)->field
#define METHOD(name, function, flags) {name, (PyCFunction)(void (*)(void))(function), flags, NULL}

/* ---- calls/errors.c ---- */

/* Raises the exception for `status`, unless a signal handler has raised one. Gives NULL. */
PyObject *raise_status(tnw_status status, const char *message);

/* The same, but what is not supported raises NotImplementedError. */
PyObject *raise_llm(tnw_status status, const char *message);

/* Raises TypeError, and gives false. */
bool wrong_type(const char *wanted, PyObject *got);

/* ---- tensor/dtype.c ---- */

bool add_dtypes(PyObject *module);
PyObject *dtype_object(tnw_dtype dtype);
bool parse_dtype(PyObject *object, tnw_dtype *out);
bool is_floating(tnw_dtype dtype);

/* ---- device/device.c ---- */

typedef struct Device {
    PyObject base;
    tnw_context *ctx;
    bool taken;                /* a thread has its turn */
    uint64_t turns;            /* how many have begun */
    struct waiter *line;       /* the threads that wait for one */
    unsigned long host;        /* the thread whose long call has paused for visitors, or 0 */
    bool door_is_open;         /* more of those may come */
    tnw_scope visit;           /* of the one that is in */
    uint64_t visitors_bytes;   /* what they have uploaded in this turn */
    unsigned long owner;       /* the thread that is using the context, or 0 */
    struct orphan *orphans;    /* released while it was locked; freed at the unlock */
    struct program *recording; /* its thread keeps the lock between calls */
    PyObject *captured;        /* by id, the older tensors that the recording has used */
    uint64_t recordings;       /* how many have begun */
    int callbacks;             /* how many calls into Python are under way inside a call */
    tnw_scope outermost;       /* ending it ends every open scope */
    tnw_variable *generator;   /* the default generator's state, or NULL */
    const char *disowned;      /* why a forked child must leave the context alone, or NULL */
    struct Device *next;       /* among the open ones */
    PyObject *weak_references;
} Device;

extern PyTypeObject *device_type;
bool add_devices(PyObject *module);
bool parse_device(PyObject *object, Device **out);

/* ---- device/lock.c ---- */

bool add_lock_functions(PyObject *module);

/* Fails in other threads once the interpreter has begun to exit. */
bool claim_driver(void);
bool is_exiting_thread(void);

/* False, with an exception, if a signal handler has raised one or this thread's work is cancelled.
 */
bool may_go_on(void);

/* Every use of a context lies between these. Locking may let other threads run, and they may
 * rebind a Tensor: read its handle afterwards. It then stays valid until the unlock. */
bool lock_device(Device *device);
void unlock_device(Device *device);

/* The same for a call that evaluates nothing, which so can visit during another's long one. */
struct call;
bool lock_for_visit(Device *device, const struct call *visit);

/* The device on which this thread is recording or in a callback, or NULL. */
Device *recording_device(void);

/* Keeps other threads out between calls. Reserve with the device locked, and end it unlocked. */
bool reserve_device(Device *device, struct program *recording);
void end_reservation(Device *device);

/* Calls Python from inside a call that has the lock. Only this thread can use the device. */
PyObject *call_back(Device *device, PyObject *function, PyObject *first, PyObject *second);

/* Releases something now, or at the next unlock. It never waits, so destructors can call it. */
void release_soon(Device *device, void (*release)(void *), void *resource);
void release_handle(Device *device, tnw_tensor *handle);

/* ---- device/line.c ---- */

/* Waits for a turn; or, unless `visit` is NULL, for a visit. In one, the device has a host. */
bool enter_device(Device *device, const struct call *visit);
void end_turn(Device *device);
void end_visit(Device *device);

/* For the owner, at a pause in a long call. */
void admit_visitors(Device *device);

/* ---- device/fork.c ---- */

bool add_fork_functions(PyObject *module);
void list_device(Device *device);
void unlist_device(Device *device);

/* Whether this thread has to stay out of the devices, as another is about to fork. */
bool must_wait_for_fork(void);

/* These let other threads run for a moment. A nap ends in may_go_on. */
void doze(void);
bool nap(void);

/* ---- transforms/program.c ---- */

/* Drops the device's recording unless it is complete, which gives the variables their values back.
 */
void abandon_recording(Device *device);

/* ---- tensor/tensor.c and operators.c ---- */

typedef struct Tensor {
    PyObject base;
    tnw_tensor *handle;     /* of a Variable, this tells only the shape and dtype */
    tnw_variable *variable; /* NULL in a plain Tensor */
    PyObject *lender;       /* what owns `variable`, if this does not */
    Device *device;
    PyObject *weak_references;
    uint64_t born;              /* its device's count of recordings at that time */
    uint64_t visited_turn;      /* the turn in which a visitor made it, or 0 */
    bool is_settled;            /* it is computed, or made from no other tensor */
    unsigned long long version; /* how often it was rebound */
    char unused;                /* nothing has used the value that it was last rebound to */
    char is_part;               /* indexing or transposing made it: NumPy would give a view */
} Tensor;

extern PyTypeObject *tensor_type, *variable_type;

#define OPERATOR_SLOT_COUNT 31
void fill_operator_slots(PyType_Slot *slots);

static inline bool is_tensor(PyObject *object) {
    return Py_TYPE(object) == tensor_type || Py_TYPE(object) == variable_type;
}
bool add_tensor_type(PyObject *module);

/* Makes a result the caller's to release, even in a callback or a visit, where a scope owns it. */
static inline tnw_tensor *own(const Device *device, tnw_tensor *result) {
    return device->callbacks || device->host ? tnw_retain(result) : result;
}

/* `x` as the result of an op that does nothing. */
static inline tnw_tensor *as_result(tnw_tensor *x) {
    return tnw_scope_return(tnw_scope_begin(tnw_tensor_context(x)), x);
}

/* Turns a result into a Tensor that owns it, or into an exception. It needs the lock. */
PyObject *wrap_tensor(Device *device, tnw_tensor *result);

/* The value now. It needs the lock, and is valid until the unlock. */
tnw_tensor *value_of(PyObject *tensor);

/* Unlocks the device, and turns a result into a Tensor that owns it, or into an exception. */
PyObject *unlock_and_wrap(Device *device, tnw_tensor *result);

/* Unlocks the device, and turns `results` into a list of Tensors that own them, or an exception. */
PyObject *unlock_and_wrap_all(Device *device, tnw_status status, tnw_tensor **results, int count);

/* Gives `self` the value of `other`, which is on the same device. */
bool rebind(Tensor *self, Tensor *other);

/* ---- tensor/variable.c ---- */

bool add_variable_type(PyObject *module);
void release_variable(void *variable);

/* A Variable that owns `variable`, or else keeps its `lender` alive. It needs the lock. */
PyObject *wrap_variable(Device *device, tnw_variable *variable, PyObject *lender);

/* The watched Tensor that this thread reads in place of a Variable, borrowed; or NULL. */
PyObject *stand_in_for(PyObject *variable);

/* Raises ValueError if this thread is differentiating by the Variable. */
bool check_assignable(PyObject *variable);

/* ---- calls/resource.c ---- */

/* An opaque Python object that owns a program or the like, and keeps its device open. If it cannot
 * be made, the resource is released. */
PyObject *wrap_resource(Device *device, void (*release)(void *), void *resource);

/* Gives NULL and TypeError unless `object` was wrapped with the same `release`. */
void *unwrap_resource(PyObject *object, void (*release)(void *), Device **device);

/* ---- calls/call.c ---- */

#define MAX_ARGUMENTS 16
#define MAX_INTEGERS (3 * TNW_MAX_RANK)

/* One converted argument. A signature has a letter for each:
 *
 *   T tensor      O tensor or number   L sequence of tensors   D device   Y dtype
 *   i int         l int64_t            n int64_t or None       b bool     d double
 *   s string      p address            I integers              A I or None
 *   N sequence of n   t T or None      V Variable   v V or None   W sequence of V
 *   y Y or None
 */
typedef struct argument {
    enum { PLAIN, TENSOR, TENSORS, VARIABLES, TYPED, INTEGER, HUGE_INTEGER, REAL } kind;
    tnw_dtype dtype;  /* of a TYPED number, which unlike the others keeps it */
    PyObject *object; /* a Tensor, or a tuple of them that the call owns */
    tnw_tensor *tensor;
    tnw_tensor **tensors;
    tnw_variable *variable;
    tnw_variable **variables;
    int64_t integer;
    double real;
    const void *pointer;
    int count;
    int64_t integers[MAX_INTEGERS];
} argument;

typedef struct call {
    Device *device;
    int count;
    bool is_source; /* it is lazy, and takes no tensor */
    argument args[MAX_ARGUMENTS];
} call;

/* Converts the arguments and locks their device. On success, unlock the device and then call
 * end_call, which may run finalizers. */
bool begin_call(call *c, const char *signature, PyObject *const *args, Py_ssize_t count);
void end_call(call *c);

/* The same for a call that only uploads or builds lazy tensors. */
bool begin_lazy_call(call *c, const char *signature, PyObject *const *args, Py_ssize_t count);

/* Unlocks, ends the call, and gives `result` as a Tensor or an exception. */
PyObject *finish_call(call *c, tnw_tensor *result);

/* The same, and marks the Tensor as a part of another. */
PyObject *finish_part(call *c, tnw_tensor *result);

/* The same, with a tuple for several results. */
PyObject *finish_results(call *c, tnw_status status, tnw_tensor **results, int count);

/* The same, with None for success. */
PyObject *finish_status(call *c, tnw_status status);

/* Zeroed room for a call's results, to free with PyMem_Free; or NULL with an exception. */
tnw_tensor **allocate_results(int count);

/* 1 for a Python or NumPy number, 0 for anything else, and -1 with an exception. */
int is_number(PyObject *object);

/* ---- The files of functions ---- */

bool add_generated_functions(PyObject *module); /* from api/ops.py */
bool add_tensor_functions(PyObject *module);
bool add_array_functions(PyObject *module);
bool add_evaluation_functions(PyObject *module);
/* The UTF-8 of a tuple's strings, in a list to free with PyMem_Free; or NULL. */
const char **borrow_strings(PyObject *tuple);
bool add_file_functions(PyObject *module);
bool add_file_info_functions(PyObject *module);
bool add_folder_functions(PyObject *module);
bool add_llm_functions(PyObject *module);
bool add_onnx_functions(PyObject *module);
void close_onnx(void *model);
bool add_output_functions(PyObject *module);
bool add_task_functions(PyObject *module);
bool add_tokenizer_functions(PyObject *module);
/* An opaque owner of a new reference; or the exception of a tokenizer that failed to open. */
PyObject *wrap_tokenizer(const tnw_tokenizer *tokenizer);
bool add_dlpack_functions(PyObject *module);
bool add_program_functions(PyObject *module);
bool add_guard_functions(PyObject *module);
bool add_settings_functions(PyObject *module);
bool add_kernel_functions(PyObject *module);
bool add_transcriber_functions(PyObject *module);
bool add_tuning_functions(PyObject *module);
bool add_profile_functions(PyObject *module);
bool add_gradient_functions(PyObject *module);
bool add_optimizer_functions(PyObject *module);

/* Unlocks the device, and turns a status into None or an exception. */
PyObject *unlock_and_check(Device *device, tnw_status status);

/* Runs a statement that may take long, and that does not touch Python. */
#define WITHOUT_GIL(statement)                                                                     \
    do {                                                                                           \
        PyThreadState *saved = PyEval_SaveThread();                                                \
        statement;                                                                                 \
        PyEval_RestoreThread(saved);                                                               \
    } while (0)

/* ---- Text and bytes. These stand for the formats with a #, which not every Python takes alike. */

typedef struct span {
    const void *data;
    Py_ssize_t size;
} span;

/* For O&. It borrows the UTF-8 of a str, or bytes; None has no data. */
static inline int parse_span(PyObject *object, void *out) {
    span *to = out;
    *to = (span){0};
    if (object == Py_None)
        return true;
    if (PyUnicode_Check(object))
        return (to->data = PyUnicode_AsUTF8AndSize(object, &to->size)) != NULL;
    to->size = PyBytes_Size(object);
    return to->size >= 0 && (to->data = PyBytes_AsString(object)) != NULL;
}

static inline PyObject *wrap_text(const char *text, size_t size) {
    return PyUnicode_FromStringAndSize(size ? text : "", (Py_ssize_t)size);
}

static inline PyObject *wrap_bytes(const void *data, size_t size) {
    return PyBytes_FromStringAndSize(size ? data : "", (Py_ssize_t)size);
}

#endif
