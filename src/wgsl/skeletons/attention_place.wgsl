  // Which rows and keys a workgroup has. The last rows see the most keys, so they start first.
  let heads = P.n0 * P.n1;
  c0 = group % heads / P.n1;
  c1 = group % P.n1;
  // What is read from a private variable does not count as uniform, as the barriers need.
  let piece = group / P.groups_per_piece;
  piece_start = piece * P.split_stride;
  let first_row = ((piece + 1u) * P.groups_per_piece - 1u - group) / heads * TILE_ROWS;
  let lead = clamp(causal_offset(), -i32(P.n3), i32(P.n5)) + 1;
  let last_query = (min(first_row + TILE_ROWS, P.rows) - 1u) / P.n2;
  let seen = u32(clamp(i32(last_query) + lead, 0, i32(P.n5)));
  let span = (seen + P.inner * TILE_KEYS - 1u) / (P.inner * TILE_KEYS) * TILE_KEYS;
  let begin = piece * span;
  let end = min(begin + span, seen);
  last_key = end - 1u;
  let x = thread % ACROSS;
  let y = thread / ACROSS;
  rows = first_row + y * 4u % TILE_ROWS + LANES;
  limits = min(I(rows / P.n2) + lead, I(i32(end)));
  let scale = bitcast<f32>(P.k0);
  var peak = F(NO_PEAK);
  var sum = F();
  var totals: array<M, COLUMNS>;
  #Q
    {
      let i = thread + $Iu * THREADS;
      let v = load1(first_row + i / QUADS, i % QUADS);
      if (i < TILE_ROWS * QUADS) {
        queries[i / QUADS * PITCH + i % QUADS] = v * scale;
      }
    }
  #
