// What is timed: the inputs of each piece of work, and the check of its result.

/** `target` is the ratio to the fastest peer that tenweft aims for on a data-centre GPU. */
export function listWorks(quick) {
  const [small, large, log2] = quick ? [64, 128, 16] : [1024, 4096, 26];
  const matmul = (n) => ({ op: "matmul", name: `f32 matmul ${n}³`, shape: [n, n], target: 1.3 });
  const shape = [2 ** log2];
  return [
    matmul(small),
    matmul(large),
    { op: "chain", name: `\`tanh(a*b+a)*b\`, 2^${log2} elements`, shape, target: 4 },
    { op: "sum", name: `sum, 2^${log2} elements`, shape, target: 10 },
  ];
}

export function resultShape({ op, shape }) {
  return op === "sum" ? [] : shape;
}

function randomValues(count, seed) {
  const values = new Float32Array(count);
  for (let i = 0, state = seed; i < count; i++) {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    values[i] = state / 2 ** 31 - 0.75; // off centre, so that a sum is not mere rounding error
  }
  return values;
}

/** Seeded, so that every library gets the same data. */
export function makeInputs({ op, shape }) {
  const count = shape.reduce((x, y) => x * y);
  return (op === "sum" ? [1] : [1, 2]).map((seed) => randomValues(count, seed));
}

const REFERENCES = {
  chain: ([a, b], i) => Math.tanh(a[i] * b[i] + a[i]) * b[i],
  sum: ([a]) => a.reduce((x, y) => x + y, 0),
  matmul([a, b], i, [n]) {
    let total = 0;
    for (let k = 0; k < n; k++) total += a[i - (i % n) + k] * b[k * n + (i % n)];
    return total;
  },
};

/** Throws unless elements from all over `result` agree with a float64 reference. */
export function check(work, inputs, result) {
  const count = resultShape(work).reduce((x, y) => x * y, 1);
  if (result.length !== count) throw new Error(`${result.length} elements, not ${count}`);
  const samples = Math.min(count, 1000);
  for (let sample = 0; sample < samples; sample++) {
    const i = Math.round((sample * (count - 1)) / Math.max(samples - 1, 1));
    const expected = REFERENCES[work.op](inputs, i, work.shape);
    if (!(Math.abs(result[i] - expected) <= 1e-3 * (1 + Math.abs(expected))))
      throw new Error(`element ${i} is ${result[i]}, not ${expected}`);
  }
}
