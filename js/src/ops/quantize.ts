// Rounding tensors to block formats.
import { checked, STRING } from "../core/arguments.js";
import { fromBytes } from "./create.js";
import { dtypeCode } from "../tensor/dtype.js";
import { VALUE, type Tensor, type Value } from "../tensor/tensor.js";

const BLOCK_BYTES = { q4_0: 18, q8_0: 34 };

/** Evaluates `x`, and rounds it to blocks of 32 along its last axis. No scope owns the result. */
export const quantize = checked("quantize", { x: VALUE, dtype: STRING },
  async (x: Value, dtype: keyof typeof BLOCK_BYTES): Promise<Tensor> => {
    const { context, shape, size } = x;
    const { core } = context;
    if (!Object.hasOwn(BLOCK_BYTES, dtype)) throw new TypeError(`quantize: cannot make ${dtype}, only q4_0 and q8_0`);
    if ((shape.at(-1) ?? 1) % 32) throw new RangeError(`quantize: the rows of [${shape}] are no multiple of 32`);
    const at = core.allocBytes(new Uint8Array(new Float32Array(await x.read()).buffer));
    try {
      context.call("quantize_blocks", dtypeCode(dtype), at, BigInt(size), at);
      return fromBytes(core.u8.slice(at, at + (size / 32) * BLOCK_BYTES[dtype]), dtype, shape, context);
    } finally {
      core.free(at);
    }
  });
