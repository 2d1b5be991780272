// Compiled and differentiated functions mean what they mean when they are called.
import * as tw from "../../dist/index.js";
import { fails, holds, same } from "./expect.mjs";

const { tensor } = tw;

class Layer {
  gain = 2;
  bound = (x) => this.apply(x);

  constructor(weight) {
    this.weight = weight;
  }

  apply(x) {
    return x.mul(this.weight).mul(this.gain);
  }
}

export const compiled = {
  async "compile follows the fields of instances and Maps"() {
    let recordings = 0;
    const f = tw.compile((layer, batch) => (recordings++, new Map([["y", new Layer(layer.apply(batch.get("x")))], ["n", 7]])));
    const layer = new Layer(tensor(3));
    const run = (x) => f(layer, new Map([["x", tensor(x)]]));
    await holds(run(1).get("y").weight, [6]);
    layer.weight = tensor(4);
    const result = run(10);
    await holds(result.get("y").weight, [80]);
    same([result.get("y") instanceof Layer, result.get("n"), recordings], [true, 7, 1]);
    layer.gain = 1;
    await holds(run(10).get("y").weight, [40]);
  },
  async "compile follows a captured tensor"() {
    let w = tensor(1);
    const f = tw.compile((x) => x.mul(w));
    for (const expected of [2, 4, 8]) {
      await holds(f(tensor(2)), [expected]);
      await holds((w = f(tensor(2))), [expected]);
    }
    const layer = new Layer(tensor(3));
    const g = tw.compile((layer) => layer.bound(tensor(1)));
    await holds(g(layer), [6]);
    layer.weight = tensor(4);
    await holds(g(layer), [8]);
  },
  async "a step that captures a tensor assigns once for each call"() {
    const [total, step] = [tw.variable(tensor(0)), tensor(2)];
    const f = tw.compile(() => total.assign(total.add(step)));
    for (let i = 0; i < 3; i++) f();
    await holds(total, [6]);
  },
  async "state that a compiled function makes is new at each call"() {
    const f = tw.compile((x) => {
      const total = tw.variable(tensor(0));
      total.assign(total.add(x));
      return [total.value, new tw.random.Generator(1).bits([2])];
    });
    const [first, second] = [f(3), f(3)];
    await holds(second[0], [3]);
    same(await second[1].read(), await first[1].read());
    let recordings = 0;
    const draw = tw.compile(() => (recordings++, tw.random.bits([2])));
    same([String(await draw().read()) === String(await draw().read()), recordings], [false, 1]);
  },
  async "a compiled function assigns to a Variable that it is given, and to nothing else"() {
    const [a, b] = [1, 10].map((value) => tw.variable(tensor(value)));
    const double = tw.compile(({ v }) => v.assign(v.mul(2)));
    for (const v of [a, b, a]) double({ v });
    await holds(tw.stack([a, b]), [4, 20]);
    await fails(() => tw.compile((p) => void (p.w = p.w.sub(1)))({ w: tensor(1) }), /Variable/);
    await fails(() => tw.compile((data) => tensor(data))(Float32Array.of(1)), /typed array/);
    await fails(() => tw.compile(async (x) => x)(tensor(1)), /async/);
  },
  async "a number promotes as it does without compile"() {
    let recordings = 0;
    const plain = (x, n) => x.add(n);
    const f = tw.compile((x, n) => (recordings++, plain(x, n)));
    for (const n of [1, 2.5]) await holds(f(tensor([1]), n), [1 + n]);
    same(recordings, 1);
    for (const dtype of ["f16", "i32", "u8"]) {
      const x = tensor([2], { dtype });
      for (const n of [1, 2, 0.5]) same([f(x, n).dtype, await f(x, n).read()], [plain(x, n).dtype, await plain(x, n).read()]);
    }
    const count = tw.variable(tensor(Int32Array.of(0)));
    tw.compile((n) => count.assign(n))(2 ** 24 + 1);
    await holds(count, [2 ** 24 + 1], 0);
  },
  async "a scope returns tensors in Maps and instances"() {
    const result = tw.scope(() => {
      const layer = new Layer(tensor(3));
      return new Map([[0, Object.assign(layer, { self: layer })]]);
    });
    await holds(result.get(0).weight, [3]);
  },
};

export const gradients = {
  async "a gradient counts a Variable that is read by a closure"() {
    const w = tw.variable(tensor(3));
    await holds(tw.grad((p) => p.mul(w))(w), [6]);
    await holds(tw.grad(tw.grad(() => w.value.pow(3)))(w), [18]);
    await holds(tw.compile(() => tw.grad(() => w.square())(w))(), [6]);
    await holds(tw.grad(tw.compile(() => w.square()))(w), [6]);
    await fails(() => tw.grad(() => (w.assign(1), w.square()))(w), /changed/);
    await holds(w, [1]);
  },
  async "a gradient reaches into instances and Maps"() {
    for (const method of ["apply", "bound"]) {
      const grads = tw.grad((layers) => layers.get("a")[method](tensor(5)))(new Map([["a", new Layer(tensor(3))]]));
      await holds(grads.get("a").weight, [10]);
      const gradient = tw.compile(tw.grad((layer) => layer[method](tensor(5)).square()));
      const layer = new Layer(tensor(3));
      await holds(gradient(layer).weight, [600]);
      layer.weight = tensor(1);
      await holds(gradient(layer).weight, [200]);
    }
  },
  async "cotangents go by their keys"() {
    const f = (x) => ({ a: x, b: x.mul(10) });
    await holds(tw.vjp(f, tensor(1), { b: tensor(1), a: tensor(2) })[1], [12]);
    await fails(() => tw.vjp(f, tensor(1), { a: tensor(1), c: tensor(2) }), /"b"/);
  },
  async "a gradient flows through normal's mean, and not around a read"() {
    await holds(tw.grad((mean) => tw.random.normal([3], { mean }).sum())(tensor(0)), [3]);
    await fails(() => tw.grad(async (x) => tensor(await x.read()))(tensor(1)), /Promise/);
  },
  async "remat keeps gradients, draws and assignments as they were"() {
    const [weight, calls] = [tw.variable(tw.ones([16])), tw.variable(tensor(0))];
    const layer = tw.remat((scale) => {
      calls.assign(calls.add(1));
      return { y: tw.nn.dropout(weight.exp().mul(scale)), name: "layer" };
    });
    const step = tw.compile(() => tw.valueAndGrad(() => layer(3).y.sum())(weight));
    const [loss, slope] = step();
    await holds(slope.sum().sub(loss).abs().less(1e-3), [1]);
    await holds(calls, [1]);
    await holds(tw.grad(tw.grad(tw.remat((x) => x.square().mul(x))))(tensor(2)), [12]);
  },
  async "a custom gradient cannot hide a tensor that is differentiated"() {
    const f = ([x, w]) => tw.customGradient(x.mul(w), [x], (g) => [g.mul(w)]);
    await fails(() => tw.grad(f)([tensor(1), tensor(2)]), /custom/);
  },
};
