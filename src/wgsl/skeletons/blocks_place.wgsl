  // Which results this workgroup works out. Rows come first, so that groups that share weights run
  // together.
  let tiles = (P.cols / 4u + VECTORS - 1u) / VECTORS;
  var piece = 0u; var batch = 0u; var row = 0u; var tile = group;
  // One vector is the common case, and a short kernel feels these divisions.
  if (P.groups_per_piece != tiles || group >= tiles) {
    piece = group / P.groups_per_piece;
    batch = group % P.groups_per_piece / (tiles * P.rows);
    row = group % P.rows;
    tile = group / P.rows % tiles;
  }
  let first_quad = tile * VECTORS;
  let lane = thread % ROW_LANES;
  let quad = thread / ROW_LANES * QUADS;
  let begin = piece * P.span;
  let end = min(begin + P.span, P.inner);
  let base_a = (a_batch(batch) + a_line(row)) & ~3u;
