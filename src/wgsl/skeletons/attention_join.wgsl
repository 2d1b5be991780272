  // Joins the pieces of a split attention, loading 16 in each round trip.
  let at = group * THREADS + thread;
  if (at >= P.results / 4u) { return; }
  let row_at = P.results / 4u + at / (P.n1 / 4u);
  var peak = NO_PEAK;
  var sum = 0.0;
  var total = F();
  for (var first = 0u; first < P.n2; first += 16u) {
    #A
      let start$I = min(first + $Iu, P.n2 - 1u) * (P.split_stride / 4u);
      let total$I = pieces[start$I + at];
      let row$I = pieces[start$I + row_at].xy;
    #
    let before = peak;
    #A
      peak = max(peak, row$I.x);
    #
    let kept = score_weight(F(before - peak)).x;
    total *= kept;
    sum *= kept;
    #A
      {
        let share = select(0.0, score_weight(F(row$I.x - peak)).x, first + $Iu < P.n2);
        total += share * total$I;
        sum += share * row$I.y;
      }
    #
  }
  joined[at] = weighted_mean(total, sum);
}
@group(0) @binding(1) var<storage, read_write> joined: array<F>;
@group(0) @binding(2) var<storage, read> pieces: array<F>;
