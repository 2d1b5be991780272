// GPUBuffers in and out. Both are copied on the device, so neither side sees the other's later writes.
import { checked, INTEGERS, kind, OBJECT } from "../core/arguments.js";
import { current } from "./context.js";
import { CREATE_OPTIONS, type CreateOptions, type Shape } from "../ops/create.js";
import { snapshot } from "../driver/buffer.js";
import { dtypeCode } from "../tensor/dtype.js";
import { evaluate } from "./evaluate.js";
import { int64s } from "../core/marshal.js";
import { keep, scope } from "../tensor/resource.js";
import { adopt, Tensor, VALUE, type Value } from "../tensor/tensor.js";

const BUFFER = kind("a GPUBuffer", (value) => OBJECT.test(value) && "mapAsync" in (value as object));

/**
 * What the start of a buffer holds now. The buffer is of the context's device and has the usage COPY_SRC.
 * It may be written or destroyed as soon as this returns.
 */
export const fromBuffer = checked("fromBuffer", { buffer: BUFFER, shape: INTEGERS, "options?": CREATE_OPTIONS },
  (buffer: GPUBuffer, shape: Shape, options: CreateOptions = {}): Tensor => {
    const { context = current(), dtype = "f32" } = options;
    const args = [context.handle, dtypeCode(dtype), int64s(shape), shape.length];
    return adopt(context, context.call("from_buffer", ...args, context.core.wrapBuffer(buffer)));
  });

/** The core cannot wait here for checks on the device, such as of indices. A read of one element does. */
async function awaitChecks(tensor: Tensor): Promise<void> {
  if (!tensor.context.core.exports.twi_web_is_unchecked(tensor.handle)) return;
  evaluate(tensor);
  const { read } = scope(() => ({ read: tensor.reshape([-1]).slice(0, 0, 1).read() }));
  await read;
}

async function copyOut({ context, handle }: Tensor): Promise<GPUBuffer> {
  const { core } = context;
  const out = core.malloc(4);
  try {
    context.check("to_buffer", handle, out);
    const bytes = Math.ceil((context.call("nbytes", handle) >>> 0) / 16) * 16;
    const copy = snapshot(context.device!, await core.bufferOf(core.view.getUint32(out, true)), bytes);
    await copy.pending;
    if (copy.error) throw copy.error;
    return copy.buffer;
  } finally {
    core.free(out);
  }
}

/** A new buffer with the tensor's elements, packed, and the usages STORAGE, COPY_SRC and COPY_DST. It is yours. */
export const toBuffer = checked("toBuffer", { tensor: VALUE }, async (tensor: Value): Promise<GPUBuffer> => {
  const held = keep(new Tensor(tensor.context, tensor.acquire()));
  try {
    await awaitChecks(held);
    return await copyOut(held);
  } finally {
    held.dispose();
  }
});
