"""What JavaScript shares with the library's private code. It gets all public structs and enums."""

# Each is found by its name, wherever it is under src/.
STRUCTS = ("twi_js_facts", "twi_window")
ENUMS = ("twi_binding_kind", "twi_usage")
STRINGS = ("TWI_CHECKPOINT_KEY", "TWI_CHECKPOINT_VERSION", "END_OF_HEAD")

# The sizes of the arrays of char that JavaScript fills, by struct and field.
CAPACITIES = {
    "ADAPTER_NAME_BYTES": ("twi_adapter", "name"),
    "ADAPTER_DRIVER_BYTES": ("twi_adapter", "driver"),
    "ERROR_MESSAGE_BYTES": ("twi_error", "message"),
}
