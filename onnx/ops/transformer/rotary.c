/* Rotary position embedding, from tables of cosines and sines. */
#include "onnx/ops/transformer/transformer.h"

#include "runtime/front_end.h"

/* The last axis becomes two, of which `side` picks within a pair. Reversing it gives each element
 * its partner, so that this is one elementwise kernel. The tables are [batch, positions, pairs]. */
static tnw_tensor *turned(onnx_call *c, tnw_tensor *x, tnw_tensor *cosines, tnw_tensor *sines,
                          bool interleaved) {
    onnx_shape shape = onnx_shape_of(x), table = onnx_shape_of(cosines);
    onnx_shape other = onnx_shape_of(sines);
    int64_t pairs = table.size[2], depth = shape.size[3];
    if (!onnx_ok(c, x) || !onnx_ok(c, cosines) || !onnx_ok(c, sines) || shape.rank != 4 ||
        table.rank != 3 || !onnx_same_shape(&table, &other) ||
        (table.size[0] != 1 && table.size[0] != shape.size[0]) || table.size[1] != shape.size[2] ||
        pairs > depth / 2)
        return onnx_fail(c, "cosines %s and sines %s do not fit heads of shape %s",
                         ONNX_SHOW(&table), ONNX_SHOW(&other), ONNX_SHOW(&shape));
    int side = interleaved ? 4 : 3;
    onnx_shape split = {5, {shape.size[0], shape.size[1], shape.size[2], pairs, pairs}};
    onnx_shape rows = {5, {table.size[0], 1, table.size[1], pairs, pairs}};
    split.size[side] = 2;
    rows.size[side] = 1;
    x = onnx_f32(x);
    tnw_tensor *own = onnx_reshape(tnw_slice(x, 3, 0, 2 * pairs, 1), &split);
    tnw_tensor *sign = tnw_arange(c->ctx, TNW_F32, -1, 2, 2);
    tnw_tensor *partner =
        tnw_mul(tnw_flip(own, TNW_AXES(side)), interleaved ? sign : tnw_expand_dims(sign, 1));
    tnw_tensor *y = tnw_add(tnw_mul(own, onnx_reshape(cosines, &rows)),
                            tnw_mul(partner, onnx_reshape(sines, &rows)));
    shape.size[3] = 2 * pairs;
    y = onnx_reshape(y, &shape);
    if (2 * pairs == depth)
        return y;
    return tnw_concat((tnw_tensor *[]){y, tnw_slice(x, 3, 2 * pairs, depth, 1)}, 2, 3);
}

tnw_tensor *onnx_rotate(onnx_call *c, tnw_tensor *x, int cosines, tnw_tensor *positions,
                        bool interleaved) {
    positions =
        twi_front_within("position_ids", positions, 0, onnx_in(c, cosines)->shape.size[0] - 1);
    return turned(c, x, tnw_embedding(positions, onnx_tensor(c, cosines)),
                  tnw_embedding(positions, onnx_tensor(c, cosines + 1)), interleaved);
}

/* Both ops take [batch, positions, hidden] or heads. `positions` may be NULL. */
static tnw_tensor *embedded(onnx_call *c, int64_t heads, int cosines, tnw_tensor *positions) {
    tnw_tensor *x = onnx_tensor(c, 0), *table = onnx_tensor(c, cosines);
    bool joined = tnw_rank(x) == 3, interleaved = onnx_int(c, "interleaved", 0);
    x = joined ? onnx_split_heads(c, x, heads) : x;
    int64_t width = onnx_int(c, "rotary_embedding_dim", 0);
    if (onnx_ok(c, x) && (width ? width : tnw_dim(x, -1)) / 2 != tnw_dim(table, -1))
        return onnx_fail(c, "cos_cache is not half as wide as rotary_embedding_dim, or a head");
    x = positions ? onnx_rotate(c, x, cosines, positions, interleaved)
                  : turned(c, x, table, onnx_tensor(c, cosines + 1), interleaved);
    return joined ? onnx_join_heads(x) : x;
}

static tnw_tensor *rotary_embedding(onnx_call *c) {
    return embedded(c, onnx_int(c, "num_heads", 0), 1, onnx_tensor(c, 3));
}

/* Without num_heads, the tables give a head's depth. */
static tnw_tensor *contrib_rotary_embedding(onnx_call *c) {
    tnw_tensor *x = onnx_tensor(c, 0), *positions = onnx_tensor(c, 1);
    int64_t heads = onnx_int(c, "num_heads", 0), pairs = tnw_dim(onnx_tensor(c, 2), -1);
    if (!heads && pairs > 0)
        heads = tnw_dim(x, -1) / pairs / 2;
    if (tnw_rank(positions) < 2 && tnw_numel(positions) == 1)
        positions = tnw_expand_dims(tnw_add(positions, onnx_iota(c, tnw_dim(x, -2))), 0);
    return embedded(c, heads, 2, positions);
}

/* ONNX Runtime reads the scale, but has no use for it. */
static const char *unsupported_scale(onnx_call *c) {
    return onnx_real(c, "scale", 1) != 1 ? "a scale other than 1" : NULL;
}

const onnx_op onnx_rotary_ops[] = {
    {"RotaryEmbedding", 23, rotary_embedding, 3, 4, 1,
     "interleaved:i num_heads:i rotary_embedding_dim:i"},
    {"com.microsoft.RotaryEmbedding", 1, contrib_rotary_embedding, 4, 4, 1,
     "interleaved:i is_packed_batching:i=0 num_heads:i rotary_embedding_dim:i scale:f",
     .unsupported = unsupported_scale},
    {0}};
