/* Names a variant for people. */
#include "wgsl/variant.h"

#include <stdio.h>

void twi_variant_name(const twi_variant *v, char *out, size_t size) {
    switch (v->scheme) {
    case TWI_SCHEME_TILES:
        snprintf(out, size, "tiles %dx%dx%d thread %dx%d unroll %d buffers %d splits %d", v->tile_m,
                 v->tile_n, v->tile_k, v->thread_m, v->thread_n, v->unroll, v->buffers, v->splits);
        break;
    case TWI_SCHEME_DIRECT:
        snprintf(out, size, "direct %s splits %d", v->scalars ? "naive" : "coalesced", v->splits);
        break;
    case TWI_SCHEME_BLOCKS:
        snprintf(out, size, "blocks threads %d lanes %d rows %d splits %d", v->threads, v->lanes,
                 v->thread_n, v->splits);
        break;
    case TWI_SCHEME_ROWS:
    case TWI_SCHEME_COLUMNS:
        snprintf(out, size, "%s threads %d lanes %d unroll %d%s splits %d",
                 v->scheme == TWI_SCHEME_ROWS ? "rows" : "columns", v->threads, v->lanes, v->unroll,
                 v->resident ? " resident" : "", v->splits);
        break;
    default:
        snprintf(out, size, "map threads %d unroll %d%s", v->threads, v->unroll,
                 v->scalars ? " scalars" : "");
    }
}
