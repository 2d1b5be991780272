  // Which tile this workgroup works out, and which part of it this thread does.
  let tiles_m = (P.rows + TILE_M - 1u) / TILE_M;
  let tiles_n = (P.cols + TILE_N - 1u) / TILE_N;
  let piece = group / P.groups_per_piece;
  let batch = group % P.groups_per_piece / (tiles_m * tiles_n);
  let tile = group % (tiles_m * tiles_n);
  // Tiles run in bands of 8 rows, so that those in flight together share operands in the cache.
  let band = tile / (8u * tiles_n);
  let band_rows = min(tiles_m - band * 8u, 8u);
  let in_band = tile - band * 8u * tiles_n;
  let first_a = (band * 8u + in_band % band_rows) * TILE_M;
  let first_b = in_band / band_rows * TILE_N;
  let base_a = a_batch(batch);
  let base_b = b_batch(batch);
  let begin = piece * P.span;
  let end = min(begin + P.span, P.inner);
  // 32 neighbouring threads cover a compact patch, so that they read few distinct vectors.
  let warp = thread / 32u;
  let x = warp % (ACROSS / WARP_N) * WARP_N + thread % WARP_N;
  let y = warp / (ACROSS / WARP_N) * (32u / WARP_N) + thread % 32u / WARP_N;
  var half_a = 0u;
  var half_b = 0u;
