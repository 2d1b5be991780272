// The API, feature by feature.
import * as tw from "../../dist/index.js";
import { block, fails, holds, same, series } from "./expect.mjs";

const { nn, tensor } = tw;

const ARITIES = [1, 2, 3];

function accepts(action) {
  try {
    return action();
  } catch {
    return false;
  }
}

export const anywhere = {
  async "an expression is built from text"() {
    const a = tensor([[1, 2], [3, 4]]), v = tw.variable(tensor([10, 20]));
    await holds(tw.expression("sum(a * v, axis=1) + a[::-1, 0]", { a, v }), [53, 111]);
    await holds(tw.expression("-2 ** 2 + 0.25"), [-3.75]);
    await holds(tw.grad((x) => tw.expression("sum(x * x)", { x }))(a), [2, 4, 6, 8]);
    tw.expression("a", { a }).dispose();
    await holds(a, [1, 2, 3, 4]);
    await fails(() => tw.expression("a + b", { a }), /^expression: column 5: unknown name 'b'/);
    await fails(() => tw.expression("a + ones(3)", { a }), /column 3: .*\[3\]/);
    await fails(() => tw.expression("(".repeat(1000)), /nested more than 100 deep/);
    await fails(() => tw.expression("1\0 + 1"), /NUL/);
    await fails(() => tw.expression("a", { a: 1 }), /tensors must be an object of tensors/);
  },
  async "dtypes go in and come out"() {
    same((await tensor(Int16Array.of(-3)).read()).constructor.name, "Int32Array");
    await holds(tensor([2 ** 24 + 1], { dtype: "i32" }), [2 ** 24 + 1], 0);
    same(tensor([true]).dtype, "bool");
    same(tensor([1], { dtype: "f16" }).mul(0.5).dtype, "f16");
    await fails(() => tensor([[1], [2, 3]]), /differ/);
    await fails(() => tensor(new Float32Array(3), { shape: [2, 2] }), /16/);
  },
  async "every op is bound to a function of the core"() {
    const x = tensor([1], { dtype: "i32" });
    const { core } = tw.current();
    const methods = Object.getOwnPropertyNames(tw.Value.prototype);
    for (let i = 0, name; (name = core.readString(core.exports.tnw_op_name(i))); i++) {
      const method = methods.find((m) => m.toLowerCase() === name.replaceAll("_", ""));
      const operands = Array(ARITIES.find((arity) => accepts(() => tw[method](...Array(arity).fill(x))))).fill(x);
      same(tw[method](...operands).shape, [1]);
    }
  },
  async "reductions, views and indexing"() {
    const x = tw.arange(6).reshape([2, 3]);
    const at = tensor(Int32Array.of(2, 0));
    same(x.sum(1, { keepDims: true }).shape, [2, 1]);
    await holds(x.variance(1, { correction: 1 }), [1, 1]);
    await holds(x.slice(1, null, null, -2), [2, 0, 5, 3]);
    await holds(x.setSlice([[1], [0, 2]], 9), [0, 1, 2, 9, 9, 5]);
    await holds(x.take(at, 1), [2, 0, 5, 3]);
    await holds(tw.zeros([3]).scatterAdd(at, 4), [4, 0, 4]);
    await holds(tensor([[1, 2], [3, 4]]).gather(tensor([[1], [0]], { dtype: "i32" })), [2, 3]);
    await holds(tw.stack([tensor([1, 2]), tensor([3, 4])], -1), [1, 3, 2, 4]);
    await holds(at.pad([[1, 0]], 7).sort(0, { descending: true }), [7, 2, 0]);
  },
  async "topk gives values and indices"() {
    const x = tw.arange(3000).remainder(1000);
    const [values, indices] = x.topk(4);
    await holds(values, [999, 999, 999, 998]);
    await holds(indices, [999, 1999, 2999, 998]);
    await holds(tw.topk(x.reshape([1000, 3]), 1, 0, { largest: false })[1], [0, 333, 666]);
  },
  async "masks, windows and unaligned rows have shaders of their own"() {
    const image = tw.ones([4, 8, 15, 15]), sum = async (x) => (await x.sum().item());
    same(await sum(nn.avgPool2d(image, 3, { stride: 1, padding: 1, divisor: 1 })), 32 * 43 * 43);
    same(await sum(nn.conv2d(image, tw.ones([8, 8, 3, 3]), { padding: 1 })), 256 * 43 * 43);
    const rows = tw.arange(9 * 639).remainder(5).reshape([9, 639]);
    await rows.read();
    same(await sum(tw.ones([8, 9], { dtype: "i32" }).matmul(rows.cast("i32"))), 8 * 11500);
    await holds(rows.sub(rows.max(1, { keepDims: true })).min(1), Array(9).fill(-4));
  },
  async "layers take their options"() {
    const image = tw.arange(16).reshape([1, 1, 4, 4]);
    await holds(nn.conv2d(image, tw.ones([1, 1, 2, 2]), { stride: [2, 3], bias: tensor([1]) }), [11, 43]);
    await holds(nn.conv3d(image.reshape([1, 1, 1, ...image.shape.slice(-2)]), tw.ones([1, 1, 1, 2, 2]), { stride: [1, 2, 3] }), [10, 42]);
    await holds(nn.convTranspose1d(tensor([[1, 2]]), tw.ones([1, 1, 3]), { stride: 2 }), [1, 1, 3, 2, 2]);
    await holds(nn.maxPool1d(tensor([[1, 5, 2, 3]]), 2), [5, 3]);
    await holds(nn.avgPool2d(image, 3, { ceilMode: true, divisor: 1 }), [45, 21, 39, 15]);
    await holds(nn.crossEntropy(tw.zeros([2, 2]), tensor(Int32Array.of(0, 1)), { reduction: "sum", weight: tensor([1, 2]) }), [3 * Math.LN2]);
    const v = tensor([[[1], [3]]]);
    await holds(nn.scaledDotProductAttention(v, v, v, { causal: true, scale: 0 }), [1, 2]);
    await holds(nn.scaledDotProductAttention(v, v, v, { dropoutP: 1 }), [0, 0]);
    const runningMean = tw.variable(tw.zeros([1]));
    await holds(nn.batchNormTraining(tensor([[1], [3]]), { runningMean, runningVariance: tw.variable(tw.ones([1])) }), [-1, 1]);
    await holds(runningMean, [0.2]);
    same([...new Set(await nn.dropout(tw.ones([99])).read())].sort(), [0, 2]);
  },
  async "gradients nest, and take custom rules"() {
    await holds(tw.grad(tw.grad((x) => x.pow(3)))(tensor(2)), [12]);
    await holds(tw.vjp((x) => x.square(), tensor([1, 2]), tensor([1, 10]))[1], [2, 40]);
    const withRule = (rule) => tw.grad((x) => tw.customGradient(x, [x], rule).mul(5))(tensor(2));
    await holds(withRule((g, [x]) => [g.mul(x)]), [10]);
    await holds(withRule(() => [tw.variable(tensor(7))]), [7]);
    await fails(() => withRule(() => same("a faulty rule", "")), /faulty rule/);
  },
  async "a compiled step trains, at a rate that can change"() {
    const params = { weight: tw.variable(tw.zeros([2, 3])) };
    const optimizer = new tw.optim.AdamW(params, { lr: 0.2 });
    const lossAndGrads = tw.valueAndGrad(({ weight }, x, labels) => nn.crossEntropy(nn.linear(x, weight), labels));
    let recordings = 0;
    const train = tw.compile((x, labels) => {
      recordings++;
      const [loss, grads] = lossAndGrads(params, x, labels);
      optimizer.step(grads);
      return loss;
    }, { integers: { 1: [0, 2] } });
    const step = (labels = [1, 0]) => train(tensor([[1, 0, 0], [0, 1, 0]]), tensor(Int32Array.from(labels))).item();
    for (let i = 0; i < 20; i++) await step();
    optimizer.lr = 0;
    const loss = await step();
    same([loss < 0.1, await step(), recordings], [true, loss, 1]);
    await holds(optimizer.state().step, [22]);
    await fails(() => step([2, 0]), /2/);
  },
  async "SGD has momentum, and rows can be assigned"() {
    const x = tw.variable(tw.zeros([2]));
    const optimizer = new tw.optim.SGD([x], { lr: 1, momentum: 0.5 });
    for (let i = 0; i < 2; i++) optimizer.step([tw.ones([2])]);
    x.assignRows(1, tensor([7]));
    await holds(x, [-2.5, 7]);
  },
  async "two leaves cannot share a name"() {
    const [a, b] = [1, 2].map((value) => tw.variable(tensor([value])));
    const clashing = { "layer.w": a, layer: { w: b } };
    await fails(() => new tw.optim.SGD(clashing), /two leaves.*"layer.w"/);
    await fails(() => tw.saveSafetensors(clashing), /two leaves.*"layer.w"/);
  },

  async "scopes free all but what is returned or kept"() {
    let lost, kept;
    const { result } = tw.scope(() => ({ result: (lost = tensor([1])).add((kept = tw.keep(tensor([2])))) }));
    await holds(result.add(kept), [5]);
    await fails(() => lost.read(), /disposed/);
    kept[Symbol.dispose]();
    await fails(() => kept.neg(), /disposed/);
    await fails(() => tw.scope(async () => {}), /await/);
  },
  async "a scope finds tensors wherever its result holds them"() {
    class Tagged {
      constructor(t) { this.t = t; }
      get [Symbol.toStringTag]() { return "Tagged"; }
    }
    const key = Symbol();
    const holders = [
      [(t) => new Map([["t", t]]), (map) => map.get("t")], [(t) => new Map([[t, 1]]), (map) => [...map.keys()][0]],
      [(t) => new Set([t]), (set) => [...set][0]], [(t) => ({ [key]: t }), (object) => object[key]],
      [(t) => new Tagged(t)], [(t) => Object.defineProperty({}, "t", { value: t })],
      ...[[], new Map(), () => 0, new Error(), new tw.random.Generator(0)].map((holder) => [(t) => Object.assign(holder, { t })]),
    ];
    for (const [wrap, unwrap = ({ t }) => t] of holders) {
      let step;
      await holds(unwrap(tw.scope(() => tw.scope(() => wrap((step = tensor([1])).add(1))))), [2]);
      await fails(() => step.read(), /disposed/);
    }
  },
  async "tensors in private fields outlive a scope"() {
    class Scale {
      #by = tensor([3]);
      apply(x) { return x.mul(this.#by); }
    }
    const [layer] = tw.scope(() => [new (class extends Scale {})()]);
    await holds(layer.apply(tensor([2])), [6]);
    let step;
    const model = Object.assign(new Scale(), { w: tensor([2]) });
    await holds(tw.grad((m) => (step = m.w.square()).sum())(model).w, [4]);
    await fails(() => step.read(), /disposed/);
  },
  async "a call that is refused changes nothing"(options) {
    const context = tw.current();
    const [used, fresh] = [0, 0].map((seed) => new tw.random.Generator(seed));
    const x = tw.ones([2, 3]);
    const mean = tw.variable(tw.zeros([3]));
    const closed = await tw.init(options);
    closed.close();
    tw.use(context);
    const refused = [
      () => used.normal([2], { mean: x }), () => used.normal([2], { std: 1e39 }), () => used.integers([2], 3, 1),
      () => used.uniform([-1]), () => tw.nn.dropout(x, 2, used), () => tw.configure({ fusion: false, memoryBudget: 2 ** 70 }),
      () => tw.nn.batchNormTraining(x, { runningMean: mean, runningVariance: tw.variable(tw.ones([2])) }),
      () => tw.compile((a) => (mean.assign(1), used.bits([1]), a.reshape([5])))(x),
      () => tw.use(closed), () => tw.init({ ...options, preset: "tablet" }),
    ];
    for (const action of refused) await fails(action, /./);
    same(tw.current() === context, true);
    same(await used.bits([4]).read(), await fresh.bits([4]).read());
    await holds(mean, [0, 0, 0]);
    const { dispatches } = tw.stats();
    await tensor([1, 2]).exp().neg().read();
    same(tw.stats().dispatches - dispatches, 1);
  },
  async "a seed gives the CPU's numbers"() {
    const context = tw.current();
    const draw = (on) => tw.nn.dropout(tw.ones([64], { context: on }), 0.5, new tw.random.Generator(7, on)).read();
    same(await draw(context), await draw(await tw.init({ device: "cpu" })));
  },
  async "attention drops the weights that dropout would"() {
    const x = tensor(series(40 * 4, (i) => Math.sin(i)), { shape: [40, 4] });
    const generator = () => new tw.random.Generator(7);
    const fused = (q) => tw.nn.scaledDotProductAttention(q, q, q, { dropoutP: 0.25, scale: 1, generator: generator() });
    const plain = (q) => tw.nn.dropout(tw.nn.softmax(q.matmul(q.permute([1, 0]))), 0.25, generator()).matmul(q);
    await holds(fused(x), await plain(x).read());
    const gradient = (f) => tw.grad((q) => f(q).sum())(x);
    await holds(gradient(fused), await gradient(plain).read());
  },
  async "contexts do not mix"() {
    const x = tensor([1]);
    await tw.init({ device: "cpu" });
    await fails(() => x.add(tensor([1])), /different contexts/);
  },
  async "a tensor moves to another context"() {
    const x = tensor([[1, 2], [3, 4]], { dtype: "f16" }).transpose();
    const other = await tw.init({ device: "cpu" });
    const moved = await tw.toDevice(x, other);
    same([moved.context === other, moved.dtype, moved.shape], [true, "f16", [2, 2]]);
    await holds(moved, [1, 3, 2, 4]);
    await holds((await tw.toDevice(moved, x.context)).add(x), [2, 6, 4, 8]);
    (await tw.toDevice(x, x.context)).dispose();
    await holds(x, [1, 3, 2, 4]);
  },
  async "a streamed product fits a budget that no operand does"() {
    const [m, n, k] = [70, 67, 75];
    tw.tuning.setStrategy("naive"); // It compiles fastest.
    const [a, b] = [series(m * k, (i) => i % 7), series(k * n, (i) => i % 5)];
    const dot = (i) => series(k, (j) => a[Math.floor(i / n) * k + j] * b[j * n + (i % n)]).reduce((x, y) => x + y);
    tw.configure({ memoryBudget: 18000 });
    same(await tw.matmulStreamed(a, b, m, n, k), series(m * n, dot));
    same(tw.stats().bytesLive, 0);
    same(await tw.matmulStreamed(series(0), series(0), 1, 2, 0), [0, 0]);
    await fails(() => tw.matmulStreamed(a, b, m, n + 1, k), /75 × 68.*5025/);
    await fails(() => tw.matmulStreamed(a, b, -m, -n, -k), /bad sizes/);
  },
  async "finalisers free what is forgotten"() {
    for (let i = 0; i < 10; i++) tensor(series(1000, () => i));
    const live = () => tw.stats().bytesLive;
    same(live() >= 40000, true);
    const collect = () => globalThis.TestUtils?.gc() ?? globalThis.gc({ type: "major", execution: "async" }); // Firefox's, or V8's
    for (let tries = 0; live() && tries < 100; tries++) await collect();
    same(live(), 0);
  },
  async "the Q4_0 helpers give both sizes when they refuse"() {
    await fails(() => tw.dequantizeQ4_0(new Uint8Array(17), 32), /18.*17/);
    await fails(() => tw.matvecQ4_0(block(0, () => 0), series(31, () => 1), 1, 32), /32.*31/);
  },
};

const mapping = (body) => tw.kernel(body, { outputs: "y: f32", inputs: "x: f32" });
const onThree = (kernel) => kernel.run({ outputs: [tw.zeros([1])], inputs: [tensor([3])] })[0];

export const gpuOnly = {
  async "kernels are told apart, and outlive the cache"() {
    tw.configure({ pipelineCacheSize: 1 });
    const [a, b] = [await mapping("y[i] = x[i] + 2.0;"), await mapping("y[i] = x[i] * 2.0;")];
    await holds(onThree(a), [5]);
    await holds(onThree(b), [6]);
  },
  async "bad WGSL is placed, and harms nothing"() {
    await fails(() => mapping("y[i] = x[i];\ny[i] = ;"), /line 2, column \d+/);
    await fails(() => mapping("y[i] = absent[i];"), /line 1, column \d+/);
    await holds(tensor([1]).add(1), [2]);
  },
  async "buffers go out and in without the host"() {
    const x = tw.arange(4).mul(2);
    const y = tw.fromBuffer(await tw.toBuffer(x), [4]).add(1);
    same(tw.stats().bytesDownloaded, 0);
    await holds(y, [1, 3, 5, 7]);
    const held = tw.variable(y);
    await holds(tw.fromBuffer(await tw.toBuffer(held), [2]), [1, 3]);
    held.dispose();
    x.dispose();
  },
  async "kernels are tuned on first use"() {
    const families = () => tw.tuning.results().map(({ family }) => family).sort();
    const x = tensor(series(256, (i) => i));
    tw.tuning.setOnFirstUse(true);
    const y = x.add(1);
    const read = y.read();
    y.dispose();
    same([await read, families()], [series(256, (i) => i + 1), "map"]);
    const total = x.sum();
    tw.evaluate(total);
    await holds(total, [32640]);
    while (families().length < 2) await tw.synchronize();
    tw.tuning.setOnFirstUse(false);
    await holds(x.exp().max().isInf(), [1]);
    same(families(), ["map", "reduce"]);
  },
  async "submits wait while the device is far behind"() {
    const { queue } = tw.current().device;
    const x = tw.variable(tensor([0]));
    const step = () => (x.assign(x.add(1)), x.item());
    for (let i = 0; i < 4; i++) await step();
    let submits = 0, catchUp;
    const [submit, caughtUp] = [queue.submit.bind(queue), new Promise((resolve) => (catchUp = resolve))];
    queue.submit = (commands) => (submits++, submit(commands));
    queue.onSubmittedWorkDone = () => caughtUp;
    const reads = Array.from({ length: 200 }, step);
    await reads[50];
    same(submits <= 128, true);
    catchUp();
    same(await Promise.all(reads), series(200, (i) => i + 5));
  },
  async "fusion can be turned off"() {
    const kernels = () => tw.wgsl(tensor([1, 2]).exp().neg()).split("@compute").length - 1;
    same(kernels(), 1);
    tw.configure({ fusion: false });
    same(kernels(), 2);
  },
  async "the caller's device outlives its context, and its loss rejects reads"() {
    const device = await (await navigator.gpu.requestAdapter()).requestDevice();
    (await tw.init({ device })).close();
    await tw.init({ device });
    await holds(tensor([1]).add(1), [2]);
    device.destroy();
    await fails(() => tensor([1]).add(1).read(), /lost|destroy/i);
    await tw.init({ device: "gpu" });
    await holds(tensor([1]).add(1), [2]);
  },
  async "without a GPU, init falls back or gives the cause"() {
    const refusing = { features: new Set(), limits: {}, requestDevice: () => Promise.reject(new Error("busy")) };
    const offering = (adapter) => ({ requestAdapter: async () => adapter });
    await fails(() => tw.init({ device: "gpu", gpu: null }), /no navigator.gpu/);
    await fails(() => tw.init({ device: "gpu", gpu: offering(refusing) }), /no device: busy/);
    const context = await tw.init({ gpu: offering(null) });
    same([context.backend, /no adapter/.test(context.fallback)], ["cpu", true]);
  },
};
