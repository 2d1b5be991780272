#include "base/system/system.h"

tnw_status twi_save_bytes(const char *path, const void *data, size_t bytes, twi_error *error) {
    twi_output *output = twi_output_open(path, error);
    bool saved = output && twi_output_write(output, data, bytes, error) == TNW_OK &&
                 twi_output_commit(output, error) == TNW_OK;
    twi_output_close(output);
    return saved ? TNW_OK : error->code;
}
