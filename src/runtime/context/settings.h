/* Presets, and settings from the environment. */
#ifndef TWI_RUNTIME_CONTEXT_SETTINGS_H
#define TWI_RUNTIME_CONTEXT_SETTINGS_H

#include "runtime/runtime.h"

/* Fills the limits and the power preference that the options leave open, and names the preset. */
tnw_status twi_resolve_limits(tnw_options *options, twi_error *error);

/* For a context whose back end has just opened. */
tnw_status twi_apply_environment(tnw_context *ctx, twi_error *error);

#endif
