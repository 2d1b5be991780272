  // Which results this workgroup works out. Rows come first, so that groups that share weights run
  // together.
  let tiles = (P.cols / 4u + VECTORS - 1u) / VECTORS;
  let piece = group / P.groups_per_piece;
  let batch = group % P.groups_per_piece / (tiles * P.rows);
  let row = group % P.rows;
  let first_quad = group / P.rows % tiles * VECTORS;
  let lane = thread % ROW_LANES;
  let quad = thread / ROW_LANES * QUADS;
  let begin = piece * P.span;
  let end = min(begin + P.span, P.inner);
  let base_a = (a_batch(batch) + a_line(row)) & ~3u;
