// The arithmetic of a running softmax. A vector holds one value for each of 4 rows, and a matrix 4 such.
alias M = mat4x4f;
const NO_PEAK = -0x1.fffffep127f;
// The weight of a score that lies -x below the greatest.
fn score_weight(x: F) -> F {
  return select(exp(x), F(), x < F(-87.0));
}
fn add_column(sum: F, a: M, b: F) -> F {
  return fma(a[3], b.wwww, fma(a[2], b.zzzz, fma(a[1], b.yyyy, fma(a[0], b.xxxx, sum))));
}
fn add_product(sum: M, a: M, b: M) -> M {
  return M(add_column(sum[0], a, b[0]), add_column(sum[1], a, b[1]),
    add_column(sum[2], a, b[2]), add_column(sum[3], a, b[3]));
}
fn scale_rows(a: M, by: F) -> M {
  return M(a[0] * by, a[1] * by, a[2] * by, a[3] * by);
}
fn row_peaks(a: M) -> F {
  return max(max(a[0], a[1]), max(a[2], a[3]));
}
fn score_weights(a: M, peak: F) -> M {
  return M(score_weight(a[0] - peak), score_weight(a[1] - peak),
    score_weight(a[2] - peak), score_weight(a[3] - peak));
}
fn weighted_mean(total: F, sum: f32) -> F {
  return select(total / sum, F(), sum == 0.0);
}
