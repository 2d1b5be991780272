/* Reads the items of a metadata entry. */
#include "base/system/float_mode.h"
#include "io/header.h"

#include <string.h>

static bool has_item(const tnw_metadata *entry, int64_t index, tnw_metadata_kind kind) {
    return entry && entry->kind == kind && index >= 0 && index < entry->count;
}

static const twi_metadata *stored(const tnw_metadata *entry) { return (const twi_metadata *)entry; }

static uint64_t item_bits(const tnw_metadata *entry, int64_t index) {
    int width = stored(entry)->width;
    return twi_little_endian(stored(entry)->numbers + index * width, width);
}

bool tnw_metadata_integer(const tnw_metadata *entry, int64_t index, int64_t *out) {
    bool is_bool = has_item(entry, index, TNW_METADATA_BOOL);
    if (!out || !(is_bool || has_item(entry, index, TNW_METADATA_INTEGER)))
        return false;
    uint64_t bits = item_bits(entry, index);
    uint64_t sign = (uint64_t)1 << (8 * stored(entry)->width - 1);
    if (stored(entry)->is_signed && bits & sign)
        *out = -(int64_t)(~bits & (sign - 1)) - 1;
    else if (bits <= INT64_MAX)
        *out = is_bool ? bits != 0 : (int64_t)bits;
    else
        return false;
    return true;
}

static double float_from_bits(uint64_t bits, int width) {
    uint32_t low_bits = (uint32_t)bits;
    float narrow;
    double wide;
    memcpy(&narrow, &low_bits, sizeof narrow);
    memcpy(&wide, &bits, sizeof wide);
    return width == 4 ? narrow : wide;
}

static bool read_number(const tnw_metadata *entry, int64_t index, double *out) {
    int64_t integer;
    if (tnw_metadata_integer(entry, index, &integer))
        *out = (double)integer;
    else if (has_item(entry, index, TNW_METADATA_INTEGER)) /* a u64 past INT64_MAX */
        *out = (double)item_bits(entry, index);
    else if (has_item(entry, index, TNW_METADATA_FLOAT))
        *out = float_from_bits(item_bits(entry, index), stored(entry)->width);
    else
        return false;
    return true;
}

bool tnw_metadata_number(const tnw_metadata *entry, int64_t index, double *out) {
    bool found;
    TWI_IN_DEFAULT_MODE(found = out && read_number(entry, index, out));
    return found;
}

const char *tnw_metadata_string(const tnw_metadata *entry, int64_t index, size_t *length) {
    if (!has_item(entry, index, TNW_METADATA_STRING))
        return NULL;
    twi_string string = stored(entry)->strings[index];
    if (length)
        *length = string.length;
    return string.chars;
}
