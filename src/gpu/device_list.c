/* Listing adapters, without opening any. */
#include "base/system/float_mode.h"
#include "gpu/driver/driver.h"

#include <stdlib.h>

struct tnw_device_list {
    twi_driver *driver;
    twi_error error;
};

static const tnw_device_list no_memory_list = {NULL, {TNW_ERROR_MEMORY, "out of host memory"}};

tnw_device_list *tnw_list_devices(void) {
    tnw_device_list *list = calloc(1, sizeof *list);
    if (!list)
        return (tnw_device_list *)&no_memory_list;
    TWI_IN_DEFAULT_MODE(twi_driver_create(&list->driver, &list->error));
    if (list->error.code == TNW_ERROR_UNSUPPORTED) /* Without a runtime the list is just empty. */
        list->error.code = TNW_OK;
    return list;
}

const char *tnw_device_list_error(const tnw_device_list *list) {
    if (!list)
        return "the list is NULL";
    return list->error.code ? list->error.message : NULL;
}

int tnw_device_list_count(const tnw_device_list *list) {
    return list && list->driver ? list->driver->adapter_count : 0;
}

const tnw_device_info *tnw_device_list_at(const tnw_device_list *list, int index) {
    if (index < 0 || index >= tnw_device_list_count(list))
        return NULL;
    return &list->driver->adapters[index].info;
}

void tnw_device_list_free(tnw_device_list *list) {
    if (list && list != &no_memory_list) {
        TWI_IN_DEFAULT_MODE(twi_driver_destroy(list->driver));
        free(list);
    }
}
