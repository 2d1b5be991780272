// Work on the CPU is queued, and done in slices between which the event loop turns.
import * as tw from "../../dist/index.js";
import { holds, same, series } from "./expect.mjs";

let now = 1e9;

/** Counts the turns of the event loop. The clock leaps at each look, so that every slice is as short as it can be. */
async function turnsDuring(work) {
  const { port1, port2 } = new MessageChannel();
  let turns = 0;
  port1.onmessage = () => turns++;
  const { postMessage } = MessagePort.prototype;
  MessagePort.prototype.postMessage = function (message) {
    postMessage.call(port2, null); // It arrives only if the library lets its own arrive.
    postMessage.call(this, message);
  };
  performance.now = () => (now += 100);
  try {
    await work();
    return turns;
  } finally {
    delete performance.now;
    MessagePort.prototype.postMessage = postMessage;
    port1.close();
  }
}

const wave = (...shape) => tw.tensor(series(shape.reduce((a, b) => a * b), (i) => Math.sin(i)), shape);

const KERNELS = {
  "a product": () => wave(1200, 600).matmul(wave(600, 300)),
  "a map that repacks an operand": () => wave(32, 128, 64).add(wave(64, 128).transpose()).exp(),
  "a reduction": () => tw.nn.softmax(wave(600, 500)),
  "a scatter, whose order matters": () => tw.zeros([7]).setIndex(tw.arange(200_000).cast("i32").remainder(7), tw.arange(200_000)),
  "a sort": () => wave(100_000).sort(),
  "a running sum": () => wave(64, 8192).cumsum(),
};

export const turns = {
  async "a kernel is paused between its tasks, and gives the bits that it gives in one go"() {
    for (const [name, make] of Object.entries(KERNELS)) {
      const [whole, sliced] = [make(), make()];
      tw.startProfile(); // A profile runs kernels at once.
      tw.evaluate(whole);
      await tw.stopProfile();
      const count = await turnsDuring(() => sliced.read());
      same([name, count >= 4], [name, true]);
      const expected = await whole.read();
      await holds(sliced, (i) => expected[i], 0);
    }
  },

  async "evaluate and a compiled function only queue their work"() {
    const square = tw.compile((x) => x.matmul(x));
    const x = wave(600, 600);
    for (const start of [() => tw.evaluate(x.matmul(x)), () => square(x)]) {
      start();
      same(await turnsDuring(() => tw.synchronize()) >= 4, true);
    }
  },

  async "memory that queued work uses may be reused, or freed, at once"() {
    for (const poolBytes of [1 << 30, 0]) {
      tw.configure({ poolBytes });
      // Together they pass what the queue may hold.
      const sums = Array.from({ length: 40 }, (_, i) => tw.scope(() => {
        const sum = tw.tensor(new Uint8Array(4 << 20).fill(i)).slice(0, -1000).sum();
        tw.evaluate(sum);
        return sum;
      }));
      same(await Promise.all(sums.map((sum) => sum.item())), sums.map((_, i) => 1000 * i));
    }
  },

  async "a read gives the value of its time, even if the context closes"(options) {
    const context = await tw.init(options);
    const v = tw.variable(tw.ones([2]));
    const before = v.read();
    v.assign(v.add(1));
    const after = v.read();
    context.close();
    same([await before, await after], [1, 1, 2, 2]);
  },
};
