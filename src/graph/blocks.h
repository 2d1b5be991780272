/* Moves GGUF blocks between the file's layout and the device's.
 *
 * On the device, blocks stand in groups. A group holds each field of its blocks together (all the
 * scales, then all the codes), so that kernels fetch codes in aligned 16-byte loads, and an
 * element's address still follows from its index alone. */
#ifndef TWI_GRAPH_BLOCKS_H
#define TWI_GRAPH_BLOCKS_H

#include "graph/dtype.h"

/* Both take `count` elements from the start of a group. Packing fills the last group with zeros. */
void twi_pack_blocks(tnw_dtype dtype, const void *blocks, void *groups, int64_t count);
void twi_unpack_blocks(tnw_dtype dtype, const void *groups, void *blocks, int64_t count);

#endif
