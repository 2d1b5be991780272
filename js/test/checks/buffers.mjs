// A tensor and a GPUBuffer do not see each other's later writes.
import * as tw from "../../dist/index.js";
import { fails, holds } from "./expect.mjs";

const frameBuffer = () => tw.current().device.createBuffer({ size: 8, usage: GPUBufferUsage.COPY_SRC | GPUBufferUsage.COPY_DST });

export const buffers = {
  async "each frame keeps its values, with the device behind or idle"() {
    const buffer = frameBuffer();
    for (const waitFirst of [false, true]) {
      const results = [];
      for (let frame = 0; frame < 6; frame++) {
        tw.current().device.queue.writeBuffer(buffer, 0, Float32Array.of(frame, 10));
        results.push(tw.scope(() => {
          const x = tw.fromBuffer(buffer, [2]);
          const doubled = x.mul(2);
          tw.evaluate(doubled);
          return frame < 4 ? [doubled] : [doubled, x.slice(0, 0, 1)];
        }));
        if (waitFirst) await tw.synchronize();
      }
      for (const [frame, [doubled, view]] of results.entries()) {
        await holds(doubled, [2 * frame, 20]);
        if (view) await holds(view, [frame]);
      }
    }
  },
  async "a buffer from toBuffer outlasts its tensor, and a tensor its buffer"() {
    const v = tw.variable(tw.tensor([1, 2]));
    const pending = tw.toBuffer(v);
    v.assignRows(0, tw.tensor([9]));
    tw.evaluate(v);
    v.dispose();
    const buffer = await pending;
    await holds(tw.tensor([5, 6]).neg(), [-5, -6]);
    const again = tw.fromBuffer(buffer, [2]);
    buffer.destroy();
    await holds(again, [1, 2]);
  },
  async "toBuffer rejects a bad index"() {
    const x = tw.tensor([1, 2]);
    await fails(() => tw.toBuffer(x.take(x.cast("i32"))), /index/);
    await holds(tw.fromBuffer(await tw.toBuffer(x.take(x.neg().add(2).cast("i32"))), [2]), [2, 1]);
  },
  async "a destroyed buffer, or one in a compiled function, is refused"() {
    const buffer = frameBuffer();
    await fails(() => tw.compile(() => tw.fromBuffer(buffer, [2]))(), /as an input/);
    buffer.destroy();
    await fails(() => tw.fromBuffer(buffer, [2]).read(), /destroyed/);
  },
};
