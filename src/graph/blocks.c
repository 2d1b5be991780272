/* Moves blocks between the file's layout and the device's. The two are related by one list of
 * moves of bits, which is followed forwards or backwards. */
#include "graph/blocks.h"

#include "base/memory.h"

#include <string.h>

const twi_block_format *twi_block_format_of(tnw_dtype dtype) {
#define FORMAT(dtype, name, number, elements, bytes, ...) [(dtype) - TNW_Q4_0] = {__VA_ARGS__},
    static const twi_block_format formats[] = {TWI_BLOCK_FORMATS(FORMAT)};
    return &formats[dtype - TNW_Q4_0];
}

/* A field of a file's block. `width` neighbouring values lie in neighbouring bytes; the next as
 * many lie in the next bits of the same bytes, until those are full. */
typedef struct field {
    uint8_t at, width;
} field;

typedef struct file_layout {
    uint8_t factors, scales;
    field low, high;
} file_layout;

static const file_layout file_layouts[] = {
    [TNW_Q4_0 - TNW_Q4_0] = {0, 0, {2, 16}},
    [TNW_Q4_1 - TNW_Q4_0] = {0, 0, {4, 16}},
    [TNW_Q5_0 - TNW_Q4_0] = {0, 0, {6, 16}, {2, 1}},
    [TNW_Q5_1 - TNW_Q4_0] = {0, 0, {8, 16}, {4, 1}},
    [TNW_Q8_0 - TNW_Q4_0] = {0, 0, {2, 32}},
    [TNW_Q2_K - TNW_Q4_0] = {80, 0, {16, 32}},
    [TNW_Q3_K - TNW_Q4_0] = {108, 96, {32, 32}, {0, 32}},
    [TNW_Q4_K - TNW_Q4_0] = {0, 4, {16, 32}},
    [TNW_Q5_K - TNW_Q4_0] = {0, 4, {48, 32}, {16, 32}},
    [TNW_Q6_K - TNW_Q4_0] = {208, 192, {0, 64}, {128, 32}},
    [TNW_IQ4_NL - TNW_Q4_0] = {0, 0, {2, 16}},
    [TNW_IQ4_XS - TNW_Q4_0] = {0, 2, {8, 16}},
    [TNW_MXFP4 - TNW_Q4_0] = {0, 0, {1, 16}},
    [TWI_Q4_F32 - TNW_Q4_0] = {0, 0, {4, 16}},
    [TWI_Q5_F32 - TNW_Q4_0] = {0, 0, {8, 16}, {4, 1}},
    [TWI_Q8_F32 - TNW_Q4_0] = {0, 0, {4, 32}},
};

typedef struct place {
    int byte, shift;
} place;

/* The same bits of one byte, or of each of four. */
typedef struct move {
    place file, device;
    int pitch; /* on the device, from a block to the next */
    uint32_t mask;
    uint32_t flip; /* makes a signed byte unsigned, by adding 128 */
} move;

typedef struct moves {
    move items[160];
    int count;
    int start, pitch; /* of the part of the group that is being listed */
    bool signed_bytes;
} moves;

static void add_move(moves *list, place file, place device, int bits, bool four) {
    uint32_t each = four ? 0x01010101u : 1;
    device.byte += list->start;
    list->items[list->count++] = (move){file, device, list->pitch, each * ((1u << bits) - 1),
                                        list->signed_bytes ? each * 0x80 : 0};
}

static void begin_part(moves *list, int start, int pitch, bool signed_bytes) {
    list->start = start;
    list->pitch = pitch;
    list->signed_bytes = signed_bytes;
}

static place place_of(field f, int bits, int value) {
    int row = value / f.width;
    return (place){f.at + row * bits / 8 * f.width + value % f.width, row * bits % 8};
}

static void list_bytes(moves *list, int at, int count) {
    for (int i = 0; i < count; i += count % 4 ? 1 : 4)
        add_move(list, (place){at + i}, (place){i}, 8, count % 4 == 0);
}

static void list_plane(moves *list, field from, int bits, int start, int elements) {
    field to = {0, (uint8_t)(4 * bits)};
    begin_part(list, start, elements * bits / 8, bits == 8);
    for (int e = 0; e < elements && bits; e += from.width < 4 ? 1 : 4)
        add_move(list, place_of(from, bits, e), place_of(to, bits, e), bits, from.width >= 4);
}

/* Q3_K has sixteen scales of 6 bits, as a field of 4 and one of 2. */
static void list_split_scales(moves *list, uint8_t at) {
    for (int i = 0; i < 16; i += 4) {
        add_move(list, place_of((field){at, 8}, 4, i), (place){i, 0}, 4, true);
        add_move(list, place_of((field){(uint8_t)(at + 8), 4}, 2, i), (place){i, 4}, 2, true);
    }
}

/* IQ4_XS has eight scales of 6 bits, as a field of 2 and one of 4. */
static void list_run_scales(moves *list, uint8_t at) {
    for (int i = 0; i < 8; i++) {
        add_move(list, place_of((field){at, 1}, 2, i), (place){i, 4}, 2, false);
        add_move(list, place_of((field){(uint8_t)(at + 2), 1}, 4, i), (place){i, 0}, 4, false);
    }
}

/* Q4_K and Q5_K have eight scales and eight minimums of 6 bits. The first four of each are whole;
 * the rest have a nibble in the last bytes, and their top bits above the first four. */
static void list_scales_and_minimums(moves *list, int at) {
    for (int i = 0; i < 8; i++) {
        int run = i % 4, minimum = i / 4, first = 2 * run + minimum;
        add_move(list, (place){at + i, 0}, (place){first, 0}, 6, false);
        add_move(list, (place){at + 8 + run, 4 * minimum}, (place){first + 8, 0}, 4, false);
        add_move(list, (place){at + i, 6}, (place){first + 8, 4}, 2, false);
    }
}

static void list_moves(moves *list, tnw_dtype dtype) {
    const twi_block_format *format = twi_block_format_of(dtype);
    const file_layout *file = &file_layouts[dtype - TNW_Q4_0];
    twi_group_layout group = twi_layout_of(*format);
    int elements = twi_dtype(dtype)->block_elements;
    list->count = 0;
    begin_part(list, 0, 4, false);
    if (group.scales)
        list_bytes(list, file->factors, format->zero ? 2 : 4);
    begin_part(list, group.scales, elements / TWI_RUN * TWI_SCALE_BYTES(format->scaling),
               format->scale_zero == 128);
    if (format->scaling == TWI_SCALING_RUN)
        list_run_scales(list, file->scales);
    else if (format->scaling == TWI_SCALING_BYTE)
        list_scales_and_minimums(list, file->scales);
    else if (format->scale_zero == 32)
        list_split_scales(list, file->scales);
    else
        list_bytes(list, file->scales, list->pitch);
    list_plane(list, file->low, format->low_bits, group.low, elements);
    list_plane(list, file->high, format->high_bits, group.high, elements);
}

/* One side of a move, over the blocks of a group. */
typedef struct walk {
    size_t byte, pitch;
    int shift;
} walk;

static void move_bits(const move *m, const uint8_t *from, walk in, uint8_t *to, walk out,
                      int64_t blocks) {
    uint32_t mask = m->mask, flip = m->flip, word, other;
    for (; blocks > 0; blocks--, in.byte += in.pitch, out.byte += out.pitch) {
        if (mask > 0xff) {
            memcpy(&word, from + in.byte, 4);
            memcpy(&other, to + out.byte, 4);
            other |= ((word >> in.shift & mask) ^ flip) << out.shift;
            memcpy(to + out.byte, &other, 4);
        } else {
            to[out.byte] |=
                (uint8_t)((((uint32_t)from[in.byte] >> in.shift & mask) ^ flip) << out.shift);
        }
    }
}

static void move_blocks(tnw_dtype dtype, const void *from, void *to, int64_t count, bool packing) {
    const twi_dtype_info *info = twi_dtype(dtype);
    moves list;
    list_moves(&list, dtype);
    memset(to, 0,
           (size_t)(packing ? twi_device_bytes(dtype, count) : tnw_dtype_bytes(dtype, count)));
    for (int64_t first = 0; first < count; first += info->group_elements) {
        int64_t blocks = twi_min(count - first, info->group_elements) / info->block_elements;
        int64_t in_file = tnw_dtype_bytes(dtype, first), on_device = twi_device_bytes(dtype, first);
        for (const move *m = list.items; m < list.items + list.count; m++) {
            walk file = {(size_t)(in_file + m->file.byte), (size_t)info->block_bytes,
                         m->file.shift};
            walk device = {(size_t)(on_device + m->device.byte), (size_t)m->pitch, m->device.shift};
            move_bits(m, from, packing ? file : device, to, packing ? device : file, blocks);
        }
    }
}

void twi_pack_blocks(tnw_dtype dtype, const void *blocks, void *groups, int64_t count) {
    move_blocks(dtype, blocks, groups, count, true);
}

void twi_unpack_blocks(tnw_dtype dtype, const void *groups, void *blocks, int64_t count) {
    move_blocks(dtype, groups, blocks, count, false);
}
