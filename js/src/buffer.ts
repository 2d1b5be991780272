// GPUBuffers in and out, without a copy through the host.
import { current } from "./context.js";
import type { CreateOptions, Shape } from "./create.js";
import { dtypeCode } from "./dtype.js";
import { int64s } from "./marshal.js";
import { adopt, withHandles, type Tensor, type Value } from "./tensor.js";

/**
 * A tensor over the start of a buffer of the context's device, with the usages STORAGE and COPY_SRC
 * and a size rounded up to 16 bytes. Leave the buffer as it is until what uses the tensor has been read.
 */
export function fromBuffer(buffer: GPUBuffer, shape: Shape, options: CreateOptions = {}): Tensor {
  const { context = current(), dtype = "f32" } = options;
  const args = [context.handle, dtypeCode(dtype), int64s(shape), shape.length];
  return adopt(context, context.call("from_buffer", ...args, context.core.wrapBuffer(buffer)));
}

/**
 * The buffer that holds the tensor, packed, at its start, for the work that you submit next. It is
 * borrowed: only read it, and keep the tensor until those reads are submitted.
 */
export async function toBuffer(tensor: Value): Promise<GPUBuffer> {
  const { context } = tensor;
  const { core } = context;
  const out = core.malloc(4);
  try {
    withHandles([tensor], (_, [handle]) => context.check("to_buffer", handle, out));
    return await core.bufferOf(core.view.getUint32(out, true));
  } finally {
    core.free(out);
  }
}
