/* Checks what a run is given, and makes values of it. */
#include "base/strings/quote.h"
#include "onnx/ops/math/integers.h"
#include "onnx/run/job.h"
#include "runtime/front_end.h"

#include <stdlib.h>
#include <string.h>

/* What a slot takes. Symbols are not checked, as exporters give one name to different sizes. */
typedef struct wanted {
    onnx_type type;
    tnw_onnx_port port;
} wanted;

static wanted wanted_by(const onnx_slot *slot) {
    if (slot->port && slot->port->port.dtype)
        return (wanted){(onnx_type)slot->port->type, slot->port->port};
    const onnx_value *value = slot->constant->value;
    const onnx_type_info *info = onnx_type_of(value->type);
    return (wanted){value->type,
                    {slot->name, info->name, info->dtype, value->shape.rank, value->shape.size}};
}

static void show_port(twi_text *text, const tnw_onnx_port *port) {
    twi_text_printf(text, "%s %s", port->type, port->rank < 0 ? "of any shape" : "[");
    for (int axis = 0; axis < port->rank; axis++) {
        const char *symbol = port->symbols ? port->symbols[axis] : NULL;
        twi_quoted quoted = twi_quote(symbol ? symbol : "?");
        twi_text_add(text, axis ? ", " : "");
        if (port->shape[axis] >= 0)
            twi_text_printf(text, "%lld", (long long)port->shape[axis]);
        else
            twi_text_append(text, quoted.text + 1, strlen(quoted.text) - 2);
    }
    twi_text_add(text, port->rank < 0 ? "" : "]");
}

/* `given` is NULL if the input is missing. */
static tnw_status refuse(tnw_onnx_job *job, tnw_status code, const tnw_onnx_port *port,
                         const char *dtype, const onnx_shape *given) {
    twi_text text = {0};
    twi_text_printf(&text, "the input %s %s ", twi_quote(port->name).text,
                    given ? "must be" : "is missing: it is");
    show_port(&text, port);
    if (given) {
        twi_text_add(&text, ", not ");
        show_port(&text, &(tnw_onnx_port){NULL, dtype, TNW_NO_DTYPE, given->rank, given->size});
    }
    tnw_status status = text.failed ? twi_out_of_memory(&job->error)
                                    : twi_fail(&job->error, code, "%s", text.chars);
    twi_text_free(&text);
    return status;
}

static tnw_status refuse_name(tnw_onnx_job *job, const char *name) {
    const tnw_onnx_info *info = &job->model->info;
    twi_text names = {0};
    for (int i = 0; i < info->input_count && names.length < sizeof job->error.message; i++)
        twi_text_printf(&names, "%s%s", i ? ", " : "", twi_quote(info->inputs[i].name).text);
    twi_fail(&job->error, TNW_ERROR_VALUE, "the model has no input or weight %s; its inputs are %s",
             twi_quote(name).text, names.chars ? names.chars : "none");
    twi_text_free(&names);
    return TNW_ERROR_VALUE;
}

static bool fits_shape(const tnw_onnx_port *port, const onnx_shape *shape) {
    for (int axis = 0; port->rank == shape->rank && axis < port->rank; axis++)
        if (port->shape[axis] >= 0 && port->shape[axis] != shape->size[axis])
            return false;
    return port->rank < 0 || port->rank == shape->rank;
}

/* Another width is converted, and bool counts as an integer; another kind is likely a mistake. */
static bool fits_type(onnx_type type, onnx_type given, int64_t count) {
    return given && (!count || (type == ONNX_BOOL ? given == ONNX_BOOL
                                                  : onnx_is_float(type) == onnx_is_float(given)));
}

static tnw_status check_range(tnw_onnx_job *job, const wanted *w, onnx_type given, const void *data,
                              int64_t count) {
    const onnx_type_info *info = onnx_type_of(w->type);
    for (int64_t i = 0; onnx_is_integer(w->type) && given != w->type && i < count; i++) {
        int64_t number = onnx_decode(given, data, i).integer;
        if (number < info->low || number > info->high || (given == ONNX_UINT64 && number < 0))
            return twi_fail(&job->error, TNW_ERROR_VALUE,
                            "element %lld of the input %s is out of range for %s", (long long)i,
                            twi_quote(w->port.name).text, info->name);
    }
    return TNW_OK;
}

static tnw_status take_numbers(tnw_onnx_job *job, onnx_value *value, onnx_type given,
                               const void *data) {
    if (!onnx_value_reserve(value))
        return twi_out_of_memory(&job->error);
    for (int64_t i = 0; i < value->count; i++)
        value->numbers[i] = onnx_convert(onnx_decode(given, data, i), given, value->type);
    return TNW_OK;
}

static tnw_status take_tensor(tnw_onnx_job *job, const wanted *w, onnx_value *value,
                              tnw_tensor *t) {
    tnw_dtype dtype = tnw_tensor_dtype(t);
    bool is_half = dtype == TNW_F16 || dtype == TNW_BF16;
    if (onnx_is_integer(w->type) && dtype != TNW_BOOL && value->count)
        t = onnx_within_type(t, w->type);
    if (!is_half || w->port.dtype != TNW_F32) /* A half stays small. */
        t = tnw_cast(t, w->port.dtype);
    if (tnw_tensor_status(t) != TNW_OK)
        return twi_fail(&job->error, tnw_tensor_status(t), "the input %s: %s",
                        twi_quote(w->port.name).text, tnw_tensor_error(t));
    value->tensor = tnw_retain(t);
    return TNW_OK;
}

static tnw_status take_data(tnw_onnx_job *job, const onnx_slot *slot, const wanted *w,
                            onnx_value *value, const tnw_onnx_input *input) {
    onnx_type given = onnx_type_with(input->dtype);
    if (value->count && !input->data)
        return twi_fail(&job->error, TNW_ERROR_VALUE, "the input %s has neither a tensor nor data",
                        twi_quote(slot->name).text);
    TWI_TRY(check_range(job, w, given, input->data, value->count));
    if (slot->on_host && value->count <= ONNX_MOST_HOST_NUMBERS)
        return take_numbers(job, value, given, input->data);
    tnw_tensor *t = tnw_from_host(job->ctx, input->dtype, input->shape, input->rank, input->data);
    if (tnw_tensor_status(t) != TNW_ERROR_VALUE || onnx_type_of(given)->bits < 64)
        return take_tensor(job, w, value, t);
    /* What 32 bits cannot hold may yet saturate. */
    twi_error error;
    TWI_TRY(take_numbers(job, value, given, input->data));
    if (onnx_value_upload(job->ctx, value, &error) != TNW_OK)
        return twi_fail(&job->error, error.code, "the input %s: %s", twi_quote(slot->name).text,
                        error.message);
    onnx_value_forget(value);
    return TNW_OK;
}

static tnw_status read_shape(tnw_onnx_job *job, const tnw_onnx_input *input, onnx_shape *shape) {
    tnw_tensor *t = input->tensor;
    if (t && tnw_tensor_status(t) != TNW_OK)
        return twi_fail(&job->error, tnw_tensor_status(t), "%s", tnw_tensor_error(t));
    if (t && tnw_tensor_context(t) != job->ctx)
        return twi_fail(&job->error, TNW_ERROR_VALUE,
                        "the input %s is on another device than the model",
                        twi_quote(input->name).text);
    bool is_valid =
        t || (input->rank >= 0 && input->rank <= TNW_MAX_RANK && (input->shape || !input->rank));
    *shape = t ? onnx_shape_of(t) : (onnx_shape){is_valid ? input->rank : 0};
    for (int axis = 0; !t && axis < shape->rank; axis++)
        shape->size[axis] = input->shape[axis];
    if (is_valid && onnx_count(shape) >= 0)
        return TNW_OK;
    return twi_fail(&job->error, TNW_ERROR_VALUE,
                    "the input %s has a shape that no tensor can have",
                    twi_quote(input->name).text);
}

static tnw_status bind_input(tnw_onnx_job *job, const tnw_onnx_input *input) {
    const char *name = input->name ? input->name : "";
    onnx_slot *slot = input->name ? twi_map_get(&job->model->by_name, name, strlen(name)) : NULL;
    onnx_shape shape;
    if (!slot)
        return refuse_name(job, name);
    if (job->values[slot->index])
        return twi_fail(&job->error, TNW_ERROR_VALUE, "the input %s is given twice",
                        twi_quote(name).text);
    TWI_TRY(read_shape(job, input, &shape));
    wanted w = wanted_by(slot);
    tnw_dtype dtype = input->tensor ? tnw_tensor_dtype(input->tensor) : input->dtype;
    onnx_type given = onnx_type_with(dtype);
    if (!fits_shape(&w.port, &shape) || !fits_type(w.type, given, onnx_count(&shape)))
        return refuse(job, TNW_ERROR_VALUE, &w.port,
                      given ? onnx_type_of(given)->name : tnw_dtype_name(dtype), &shape);
    onnx_value *value = job->values[slot->index] = onnx_value_new(w.type, &shape);
    if (!value || !TWI_PUSH(job->given, slot))
        return twi_out_of_memory(&job->error);
    job->replaces |= slot->constant != NULL;
    return input->tensor ? take_tensor(job, &w, value, input->tensor)
                         : take_data(job, slot, &w, value, input);
}

static int by_index(const void *left, const void *right) {
    const onnx_slot *a = *(onnx_slot *const *)left, *b = *(onnx_slot *const *)right;
    return (a->index > b->index) - (a->index < b->index);
}

tnw_status onnx_bind_inputs(tnw_onnx_job *job, const tnw_onnx_input *inputs, int count) {
    if (count < 0 || (count && !inputs))
        return twi_fail(&job->error, TNW_ERROR_VALUE, "the inputs are NULL");
    for (int i = 0; i < count; i++)
        TWI_TRY(bind_input(job, &inputs[i]));
    onnx_slots slots = job->model->graph.inputs;
    for (int i = 0; i < slots.count; i++)
        if (!onnx_job_value(job, slots.items[i]))
            return refuse(job, TNW_ERROR_VALUE, &slots.items[i]->port->port, NULL, NULL);
    if (job->given.count)
        qsort((void *)job->given.items, job->given.count, sizeof(onnx_slot *), by_index);
    return TNW_OK;
}
