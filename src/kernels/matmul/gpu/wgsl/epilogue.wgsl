// The epilogue: runs the rest of the program on the sums of one row and one quad of columns, and
// stores the result.
fn finish(piece: u32, batch: u32, row: u32, quad: u32, sums: T) {
  if (row >= P.rows || quad * 4u >= P.cols) { return; }
  finish_inside(piece, batch, row, quad, sums);
}
fn finish_inside(piece: u32, batch: u32, row: u32, quad: u32, ${declare_sums}: T) {
  ${positions(OUTER, "batch")}
  ${positions(ROW, "row")}
  ${positions(COL, "quad", 1)}
  ${lane_positions}
  ${result}
  ${store(" + piece * P.split_stride")}
}
