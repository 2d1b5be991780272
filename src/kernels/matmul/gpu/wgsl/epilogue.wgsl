// The epilogue: runs the rest of the program on the sums of one row and one quad of columns, and
// stores the result.
//
// A compiler moves no load ahead of a store, so each quad would wait for its own. A caller with many
// takes the loads for several from `load_for` first, in a branch, which keeps the compiler from moving them back.
struct Loaded {
  #for i in early_loads
    raw${i}: U,
  #end
  none: u32,
}

// The nearest place inside the result, so that quads of one row or column share this arithmetic.
#macro find_position()
  ${positions(OUTER, "batch")}
  ${positions(ROW, "min(row, P.rows - 1u)")}
  ${positions(COL, "min(quad, P.cols / 4u - 1u)", 1)}
  ${lane_positions}
#end

fn load_for(batch: u32, row: u32, quad: u32) -> Loaded {
  var loaded: Loaded;
  #if has_early_loads
    #use find_position()
  #end
  #for i in early_loads
    loaded.raw${i} = ${early_load(i)};
  #end
  return loaded;
}

fn finish_loaded(piece: u32, batch: u32, row: u32, quad: u32, ${declare_sums}: T, loaded: Loaded) {
  #use find_position()
  if (row >= P.rows || quad * 4u >= P.cols) { return; }
  #for i in early_loads
    ${declare_loaded(i, "loaded.raw${i}")}
  #end
  ${result}
  ${store(" + piece * P.split_stride")}
}

fn finish(piece: u32, batch: u32, row: u32, quad: u32, sums: T) {
  finish_loaded(piece, batch, row, quad, sums, load_for(batch, row, quad));
}
