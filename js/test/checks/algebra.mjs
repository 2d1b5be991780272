// einsum, split, logsumexp, linalg and signal.
import * as tw from "../../dist/index.js";
import { fails, holds, same, series } from "./expect.mjs";

const counting = (rows, columns) => tw.tensor(series(rows * columns, (i) => i), { shape: [rows, columns] });

/** What JavaScript adds to C, which is the same on every back end. */
export const algebra = {
  async "einsum and split take and give several tensors"() {
    const x = counting(2, 3);
    await holds(tw.einsum("ij,kj", x, x), [5, 14, 14, 50]);
    await holds(x.split(3, -1)[2], [2, 5]);
    same(tw.split(x, [1, -1, 9], 1).map((part) => part.shape[1]), [1, 1, 1, 0]);
    await fails(() => tw.split(x, 0), /0 equal sections/);
    await fails(() => tw.einsum("ij,jk", x, x), /'j' has size 2/);
    await fails(() => tw.einsum("i"), /no operands/);
  },

  async "linalg takes its keywords as options"() {
    const x = counting(2, 3);
    await holds(tw.linalg.vectorNorm(x, { axis: 1, ord: Infinity }), [2, 5]);
    await holds(tw.linalg.matrixNorm(x), [Math.sqrt(55)]);
    await holds(tw.linalg.matrixNorm(x, { ord: -Infinity }), [3]);
    await holds(tw.linalg.trace(x, { offset: 1 }), [6]);
    await holds(tw.linalg.cross(...x.split(2)), [-3, 6, -3]);
    await fails(() => tw.linalg.matrixNorm(x, { ord: 2 }), /order 2 needs singular values/);
  },

  async "transforms take their keywords as options"() {
    const x = tw.tensor([0, 1, 2, 3]);
    await holds(tw.signal.rfft(x), [6, 0, -2, 2, -2, 0]);
    await holds(tw.signal.irfft(tw.signal.rfft(x), { n: 4, norm: "forward" }), [0, 4, 8, 12]);
    same(tw.signal.stft(x, 4).shape, [3, 5, 2]);
    await holds(tw.signal.stft(x, 2, { hopLength: 2, padMode: "circular" }), [3, 0, 3, 0, 3, 0, 3, 0, -1, 0, 3, 0]);
    await fails(() => tw.signal.fft(x), /last axis of 2/);
  },
};

export const algebraKernels = {
  async "logsumexp and norms reach infinity"() {
    const x = tw.tensor([[-Infinity, -Infinity], [Infinity, 1], [3e30, 4e30]]);
    await holds(x.logsumexp(1), [-Infinity, Infinity, 4e30]);
    await holds(tw.linalg.vectorNorm(x, { axis: 1 }), [Infinity, Infinity, 5e30]);
  },

  async "the spectrum of a delayed impulse turns evenly"() {
    const n = 131;
    const spectrum = await tw.signal.rfft(tw.tensor(series(n, (i) => +(i === 5)))).read();
    same(spectrum.length, n + 1);
    spectrum.forEach((got, i) => {
      const want = (i % 2 ? Math.sin : Math.cos)((-2 * Math.PI * 5 * (i >> 1)) / n);
      if (!(Math.abs(got - want) <= 2e-6)) throw new Error(`element ${i} is ${got}, expected ${want}`);
    });
  },
};
