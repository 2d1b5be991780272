// Work that passes through the host: to another context, or through a device in tiles.
import { checked, FLOAT32_ARRAY, INTEGER } from "../core/arguments.js";
import { CONTEXT, current, type Context } from "./context.js";
import { fromBytes, tensor } from "../ops/create.js";
import { MEMORY, type CoreError } from "../core/error.js";
import { evaluate } from "./evaluate.js";
import { scope } from "../tensor/resource.js";
import { Tensor, VALUE, type Value } from "../tensor/tensor.js";

/** Evaluates `x`, and copies it to another context. No scope owns the copy. */
export const toDevice = checked("toDevice", { x: VALUE, context: CONTEXT },
  async (x: Value, context: Context): Promise<Tensor> => {
    if (x.context === context) return new Tensor(context, x.acquire());
    const { dtype, shape } = x;
    return fromBytes(await x.bytes(), dtype, shape, context);
  });

interface Matrix {
  data: Float32Array;
  rows: number;
  columns: number;
}

/** The rows of the tile at (`row`, `column`), as views. */
function tileRows({ data, rows, columns }: Matrix, row: number, column: number, side: number): Float32Array[] {
  return Array.from({ length: Math.min(side, rows - row) }, (_, i) =>
    data.subarray((row + i) * columns, (row + i + 1) * columns).subarray(column, column + side));
}

function upload(rows: Float32Array[], context: Context): Tensor {
  const width = rows[0].length;
  const packed = new Float32Array(rows.length * width);
  rows.forEach((row, i) => packed.set(row, i * width));
  return tensor(packed, { shape: [rows.length, width], context });
}

/** It waits for the device one step late, so the host packs while the device multiplies. */
async function multiplyTile(a: Matrix, b: Matrix, row: number, column: number, side: number, context: Context) {
  let sum: Tensor | undefined;
  let previous: Promise<unknown> | undefined;
  try {
    for (let depth = 0; depth < a.columns; depth += side) {
      const before = sum;
      sum = scope(() => {
        const product = upload(tileRows(a, row, depth, side), context).matmul(upload(tileRows(b, depth, column, side), context));
        return before ? product.add(before) : product;
      });
      before?.dispose();
      evaluate(sum);
      await previous;
      previous = context.synchronize().catch(() => undefined); // The read tells of a failure.
    }
    return await sum!.read();
  } finally {
    sum?.dispose();
  }
}

async function multiply(a: Matrix, b: Matrix, out: Matrix, side: number, context: Context): Promise<void> {
  for (let row = 0; row < out.rows; row += side) {
    for (let column = 0; column < out.columns; column += side) {
      const tile = await multiplyTile(a, b, row, column, side, context);
      tileRows(out, row, column, side).forEach((to, i) => to.set(tile.subarray(i * to.length, (i + 1) * to.length)));
    }
  }
}

function matrix(rows: number, columns: number, data: Float32Array = new Float32Array(rows * columns)): Matrix {
  if (data.length !== rows * columns) throw new RangeError(`expected ${rows} × ${columns} elements, but got ${data.length}`);
  return { data, rows, columns };
}

const STREAMED = { a: FLOAT32_ARRAY, b: FLOAT32_ARRAY, m: INTEGER, n: INTEGER, k: INTEGER, "context?": CONTEXT };

/**
 * The product of `a`, m by k, and `b`, k by n, which must not change meanwhile. They pass through
 * the device in tiles that fit its limits and the memory budget.
 */
export const matmulStreamed = checked("matmulStreamed", STREAMED, async (
  a: Float32Array, b: Float32Array, m: number, n: number, k: number, context: Context = current(),
): Promise<Float32Array> => {
  if (Math.min(m, n, k) < 0) throw new RangeError(`bad sizes: ${[m, n, k]}`);
  const [left, right, out] = [matrix(m, k, a), matrix(k, n, b), matrix(m, n)];
  let side = 4096;
  while (4 * side * side > context.info.limits.maxBindingBytes && side > 4) side /= 2;
  for (; k; side /= 2) {
    try {
      await multiply(left, right, out, side, context);
      break;
    } catch (error) {
      if ((error as CoreError).code !== MEMORY || side <= 4) throw error;
    }
  }
  return out.data;
});
