// Failures that the device reports late. Each rejects what rests on it, and nothing else.
import * as tw from "../../dist/index.js";
import { fails, holds, same, series } from "./expect.mjs";

const { tensor } = tw;
const BIG = 4096;
const REFUSED = /out of device memory: none left/;

/** Has the device refuse big buffers, until the result is called. They are truly invalid. */
function exhaust(usage = GPUBufferUsage.STORAGE) {
  const { device } = tw.current();
  const [create, pop] = [device.createBuffer.bind(device), device.popErrorScope.bind(device)];
  device.createBuffer = (descriptor) => {
    if (descriptor.size < 4 * BIG || !(descriptor.usage & usage)) return create(descriptor);
    // The innermost scope is the one for memory.
    device.popErrorScope = () => ((device.popErrorScope = pop), pop().then(() => ({ message: "none left" })));
    return Object.defineProperty(create({ ...descriptor, size: 2 ** 44 }), "size", { value: descriptor.size });
  };
  return () => (device.createBuffer = create);
}

const big = () => tensor(series(BIG, () => 1));

const WHOLE = `
  @group(0) @binding(0) var<storage, read_write> y: array<f32, 64>;
  @compute @workgroup_size(1) fn main() { y[0] = 7; }`;

export const failures = {
  async "out of memory spares the work beside it, and a second try succeeds"() {
    const uncaptured = [];
    tw.current().device.onuncapturederror = ({ error }) => uncaptured.push(error.message);
    await holds(tensor([5, 5]).sum(), [10]); // The pool now has a buffer with a stale result.
    const relent = exhaust();
    const x = big();
    const [bad, good] = [x.sum(), tensor([1, 2]).sum()];
    tw.evaluate(bad, good);
    await Promise.all([fails(() => bad.read(), REFUSED), holds(good, [3])]);
    relent();
    await fails(() => bad.add(1).read(), REFUSED);
    await fails(() => tw.toBuffer(bad), REFUSED);
    await tw.synchronize();
    [x, bad].forEach((t) => t.dispose());
    await holds(big().sum(), [BIG]);
    same(uncaptured, []);
  },
  async "a failure that no read tells of rejects one synchronize"() {
    exhaust();
    big();
    await fails(() => tw.synchronize(), REFUSED);
    await tw.synchronize();
  },
  async "a read without memory to stage it can be made again"() {
    const x = big();
    const relent = exhaust(GPUBufferUsage.MAP_READ);
    await fails(() => x.read(), REFUSED);
    relent();
    await holds(x, () => 1);
  },
  async "a compiled function recovers from a lack of scratch memory"() {
    const x = big();
    const f = tw.compile((x) => x.cumsum(0).sort(0).sum());
    const relent = exhaust();
    await fails(() => f(x).read(), REFUSED);
    relent();
    await holds(f(x), [(BIG * (BIG + 1)) / 2]);
  },
  async "a failure in one compiled function spares another, which shares its memory"() {
    const [x, f, g] = [big(), ...[0, 1].map(() => tw.compile((x) => x.cumsum(0).sort(0).sum()))];
    await Promise.all([f, g].map((each) => each(x).read()));
    exhaust();
    const [bad, good] = [f(tw.concat([x, x, x, x]).cumsum(0).slice(0, 0, BIG)), g(x)];
    await Promise.all([fails(() => bad.read(), REFUSED), holds(good, [(BIG * (BIG + 1)) / 2])]);
  },
  async "a streamed product takes smaller tiles when memory is refused"() {
    exhaust();
    tw.tuning.setStrategy("naive"); // It compiles fastest.
    const ones = series(BIG, () => 1);
    same(await tw.matmulStreamed(ones, ones, 64, 64, 64), series(BIG, () => 64));
  },
  async "a binding that is too small rejects only its own results"() {
    const kernel = await tw.kernel(WHOLE, { outputs: "y: f32", entry: "main" });
    const run = (size) => kernel.run({ outputs: [tw.zeros([size])], grid: [1] })[0];
    for (let i = 0; i < 2; i++) {
      const [bad, good] = [run(8), run(64)];
      tw.evaluate(bad, good);
      await fails(() => bad.sum().read(), /smaller than its type/);
      await holds(good.sum(), [7]);
    }
  },
  async "kernels that compile together fail apart"() {
    const make = (body) => tw.kernel(body, { outputs: "y: f32" });
    const outcomes = await Promise.allSettled(["y[i] = no;", "y[i] = 1;", "y[i] = no;"].map(make));
    same(outcomes.map(({ status }) => status), ["rejected", "fulfilled", "rejected"]);
  },
};
