/* The public face of base's safe save: it keeps the first failure, with the path in its message. */
#include "io/file.h"

#include <stdlib.h>

struct tnw_output {
    twi_error error;
    twi_quoted path;
    twi_output *system; /* NULL after a failure or the commit */
};

static tnw_status close_if_failed(tnw_output *output, tnw_status status) {
    if (status != TNW_OK) {
        twi_prefix_path(&output->error, &output->path);
        twi_output_close(output->system);
        output->system = NULL;
    }
    return status;
}

static tnw_status check_open(tnw_output *output) {
    if (!output)
        return TNW_ERROR_MEMORY;
    if (!output->system && output->error.code == TNW_OK)
        twi_fail(&output->error, TNW_ERROR_VALUE, "output: it was committed already");
    return output->error.code;
}

tnw_output *tnw_output_open(const char *path) {
    tnw_output *output = calloc(1, sizeof *output);
    if (output && !path) {
        twi_fail(&output->error, TNW_ERROR_VALUE, "save: the path is NULL");
    } else if (output) {
        output->path = twi_quote(path);
        output->system = twi_output_open(path, &output->error);
        close_if_failed(output, output->error.code);
    }
    return output;
}

tnw_status tnw_output_write(tnw_output *output, const void *data, size_t bytes) {
    TWI_TRY(check_open(output));
    if (bytes && !data)
        return close_if_failed(output,
                               twi_fail(&output->error, TNW_ERROR_VALUE, "the data is NULL"));
    return close_if_failed(output, twi_output_write(output->system, data, bytes, &output->error));
}

tnw_status tnw_output_commit(tnw_output *output) {
    TWI_TRY(check_open(output));
    TWI_TRY(close_if_failed(output, twi_output_commit(output->system, &output->error)));
    twi_output_close(output->system);
    output->system = NULL;
    return TNW_OK;
}

const char *tnw_output_error(const tnw_output *output) {
    if (!output)
        return twi_no_memory.message;
    return output->error.code == TNW_OK ? NULL : output->error.message;
}

void tnw_output_close(tnw_output *output) {
    if (output)
        twi_output_close(output->system);
    free(output);
}
