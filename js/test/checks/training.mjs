// A failed step changes nothing, checkpoints go by name, and memory follows live data.
import * as tw from "../../dist/index.js";
import { fails, holds, same } from "./expect.mjs";

const GRADS = { q: 1, k: -100, 0: 10 };
const computed = (values) => tw.tensor(values).cast("i32");

function build(order, dtype = "f32") {
  const model = new Map(order.map((name) => [name, tw.variable(tw.zeros([2]).cast(dtype))]));
  const optimizer = new tw.optim.SGD(model, { lr: 1, momentum: 0.9 });
  const step = () => {
    tw.scope(() => optimizer.step(new Map(order.map((name) => [name, tw.full([2], GRADS[name])]))));
    optimizer.evaluate();
  };
  return { model, optimizer, step };
}

export const training = {
  async "the optimiser's state goes by name"() {
    const first = build(["q", "k", "0"]);
    first.optimizer.lr = 1;
    first.step();
    const file = await tw.saveCheckpoint({ model: first.model }, first.optimizer);
    const { model, optimizer, step } = build(["0", "k", "q"]);
    optimizer.lr = 5;
    await tw.loadCheckpoint(file, { model, optimizer: optimizer.state() });
    same(optimizer.lr, 1);
    step();
    for (const [name, weight] of model) await holds(weight, () => -2.9 * GRADS[name]);
  },
  async "part of a model is refused, but the optimiser can be left out"() {
    const first = build(["q", "k"]);
    first.step();
    const file = await tw.saveCheckpoint({ model: first.model }, first.optimizer);
    const part = build(["q"]);
    await fails(() => tw.loadCheckpoint(file, { model: part.model }), /model\.k/);
    await holds(part.model.get("q"), [0, 0]);
    const whole = build(["k", "q"]);
    await tw.loadCheckpoint(file, { model: whole.model });
    await holds(whole.model.get("q"), [-1, -1]);
  },
  async "small updates of a bf16 weight add up"() {
    const weight = tw.variable(tw.ones([2]).cast("bf16"));
    const optimizer = new tw.optim.AdamW([weight], { weightDecay: 0 });
    const [step, grad] = [tw.compile((g) => optimizer.step([g])), tw.ones([2])];
    for (let i = 0; i < 200; i++) step(grad);
    await holds(weight.cast("f32"), [0.8, 0.8], 2 ** -8);
  },
  async "treeMap matches leaves by their paths"() {
    const sums = tw.treeMap((a, b) => a + b, { x: [1, 2], m: new Map([["k", 3]]) }, { m: new Map([["k", 30]]), x: [10, 20] });
    same([...sums.x, sums.m.get("k")].join(), "11,22,33");
    await fails(() => tw.treeMap((a) => a, { x: [1, 2] }, { x: [1] }), /"x\.1"/);
  },
  async "gradients are clipped by their norm"() {
    const [clipped, norm] = tw.optim.clipByGlobalNorm({ a: tw.tensor([3000]).cast("f16"), b: [tw.tensor([4000])] }, 5);
    await holds(norm, [5000], 1e-2);
    await holds(clipped.a.cast("f32"), [3]);
    await holds(clipped.b[0], [4], 1e-5);
  },
  async "groups, ties, a schedule, accumulation and loss scaling outlast a checkpoint"() {
    function start() {
      const [w, bias, fixed] = [0, 1, 2].map(() => tw.variable(tw.zeros([1])));
      const params = { w, bias, fixed, tied: w };
      const optimizer = new tw.optim.SGD(params, {
        lr: 1, groups: [{ params: bias, lr: 10 }], frozen: [fixed], schedule: { warmupSteps: 2 }, accumulate: 2, maxGradNorm: 100,
        lossScale: { initial: 64 },
      });
      const both = optimizer.valueAndGrad((p, x) => p.w.add(p.bias).add(p.fixed).add(p.tied).mul(x).sum());
      const step = tw.compile((x) => optimizer.step(both(params, x)[1]));
      return { params, optimizer, train: (...values) => values.forEach((x) => step(tw.tensor([x]))) };
    }
    const [first, { params, optimizer, train }] = [start(), start()];
    first.train(9, 9, 1, Infinity, 1);
    await tw.loadCheckpoint(await tw.saveCheckpoint(first.params, first.optimizer), params, optimizer);
    train(3);
    const { w, bias, fixed } = params;
    for (const [got, want] of [[w, -2], [bias, -10], [fixed, 0], [optimizer.state().loss_scale, 32], [optimizer.currentLr(), 1], [optimizer.gradNorm(), 20 ** 0.5]])
      await holds(got, [want], 1e-5);
    await fails(() => new tw.optim.SGD(params, { groups: [{ params: w, eps: 1 }] }), /"eps"/);
    await fails(() => new tw.optim.SGD(params, { groups: [{ params: w }, { params: w }] }), /two groups/);
    await fails(() => new tw.optim.SGD({ w }, { frozen: bias }), /among the parameters/);
  },
  async "a bad label costs one step"() {
    for (const compile of [(f) => f, tw.compile]) {
      const weight = tw.variable(tw.zeros([3]));
      const optimizer = new tw.optim.SGD(weight, { lr: 1, momentum: 0.9 });
      const step = compile((labels) => {
        const [loss, grad] = tw.valueAndGrad((w) => w.take(labels).sum())(weight);
        optimizer.step(grad);
        return loss;
      });
      await fails(() => step(computed([1, 7])).read(), /out of range/);
      await tw.saveCheckpoint({ weight }, optimizer);
      await holds(step(computed([1, 2])), [0]);
      await holds(weight, [0, -1, -1]);
    }
  },
  async "a step without memory changes nothing"() {
    const weight = tw.variable(tw.tensor(new Float32Array(1 << 16)));
    const optimizer = new tw.optim.SGD([weight], { lr: 1, momentum: 0.9 });
    const grad = tw.tensor(new Float32Array(1 << 16).fill(1));
    const step = () => (optimizer.step([grad]), optimizer.evaluate());
    tw.configure({ memoryBudget: tw.stats().bytesLive + 4096 });
    await fails(step, /budget/);
    tw.configure({ memoryBudget: 0 });
    await holds(weight, () => 0);
    step();
    await holds(weight, () => -1);
  },
  async "a loop that never reads stays flat"() {
    const [ema, frame] = [tw.variable(tw.zeros([1 << 18])), new Float32Array(1 << 18).fill(1)];
    for (let i = 0; i < 120; i++) tw.scope(() => ema.assign(ema.mul(0.5).add(tw.tensor(frame))));
    await holds(ema, () => 2);
    same(tw.stats().bytesPeak < 48 << 20, true);
  },
};
