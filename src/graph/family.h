/* What a node says of the kernel that computes it. plan/family.h has the descriptors. */
#ifndef TWI_GRAPH_FAMILY_H
#define TWI_GRAPH_FAMILY_H

#include <stdint.h>

typedef enum twi_family_id {
#define FAMILY(id, name) TWI_FAMILY_##id,
#include "graph/family_table.h"
#undef FAMILY
    TWI_FAMILY_COUNT
} twi_family_id;

/* Numbers that only the family understands, such as attention's scale. It names the indices. */
typedef struct twi_attributes {
    double real[3];
    int64_t integer[4];
} twi_attributes;

#endif
