// Inputs on which tensor libraries for WebGPU tend to go wrong. Each check gets a fresh context.
import * as tw from "../../dist/index.js";
import { block, fails, holds, same, series } from "./expect.mjs";

const { tensor } = tw;
const counting = (shape) => tensor(series(shape.reduce((a, b) => a * b), (i) => i + 1), { shape });
const total = (count, at) => series(count, at).reduce((a, b) => a + b);

/** What holds under every preset too. */
export const small = {
  async "matmul writes every row, and broadcasts batches"() {
    await holds(counting([4, 1]).matmul(tensor([[1]])), [1, 2, 3, 4]);
    same(tw.ones([2, 3, 4]).matmul(tw.ones([2, 4, 5])).shape, [2, 3, 5]);
    const product = counting([2, 1, 3, 4]).matmul(tw.ones([5, 4, 6]));
    same(product.shape, [2, 5, 3, 6]);
    await holds(product, (i) => 10 + 16 * (3 * Math.floor(i / 90) + (Math.floor(i / 6) % 3)));
  },
  async "a mismatch names both shapes"() {
    await fails(() => tw.ones([2, 3]).matmul(tw.ones([4, 2])), /2, ?3.*4, ?2/);
    await fails(() => tw.ones([3]).broadcastTo([2, 4]), /3.*2, ?4/);
  },
  async "gradients reach the right input"() {
    const [a, b] = tw.grad(([a, b]) => a.matmul(b).sum())([counting([2, 3]), counting([3, 2])]);
    await holds(a, [3, 7, 11, 3, 7, 11]);
    await holds(b, [5, 5, 7, 7, 9, 9]);
    await holds(tw.grad((x) => tw.concat([tw.ones([2]), x]).mul(counting([3])).sum())(tensor([5])), [3]);
  },
  async "broadcasting aligns on the right"() {
    await holds(tensor([10, 20, 30]).broadcastTo([2, 3]), [10, 20, 30, 10, 20, 30]);
  },
  async "Q4_0 has low nibbles first, and keeps subnormal scales"() {
    same(await tw.dequantizeQ4_0(block(0x3c00, (i) => 0x80 + i), 32), series(32, (i) => (i < 16 ? i - 8 : 0)));
    same((await tw.dequantizeQ4_0(block(0x0100, () => 0), 32))[0], -(2 ** -13));
  },
  async "functions hold at the edges of their domains"() {
    await holds(tensor([1000]).tanh(), [1]);
    await holds(tensor([100, -20]).softplus(), [100, 2.0611537e-9]);
    await holds(tensor([-200]).sigmoid(), [0]);
    await holds(tensor([-2, 0, -2]).pow(tensor([3, 0, 0.5])), [-8, 1, NaN]);
    await holds(tensor([1e5]).sin(), [0.0357488], 1e-4);
  },
  async "NaN and infinities survive"() {
    const x = tensor([NaN, 1]);
    await holds(tw.where(x.isNaN(), 0, x), [0, 1]);
    await holds(x.relu(), [NaN, 1]);
    await holds(tensor([1, NaN]).max(), [NaN]);
    await holds(tw.full([1], -Infinity), [-Infinity]);
    await holds(tensor([-Infinity, -Infinity]).max(), [-Infinity]);
    await holds(tensor([-3.4028234e38, -3.4028234e38]).softmax(), [0.5, 0.5]);
  },
  async "an f16 norm accumulates in f32"() {
    await holds(tw.nn.layerNorm(tensor([795, -795], { dtype: "f16" })), [1, -1]);
  },
  async "more inputs than a kernel can bind"() {
    const parts = Array.from({ length: 20 }, (_, i) => tensor([2 * i, 2 * i + 1]));
    await holds(parts.slice(0, 12).reduce((a, b) => a.add(b)), [132, 144]);
    await holds(tw.concat(parts), series(40, (i) => i));
  },
  async "a long row is summed to its end"() {
    await holds(tw.ones([200000]).sum(), [200000], 0);
    const row = tensor(series(200000, (i) => i % 3));
    await holds(row.sum(), [199999], 0);
    await holds(row.matmul(row), [333331], 0);
  },
  async "empty tensors"() {
    const sum = tw.ones([2, 0]).add(tw.ones([2, 1]));
    same(sum.shape, [2, 0]);
    await holds(sum, []);
    await holds(tw.ones([2, 0]).matmul(tw.ones([0, 3])), [0, 0, 0, 0, 0, 0]);
  },
  async "one buffer used twice"() {
    const x = tw.variable(tensor([1, 2]));
    x.assign(x.add(x));
    await holds(x, [2, 4]);
    await holds(tw.concat([x, x]), [2, 4, 2, 4]);
  },
  async "a view gives what its copy does"() {
    await holds(counting([2, 3]).transpose().softmax(), await tensor([[1, 4], [2, 5], [3, 6]]).softmax().read());
  },
  async "a seed repeats, on every back end"() {
    const draw = () => (tw.random.seed(7), tw.random.uniform([9]).read());
    const first = await draw();
    same(new Set(first).size, 9);
    same(await draw(), first);
    await tw.init({ device: "cpu" });
    same(await draw(), first);
  },
  async "an unknown name is an error"() {
    await fails(() => tw.tuning.setStrategy("fastest"), /fastest/);
    await fails(() => tw.zeros([1], { dtype: "f33" }), /f33/);
    await fails(() => tw.init({ device: "cpu", preset: "tablet" }), /tablet/);
  },
};

export const large = {
  async "every strategy multiplies batches"() {
    const a = tensor(series(8 * 512 * 512, (i) => (i >> 9) % 7), { shape: [1, 8, 512, 512] });
    const b = tensor(series(8 * 512 * 32, (i) => 1 + (i % 4)), { shape: [1, 8, 512, 32] });
    for (const strategy of ["naive", "coalesced", "tiled", "workgroup", "unrolled", "best"]) {
      tw.tuning.setStrategy(strategy);
      await holds(a.matmul(b), (i) => 512 * ((i >> 5) % 7) * (1 + (i % 4)));
    }
  },
  async "more workgroups than one axis holds"() {
    await holds(tensor(series(2 ** 24 + 1, (i) => i % 251)).add(1), (i) => (i % 251) + 1);
  },
  async "a tensor larger than a binding"(options) {
    const context = await tw.init({ ...options, preset: "portable" });
    await holds(tw.ones([2 ** 25 + 1]).add(1), () => 2);
    context.close();
  },
  async "each family with four workgroups to an axis"(options) {
    await tw.init({ ...options, limits: { maxWorkgroups: 4 } });
    const x = tensor(series(300 * 32, (i) => i % 11), { shape: [300, 32] });
    const rowSum = (row) => total(32, (k) => (row * 32 + k) % 11);
    await holds(x.add(1), (i) => (i % 11) + 1);
    await holds(x.sum(1), rowSum);
    await holds(x.matmul(tw.ones([32, 40])), (i) => rowSum(Math.floor(i / 40)));
    await holds(x.cumsum(1).slice(1, -1), rowSum);
    await holds(x.sort(1).slice(1, -1), () => 10);
    const blocks = Uint8Array.from({ length: 300 * 18 }, (_, i) => block(0x3c00, () => 17 * (Math.floor(i / 18) % 16))[i % 18]);
    same(await tw.matvecQ4_0(blocks, series(32, () => 1), 300, 32), series(300, (row) => 32 * ((row % 16) - 8)));
  },
  async "a thousand steps leak nothing"() {
    const x = tensor([1, 2, 3]);
    const after = async (steps) => {
      for (let i = 0; i < steps; i++) tw.scope(() => tw.evaluate(x.mul(2).sum()));
      await tw.synchronize();
      return [tw.stats().bytesLive, tw.current().core.u8.length];
    };
    await after(1000);
    same(await after(1000), await after(1000));
  },
  async "new lengths compile nothing after a warm-up"() {
    const run = (length) => tw.scope(() => tw.evaluate(tw.arange(length).mul(0.5).softmax()));
    for (let length = 1; length <= 512; length *= 2) [length, length + 1, length + 2].forEach(run);
    const { compiles } = tw.stats();
    for (let length = 1; length <= 512; length++) run(length);
    await tw.synchronize();
    same(tw.stats().compiles, compiles);
  },
};
