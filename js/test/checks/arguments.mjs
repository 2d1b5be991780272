// Arguments are applied or refused by name, and numbers fit or are refused.
import * as tw from "../../dist/index.js";
import { fails, holds, same } from "./expect.mjs";

const { nn, tensor } = tw;
const isClass = (value) => /^class\b/.test(value);

export const argumentChecks = {
  async "a tensor is no number, but prints"() {
    const t = tensor([1, 2]);
    for (const use of [() => t > 0, () => t + 1, () => Math.exp(t), () => t == 1, () => +tw.variable(t)]) await fails(use, /not a number/);
    await fails(() => tw.compile((a, n) => a.mul(1 / n), { integers: { 1: [1, 9] } })(t, 2), /not a number/);
    await fails(() => (t[0] = 5), /setSlice/);
    same(`${t}`, `Tensor(f32 [2] on ${t.context.backend})`);
    t.dispose();
    same(`${t}`, "Tensor(disposed)");
  },
  async "a shape and keepDims may stand for the options"() {
    const x = tensor([1, 2, 3, 4], [2, 2]);
    same([x.shape, x.sum(1, true).shape, x.std(0, true).shape, x.argmax(1, false).shape].join(" "), "2,2 2,1 1,2 2");
  },
  async "every function refuses arguments that it has no use for"() {
    const junk = Array.from({ length: 9 }, () => Symbol("junk"));
    const functions = [tw, tw.nn, tw.random, tw.tuning].flatMap(Object.values).filter((f) => typeof f === "function" && !isClass(f));
    same(functions.length > 150, true);
    for (const f of functions) await fails(() => f(...junk), new RegExp(`^${f.name}\\b.*junk`));
  },
  async "the error names the argument or the option"() {
    const [x, image] = [tw.ones([2, 2]), tw.ones([1, 1, 2, 2])];
    const v = tw.variable(x);
    const cases = [
      [() => x.sum(1, { keepdims: true }), /sum: unknown option "keepdims".*keepDims/],
      [() => x.sum({ axis: 1 }), /axes/], [() => x.sum(0.5), /axes.*0\.5/], [() => x.max(x), /axes.*Tensor/],
      [() => x.sum(1, { keepDims: "no" }), /keepDims/], [() => x.mean(1, { dtype: "f32" }), /"dtype"/],
      [() => x.round(2), /round.*too many/], [() => x.add(1, 2), /too many/], [() => x.item(1), /too many/],
      [() => x.reshape(4), /shape/], [() => tw.zeros(3), /shape/], [() => x.squeeze(), /axis/],
      [() => tw.ones([2], "i32"), /options/], [() => x.sort(0, true), /descending/], [() => x.clip(0), /high/],
      [() => x.leakyRelu(x), /slope/], [() => tw.full([1], x), /value/], [() => x.pad([[0, 0], [1, 1]], x), /value/],
      [() => nn.scaledDotProductAttention(x, x, x, { scale: x }), /scale/], [() => nn.linear(x, undefined), /weight/],
      [() => nn.scaledDotProductAttention(x, x, x, { causalOffset: 1 }), /causal: true/],
      [() => nn.rmsNorm(x, { bias: x }), /"bias"/], [() => nn.maxPool2d(image, 2, { divisor: 1 }), /"divisor"/],
      [() => nn.conv1d(image, image, { stride: [1, 2] }), /stride/], [() => nn.conv2d(image, image, x), /options/],
      [() => new tw.optim.SGD([v], { learningRate: 1 }), /"learningRate"/], [() => new tw.optim.AdamW([v], 0.1), /options/],
      [() => new tw.optim.SGD({ v }).step({ v: x, w: x }), /no parameter.*"w"/], [() => (new tw.optim.SGD([v]).lr = x), /lr/],
      [() => tw.random.uniform([1], 2, 3), /options/], [() => new tw.random.Generator(0).normal([1], { sd: 2 }), /"sd"/],
      [() => new tw.random.Generator(0.5), /seed/], [() => tw.configure({ fuse: false }), /"fuse"/],
      [() => tw.init({ limits: { maxBytes: 1 } }), /"maxBytes"/], [() => tw.grad(tw.exp, 1), /too many/],
      [() => tw.compile(tw.exp, { integers: { 1: [0, 2] } })(x), /argument 1/], [() => tw.keep([x]), /keep/],
      [() => tw.concat([]), /concat: tensors/], [() => tw.stack([]), /stack: tensors/], [() => tw.tuning.tune([x, undefined]), /tune: each of tensors/],
      [() => tw.vjp(() => undefined, x, x), /function's results/], [() => tw.vjp((a) => [a], x, [undefined]), /cotangents/],
    ];
    for (const [action, pattern] of cases) await fails(action, pattern);
  },
  async "ops serve as callbacks"() {
    const parts = [tw.ones([2, 2]), tw.zeros([2, 2])];
    await holds(parts.map(tw.exp).reduce(tw.add), () => Math.E + 1);
    await holds(tw.stack(parts.map(tw.sum)), [4, 0]);
    await holds(parts.map(tw.compile(tw.neg))[0], () => -1);
  },
  async "a number that does not fit is refused"() {
    for (const data of [[1e39], Float64Array.of(-1e39)]) await fails(() => tensor(data), /out of range for f32/);
    await fails(() => tw.full([1], 1e39), /out of range for f32/);
    await fails(() => tensor([1]).mul(1e39), /f32/);
    await holds(tensor(Float64Array.of(1e39), { dtype: "f32" }), [Infinity]);
    for (const data of [[256], [-1], [NaN], Int32Array.of(300)]) await fails(() => tensor(data, { dtype: "u8" }), /out of range for u8/);
    await fails(() => tensor(Uint32Array.of(3e9), { dtype: "i32" }), /out of range for i32/);
    const n = tw.zeros([2], { dtype: "i32" });
    const fractions = [
      () => tensor([1.5], { dtype: "i32" }), () => tw.full([1], 1.5, { dtype: "i32" }), () => tw.arange(0, 4, 1.5, { dtype: "i32" }),
      () => n.pad([[1, 0]], 1.5), () => n.scatterAdd(n, 1.5), () => n.setSlice([[0, 1]], 1.5), () => tw.variable(n).assign(1.5),
    ];
    for (const action of fractions) await fails(action, /i32 cannot.*1\.5/);
  },
  async "data is converted without a detour"() {
    await holds(tensor(Float64Array.of(2 ** 24 + 1), { dtype: "i32" }), [2 ** 24 + 1], 0);
    await holds(tensor(BigInt64Array.of(2n ** 40n), { dtype: "f32" }), [2 ** 40], 0);
    await holds(tensor([1e-60, 0, 256], { dtype: "bool" }), [1, 0, 1]);
    await holds(tensor([true, 2]), [1, 2]);
  },
  async "an integer total fits, or its dtype is named"() {
    const n = tw.arange(0, 100000, 1, { dtype: "i32" });
    await fails(() => n.sum().read(), /float|f32/);
    await holds(n.sum(0, { dtype: "f32" }), [4999950000]);
    await holds(n.sum(0, { dtype: "i32" }), [704982704], 0);
    const big = tensor(Int32Array.of(2 ** 30, 2 ** 30));
    await holds(big.prod(0, { dtype: "f32", keepDims: true }), [2 ** 60]);
    await holds(big.cumsum(0, { dtype: "u32" }), [2 ** 30, 2 ** 31], 0);
    await holds(big.cumprod(0, { dtype: "f32" }), [2 ** 30, 2 ** 60]);
  },
  async "rmsNorm's eps is that of f32"() {
    await holds(nn.rmsNorm(tw.full([4], 0.02, { dtype: "f16" })), () => 1, 1e-3);
  },
  async "uniform stays under its upper bound"() {
    const generator = new tw.random.Generator(0);
    for (const [low, high] of [[1000, 1001], [-1001, -1000], [-3e38, 3e38]]) {
      const values = await generator.uniform([200000], { low, high }).read();
      same(values.every((value) => value >= Math.fround(low) && value < high), true);
      same(values.some((value) => value > low / 10 + high * 0.9), true);
    }
    await fails(() => generator.uniform([1], { low: 2 }), /above high/);
  },
  async "generators without a seed differ"(options) {
    const draws = [await tw.random.bits([4]).read(), await new tw.random.Generator().bits([4]).read()];
    const other = await tw.init(options);
    draws.push(await tw.random.bits([4]).read());
    other.close();
    same(new Set(draws.map(String)).size, 3);
  },
};
