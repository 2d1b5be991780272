  // Adds up the lanes' sums in two rounds: to 8 for each result, then to 1.
  workgroupBarrier();
  for (var t = thread; t < VECTORS * 8u; t += THREADS) {
    let first = t / 8u * ROW_LANES + t % 8u;
    var sum = bitcast<F>(staged[first]);
    for (var i = 8u; i < ROW_LANES; i += 8u) { sum += bitcast<F>(staged[first + i]); }
    staged[first] = bitcast<U>(sum);
  }
  workgroupBarrier();
  if (thread < VECTORS) {
    var sum = F();
    for (var i = 0u; i < 8u; i++) { sum += bitcast<F>(staged[thread * ROW_LANES + i]); }
    finish(piece, batch, row, first_quad + thread, sum);
  }
}
