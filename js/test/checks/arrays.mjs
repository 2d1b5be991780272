// The array functions' arguments and results. The Python tests hold C's values against NumPy.
import * as tw from "../../dist/index.js";
import { fails, holds, same } from "./expect.mjs";

const matrix = () => tw.tensor([[3, 0, -1], [0, 3, 5]]);
const integers = (...values) => tw.tensor(Int32Array.from(values));

async function is(tensor, shape, values) {
  same(tensor.shape, shape);
  await holds(tensor, values);
}

export const arrays = {
  async "a key reads as in Python"() {
    const x = matrix();
    await is(x.index(-1), [3], [0, 3, 5]);
    await is(x.index([1, 2]), [], [5]);
    await is(x.index([":", "::-2", null]), [2, 2, 1], [-1, 3, 5, 0]);
    await is(x.index(["...", { start: 1, stop: 1e30 }]), [2, 2], [0, -1, 3, 5]);
    await is(x.index([[1, 0], integers(-1, 0)]), [2], [5, 3]);
    await is(x.index([0, [0, 1]]), [2], [3, 0]);
    await is(tw.variable(x).index([]), [2, 3], [3, 0, -1, 0, 3, 5]);
    await holds(tw.grad((a) => a.index([0, "1:"]).sum())(x), [0, 1, 1, 0, 0, 0]);
  },
  async "a key writes as in Python"() {
    const x = matrix();
    await holds(x.setIndex([":", 1], integers(7, 8)), [3, 7, -1, 0, 8, 5]);
    await holds(x.setIndex([[0, 1], [2, 0]], 9), [3, 0, 9, 9, 3, 5]);
    await holds(tw.compile((a) => a.setIndex(a.less(1), 1).index([[1]]))(x), [1, 3, 5]);
  },
  async "a bad key is refused"() {
    const x = matrix();
    for (const item of [0.5, "1", "a:b", undefined, true]) await fails(() => x.index([item]), /index: a key holds/);
    await fails(() => x.index({ end: 1 }), /"end"/);
    await fails(() => x.index(2), /out of range/);
    await fails(() => x.index("::0"), /step/);
    await fails(() => x.index([[0.5]]), /fraction/);
    await fails(() => x.index(x.greater(0)), /indexAsync/);
    await fails(() => x.setIndex(x.greater(0), integers(1, 2, 3)), /setIndexAsync/);
    await fails(() => integers(1).setIndex(0, 1.5), /fraction/);
  },
  async "patterns"() {
    await is(tw.eye(2), [2, 2], [1, 0, 0, 1]);
    await holds(tw.eye(2, 3, { k: 1, dtype: "i32" }), [0, 1, 0, 0, 0, 1]);
    await holds(tw.linspace(0, 1, 4, { endpoint: false }), [0, 0.25, 0.5, 0.75]);
    await holds(matrix().tril(), [3, 0, 0, 0, 3, 0]);
    await holds(matrix().triu(1), [0, 0, -1, 0, 0, 5]);
    same([integers(1).zerosLike().dtype, integers(1).onesLike({ dtype: "u8" }).dtype], "i32,u8");
    await holds(matrix().fullLike(-Infinity), () => -Infinity);
    await fails(() => integers(1).fullLike(0.5), /fraction/);
  },
  async "rearrangements"() {
    const [x, v] = [matrix(), integers(1, 2)];
    await holds(x.flip(), [5, 3, 0, -1, 0, 3]);
    await holds(x.roll(1, 1), [-1, 3, 0, 5, 0, 3]);
    await is(x.moveaxis(0, -1), [3, 2], [3, 0, 0, 3, -1, 5]);
    await is(v.tile([2, 1]), [2, 2], [1, 2, 1, 2]);
    await holds(v.repeat(2), [1, 1, 2, 2]);
    await holds(x.unstack(-1)[2], [-1, 5]);
    await fails(() => x.unstack(2), /axis 2/);
    await is(tw.meshgrid([v, integers(4, 5, 6)])[0], [3, 2], [1, 2, 1, 2, 1, 2]);
    same(tw.meshgrid([v, integers(4, 5, 6)], { indexing: "ij" })[0].shape, [2, 3]);
    same(tw.broadcastArrays([x, integers(1)])[1].shape, [2, 3]);
  },
  async "totals and searches"() {
    const x = matrix();
    await holds(x.countNonzero(1), [2, 2]);
    await holds(x.diff(1, { n: 2 }), [2, -1]);
    await holds(x.vecdot(x), [10, 34]);
    await holds(x.tensordot(x), [44]);
    await holds(x.tensordot(x, [1, [1]]), [10, -5, -5, 34]);
    await holds(integers(1, 3, 3).searchsorted(3, { side: "right" }), [3]);
  },
};

export const waiting = {
  async "masks give promises"() {
    const x = matrix();
    const mask = x.greater(0);
    const promises = [x.indexAsync(mask), x.setIndexAsync(mask, integers(7, 8, 9)), x.indexAsync([":", [true, false, true]])];
    x.dispose();
    mask.dispose();
    const [picked, written, columns] = await Promise.all(promises);
    await holds(picked, [3, 3, 5]);
    await holds(written, [7, 0, -1, 0, 8, 9]);
    await is(columns, [2, 2], [3, -1, 0, 5]);
  },
  async "nonzero gives a key, through which gradients go"() {
    const x = matrix();
    const key = await x.greater(0).nonzero();
    await holds(key[1], [0, 1, 2]);
    await holds(tw.grad((a) => a.index(key).square().sum())(x), [6, 0, 0, 0, 6, 10]);
  },
  async "unique and repeatEach"() {
    const x = matrix();
    const { values, indices, inverseIndices, counts } = await x.uniqueAll();
    await holds(values, [-1, 0, 3, 5]);
    await holds(indices, [2, 1, 0, 5]);
    await is(inverseIndices, [2, 3], [2, 1, 0, 1, 2, 3]);
    await holds(counts, [1, 2, 2, 1]);
    same([Object.keys(await x.uniqueCounts()), Object.keys(await x.uniqueInverse())], "values,counts,values,inverseIndices");
    await holds(await x.uniqueValues(), [-1, 0, 3, 5]);
    await holds(await integers(7, 8).repeatEach(integers(2, 1)), [7, 7, 8]);
  },
  async "a failure rejects, but throws in a compiled function"() {
    const x = matrix();
    const outcome = (promise) => promise.then(() => "none", ({ kind }) => kind);
    same([await outcome(x.indexAsync(2)), await outcome(integers(7).repeatEach(integers(-1)))], "index,value");
    for (const f of [tw.nonzero, tw.uniqueValues, (a) => a.indexAsync(a.greater(0))])
      await fails(() => tw.compile(f)(x), /depends on the data.*fixed shapes/);
  },
  async "discrete draws are those of Python"() {
    const generator = new tw.random.Generator(11);
    await holds(generator.bernoulli([8], { p: 0.4 }), [0, 0, 1, 0, 0, 1, 0, 0]);
    await holds(generator.categorical(matrix().div(4), { shape: [4, 1] }), [0, 0, 2, 1, 1, 1, 0, 2]);
    await holds(generator.permutation(6), [0, 3, 2, 1, 4, 5]);
    await holds(tw.random.permutation(matrix(), { axis: 1 }).sum(1), [2, 8]);
    await holds(tw.random.bernoulli([], { p: tw.tensor([0, 1]) }), [0, 1]);
    await fails(() => tw.random.categorical(tw.tensor([NaN, 0])).read(), /no probabilities/);
  },
};
