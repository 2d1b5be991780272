// Making tensors.
import { current, type Context } from "./context.js";
import { dtypeCode, hostCode, type DType, type TypedArray } from "./dtype.js";
import { int64s } from "./marshal.js";
import { cast } from "./ops.js";
import { scope } from "./resource.js";
import { adopt, type Tensor } from "./tensor.js";

export type Shape = readonly number[];
export type Nested = number | boolean | readonly Nested[];

export interface CreateOptions {
  dtype?: DType;
  /** Left out, that of the latest init. */
  context?: Context;
}

function shapeOf(data: Nested): number[] {
  if (typeof data === "number" || typeof data === "boolean") return [];
  if (!Array.isArray(data)) throw new TypeError(`a tensor cannot hold ${String(data)}`);
  const inner = data.length ? shapeOf(data[0]) : [];
  const key = inner.join();
  if (data.some((row) => shapeOf(row).join() !== key)) throw new RangeError("the rows differ in length");
  return [data.length, ...inner];
}

function upload(context: Context, code: number, shape: Shape, data: ArrayBufferView): Tensor {
  const args = [int64s(shape), shape.length, data, data.byteLength];
  return adopt(context, context.call("from_bytes", context.handle, code, ...args));
}

function flatten(data: Nested, dtype?: DType): [TypedArray, DType] {
  const values = ([data] as unknown[]).flat(Infinity) as number[];
  dtype ??= typeof values[0] === "boolean" ? "bool" : "f32";
  const whole = (value: number) => BigInt(Math.trunc(value));
  if (dtype === "i32") return [BigInt64Array.from(values, whole), dtype];
  if (dtype === "u32") return [BigUint64Array.from(values, whole), dtype];
  return [Float32Array.from(values), dtype];
}

/** Copies a typed array, whose type gives the dtype; or nested arrays, as f32 or bool. `dtype` converts. */
export function tensor(data: TypedArray | Nested, options: CreateOptions & { shape?: Shape } = {}): Tensor {
  const typed = ArrayBuffer.isView(data);
  const shape = typed ? [data.length] : shapeOf(data);
  const [values, dtype] = typed ? [data, options.dtype] : flatten(data, options.dtype);
  return scope(() => {
    const made = upload(options.context ?? current(), hostCode(values), options.shape ?? shape, values);
    return dtype && dtype !== made.dtype ? cast(made, dtype) : made;
  });
}

/** Copies elements as they are stored: the bits of f16, or GGUF's blocks. */
export function fromBytes(bytes: ArrayBufferView, dtype: DType, shape: Shape, context = current()): Tensor {
  return upload(context, dtypeCode(dtype), shape, bytes);
}

export function full(shape: Shape, value: number, options: CreateOptions = {}): Tensor {
  const { context = current(), dtype = "f32" } = options;
  return adopt(context, context.call("full", context.handle, dtypeCode(dtype), int64s(shape), shape.length, value));
}

export const zeros = (shape: Shape, options?: CreateOptions) => full(shape, 0, options);
export const ones = (shape: Shape, options?: CreateOptions) => full(shape, 1, options);

/** start, start + step, ... up to but without stop. With one number, from 0 to that. */
export function arange(start: number, stop?: number, step = 1, options: CreateOptions = {}): Tensor {
  const { context = current(), dtype = "f32" } = options;
  const range = stop === undefined ? [0, start] : [start, stop];
  return adopt(context, context.call("arange", context.handle, dtypeCode(dtype), ...range, step));
}
