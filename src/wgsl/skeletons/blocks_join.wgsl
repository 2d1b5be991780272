  // Adds up the lanes' sums in two rounds: to 8 for each result, then to 1.
  workgroupBarrier();
  let vectors = $QUADS * $THREADS / $LANES;
  for (var t = thread; t < vectors * 8u; t += $THREADS) {
    let first = t / 8u * $LANES + t % 8u;
    var sum = parts[first];
    for (var i = 8u; i < $LANES; i += 8u) { sum += parts[first + i]; }
    parts[first] = sum;
  }
  workgroupBarrier();
  if (thread < vectors) {
    let first = thread * $LANES;
    var sum = parts[first];
    for (var i = 1u; i < 8u; i++) { sum += parts[first + i]; }
    finish(piece, batch, row, first_quad + thread, sum);
  }
}
