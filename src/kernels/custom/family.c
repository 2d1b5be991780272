/* The custom family: a user's own WGSL. A call brings its shader, which gpu/custom runs. The other
 * files of this folder read that shader, and rewrite it to fit the device. */
#include "plan/family.h"

const twi_family twi_custom_family = {.name = "custom", .noun = "a custom kernel"};
