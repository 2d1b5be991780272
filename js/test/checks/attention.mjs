// Fused attention beside sums in double, in each scheme; and rotary embedding.
import * as tw from "../../dist/index.js";
import { holds, same, series } from "./expect.mjs";

const [HEADS, KEYS, DEPTH] = [3, 300, 64];
const wave = (step) => (i) => (((i * step) % 61) - 30) / 32; // exact in f16
const [query, key, value] = [7, 11, 17].map(wave);

function expected(head, row, queries, offset, window, column) {
  let [total, sum] = [0, 0];
  for (let j = window ? Math.max(row + offset + 1 - window, 0) : 0; j <= row + offset; j++) {
    if (j % 5 === 2) continue;
    let score = 0;
    for (let d = 0; d < DEPTH; d++) score += query((head * queries + row) * DEPTH + d) * key(j * DEPTH + d);
    const weight = Math.exp(score / Math.sqrt(DEPTH));
    total += weight * value(j * DEPTH + column);
    sum += weight;
  }
  return sum && total / sum;
}

async function check(queries, causalOffset, window) {
  const seen = (queries + causalOffset) * DEPTH;
  const cache = (f) => tw.tensor(series(KEYS * DEPTH, (i) => (i < seen ? f(i) : NaN)), { shape: [1, KEYS, DEPTH] }).cast("f16");
  const q = tw.tensor(series(HEADS * queries * DEPTH, query), { shape: [HEADS, queries, DEPTH] });
  const mask = tw.tensor(series(KEYS, (j) => +(j % 5 !== 2))).cast("bool");
  const got = await tw.nn.scaledDotProductAttention(q, cache(key), cache(value), { mask, causal: true, causalOffset, window }).read();
  same(got.length, HEADS * queries * DEPTH);
  got.forEach((y, i) => {
    const row = Math.floor(i / DEPTH);
    const want = expected(Math.floor(row / queries), row % queries, queries, causalOffset, window, i % DEPTH);
    if (!(Math.abs(y - want) <= 1e-5)) throw new Error(`element ${i} is ${y}, expected ${want}`);
  });
}

export const attention = {
  "attention of many queries": () => check(70, -1),
  "attention of one query over a cache": () => check(1, 270),
  "attention within a window": () => check(1, 270, 99),

  async "rotary embedding turns pairs"() {
    const [x, frequencies] = [tw.tensor([1, 0, 0, 2]), tw.tensor([0.25, 0.5])];
    const [cos, sin] = [Math.cos, Math.sin];
    await holds(tw.nn.rotaryEmbedding(x, 2, frequencies), [cos(0.5), -2 * sin(1), sin(0.5), 2 * cos(1)]);
    await holds(tw.nn.rotaryEmbedding(x, 2, frequencies, { interleaved: true }), [cos(0.5), sin(0.5), -2 * sin(1), 2 * cos(1)]);
  },
};

export const attentionGradient = {
  async "the gradient of attention is that of its definition"() {
    const inputs = [query, key, value].map((f) => tw.tensor(series(2 * 40 * 8, f), { shape: [2, 40, 8] }));
    const fused = (q, k, v) => tw.nn.scaledDotProductAttention(q, k, v, { scale: 1 });
    const plain = (q, k, v) => tw.nn.softmax(q.matmul(k.permute([0, 2, 1]))).matmul(v);
    const [got, want] = [fused, plain].map((f) => tw.grad((x) => f(...x).mul(inputs[0]).sum())(inputs));
    for (let i = 0; i < 3; i++) {
      const [error] = await got[i].sub(want[i]).abs().max().read();
      if (!(error <= 1e-5)) throw new Error(`gradient ${i} is off by ${error}`);
    }
  },
};
