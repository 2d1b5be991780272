#include "plan/family.h"

const twi_family *const twi_families[TWI_FAMILY_COUNT] = {
#define FAMILY(id, name) &twi_##name##_family,
#include "graph/family_table.h"
#undef FAMILY
};
