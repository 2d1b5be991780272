// Rounding tensors to block formats.
import { checked, STRING } from "../core/arguments.js";
import { fromBytes } from "./create.js";
import { dtypeCode } from "../tensor/dtype.js";
import { VALUE, type Tensor, type Value } from "../tensor/tensor.js";

const FORMATS = ["q4_0", "q8_0"] as const;

/** Evaluates `x`, and rounds it to blocks of 32 along its last axis. No scope owns the result. */
export const quantize = checked("quantize", { x: VALUE, dtype: STRING },
  async (x: Value, dtype: (typeof FORMATS)[number]): Promise<Tensor> => {
    const { context, shape, size } = x;
    const { core } = context;
    if (!FORMATS.includes(dtype)) throw new TypeError(`quantize: cannot make ${dtype}, only q4_0 and q8_0`);
    if ((shape.at(-1) ?? 1) % 32) throw new RangeError(`quantize: the rows of [${shape}] are no multiple of 32`);
    const at = core.allocBytes(new Uint8Array(new Float32Array(await x.read()).buffer));
    try {
      context.call("quantize_blocks", dtypeCode(dtype), at, BigInt(size), at);
      const bytes = Number(context.call("dtype_bytes", dtypeCode(dtype), BigInt(size)));
      return fromBytes(core.u8.slice(at, at + bytes), dtype, shape, context);
    } finally {
      core.free(at);
    }
  });
