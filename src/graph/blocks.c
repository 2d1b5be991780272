#include "graph/blocks.h"

#include <string.h>

enum { MAX_FIELDS = 4 };

typedef struct block_field {
    int bytes;
    int in_group; /* where the first block's field starts */
} block_field;

/* Each format's fields, in the order of the file's block. */
static const block_field layouts[][MAX_FIELDS] = {
    [TNW_Q4_0 - TNW_Q4_0] = {{2, 0}, {16, 16}},
};

static void move_blocks(tnw_dtype dtype, const char *from, char *to, int64_t count, bool packing) {
    const twi_dtype_info *info = twi_dtype(dtype);
    const block_field *fields = layouts[dtype - TNW_Q4_0];
    int64_t per_group = info->group_elements / info->block_elements;
    int64_t in_file = 0;
    for (int64_t block = 0; block < count / info->block_elements; block++) {
        int64_t group = block / per_group * info->group_bytes;
        for (int f = 0; f < MAX_FIELDS && fields[f].bytes; f++) {
            int64_t on_device = group + fields[f].in_group + block % per_group * fields[f].bytes;
            memcpy(to + (packing ? on_device : in_file), from + (packing ? in_file : on_device),
                   (size_t)fields[f].bytes);
            in_file += fields[f].bytes;
        }
    }
}

void twi_pack_blocks(tnw_dtype dtype, const void *blocks, void *groups, int64_t count) {
    memset(groups, 0, (size_t)twi_device_bytes(dtype, count));
    move_blocks(dtype, blocks, groups, count, true);
}

void twi_unpack_blocks(tnw_dtype dtype, const void *groups, void *blocks, int64_t count) {
    move_blocks(dtype, groups, blocks, count, false);
}
