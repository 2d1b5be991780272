// One-call helpers for Q4_0 bytes: blocks of 32 weights in 18 bytes.
import { BYTES, checked, COUNT, FLOAT32_ARRAY } from "../core/arguments.js";
import { CONTEXT, current, type Context } from "../runtime/context.js";
import { fromBytes, tensor } from "./create.js";
import { scope } from "../tensor/resource.js";
import type { Tensor } from "../tensor/tensor.js";

function expectSize(what: string, expected: number, given: number): void {
  if (expected !== given) throw new RangeError(`expected ${expected} ${what}, but got ${given}`);
}

function checkBlocks(bytes: Uint8Array, rows: number, columns: number): void {
  if (columns % 32) throw new RangeError(`expected a multiple of 32 weights in a row, but got ${columns}`);
  expectSize("bytes of Q4_0 blocks", ((rows * columns) / 32) * 18, bytes.byteLength);
}

async function compute(body: () => Tensor): Promise<Float32Array> {
  const result = scope(body);
  try {
    return (await result.read()) as Float32Array;
  } finally {
    result.dispose();
  }
}

/** The `count` weights that `bytes` holds. */
export const dequantizeQ4_0 = checked("dequantizeQ4_0", { bytes: BYTES, count: COUNT, "context?": CONTEXT },
  async (bytes: Uint8Array, count: number, context: Context = current()): Promise<Float32Array> => {
    checkBlocks(bytes, 1, count);
    return compute(() => fromBytes(bytes, "q4_0", [count], context).dequantize());
  });

/** The matrix of `rows` by `columns` that `bytes` holds, times a vector of `columns`. */
export const matvecQ4_0 = checked("matvecQ4_0", { bytes: BYTES, vector: FLOAT32_ARRAY, rows: COUNT, columns: COUNT, "context?": CONTEXT },
  async (
    bytes: Uint8Array, vector: Float32Array, rows: number, columns: number, context: Context = current(),
  ): Promise<Float32Array> => {
    checkBlocks(bytes, rows, columns);
    expectSize("elements in the vector", columns, vector.length);
    return compute(() => fromBytes(bytes, "q4_0", [rows, columns], context).matmul(tensor(vector, { context })));
  });
