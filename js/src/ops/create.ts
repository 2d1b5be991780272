// Making tensors.
import { ANYTHING, BOOLEAN, BYTES, checked, either, fields, FINITE, INTEGERS, NUMBER, overflowsF32, show } from "../core/arguments.js";
import * as calls from "../generated/calls.js";
import { CONTEXT, current, type Context } from "../runtime/context.js";
import { DTYPE, dtypeCode, exact, hostCode, isIntegral, type DType, type TypedArray } from "../tensor/dtype.js";
import { int64s } from "../core/marshal.js";
import { scope } from "../tensor/resource.js";
import { adopt, type Tensor } from "../tensor/tensor.js";

export type Shape = readonly number[];
export type Nested = number | boolean | readonly Nested[];

export interface CreateOptions {
  dtype?: DType;
  /** Left out, that of the latest init. */
  context?: Context;
}

/** @internal */
export const CREATE_OPTIONS = fields({ dtype: DTYPE, context: CONTEXT });

/** @internal */
export function shapeOf(data: Nested): number[] {
  if (typeof data === "number" || typeof data === "boolean") return [];
  if (!Array.isArray(data)) throw new TypeError(`a tensor cannot hold ${show(data)}`);
  const inner = data.length ? shapeOf(data[0]) : [];
  const key = inner.join();
  if (data.some((row) => shapeOf(row).join() !== key)) throw new RangeError("the rows differ in length");
  return [data.length, ...inner];
}

function upload(context: Context, code: number, shape: Shape, data: ArrayBufferView): Tensor {
  const args = [int64s(shape), shape.length, data, data.byteLength];
  return adopt(context, context.call("from_bytes", context.handle, code, ...args));
}

type Items = ArrayLike<number | bigint | boolean>;

/** Only a named dtype may turn a finite number into an infinity. */
function refuseOverflow(caller: string, values: Items): void {
  for (let i = 0; i < values.length; i++) {
    if (overflowsF32(values[i] as number))
      throw new RangeError(`${caller}: ${values[i]} is out of range for f32; to get an infinity, pass { dtype: "f32" }`);
  }
}

const INTEGER_ARRAYS = { i32: Int32Array, u32: Uint32Array, u8: Uint8Array };

/** Converts on the host, since a cast on the device would wrap integers, or round them to f32 first. */
function converted(values: Items, dtype: DType): TypedArray {
  const array = dtype === "bool" ? Uint8Array : isIntegral(dtype) ? INTEGER_ARRAYS[dtype as "i32"] : Float32Array;
  if (dtype !== "bool" && values instanceof array) return values;
  const out = new array(values.length);
  for (let i = 0; i < values.length; i++) {
    const value = Number(values[i]);
    out[i] = dtype === "bool" ? Number(value !== 0) : array === Float32Array ? value : exact("tensor", value, dtype);
  }
  return out;
}

function hostData(data: TypedArray | Nested, dtype?: DType): [TypedArray, DType | undefined] {
  if (ArrayBuffer.isView(data)) {
    if (dtype && hostCode(data) !== dtypeCode(dtype)) return [converted(data, dtype), dtype];
    if (data instanceof Float64Array) refuseOverflow("tensor", data);
    return [data, dtype];
  }
  const values = ([data] as unknown[]).flat(Infinity) as (number | boolean)[];
  if (!dtype) refuseOverflow("tensor", values);
  dtype ??= values.length && values.every((value) => typeof value === "boolean") ? "bool" : "f32";
  return [converted(values, dtype), dtype];
}

export interface TensorOptions extends CreateOptions {
  shape?: Shape;
}

const TENSOR_OPTIONS = either(INTEGERS, fields({ shape: INTEGERS, dtype: DTYPE, context: CONTEXT }));

/**
 * Copies a typed array, whose type gives the dtype; or nested arrays, as f32 or bool. `dtype` converts,
 * and one of integers must hold each value exactly. A shape may stand in place of the options.
 */
export const tensor = checked("tensor", { data: ANYTHING, "options?": TENSOR_OPTIONS },
  (data: TypedArray | Nested, options: TensorOptions | Shape = {}): Tensor => {
    const { shape, dtype: wanted, context = current() } = (Array.isArray(options) ? { shape: options } : options) as TensorOptions;
    const ownShape = ArrayBuffer.isView(data) ? [data.length] : shapeOf(data);
    const [values, dtype] = hostData(data, wanted);
    return scope(() => {
      const made = upload(context, hostCode(values), shape ?? ownShape, values);
      return dtype && dtype !== made.dtype ? calls.cast(made, dtype) : made;
    });
  });

/** Copies elements as they are stored: the bits of f16, or GGUF's blocks. */
export const fromBytes = checked("fromBytes", { bytes: BYTES, dtype: DTYPE, shape: INTEGERS, "context?": CONTEXT },
  (bytes: ArrayBufferView, dtype: DType, shape: Shape, context: Context = current()): Tensor => {
    return upload(context, dtypeCode(dtype), shape, bytes);
  });

/** A tensor of one value. */
export const full = checked("full", { shape: INTEGERS, value: either(NUMBER, BOOLEAN), "options?": CREATE_OPTIONS },
  (shape: Shape, value: number, options: CreateOptions = {}): Tensor => {
    const { context = current(), dtype = "f32" } = options;
    if (!options.dtype) refuseOverflow("full", [value]);
    const held = isIntegral(dtype) ? exact("full", Number(value), dtype) : overflowsF32(value) ? Math.fround(value) : value;
    return calls.full(context, dtype, shape, held);
  });

/** A tensor of zeros. */
export const zeros = checked("zeros", { shape: INTEGERS, "options?": CREATE_OPTIONS },
  (shape: Shape, options?: CreateOptions) => full(shape, 0, options));
/** A tensor of ones. */
export const ones = checked("ones", { shape: INTEGERS, "options?": CREATE_OPTIONS },
  (shape: Shape, options?: CreateOptions) => full(shape, 1, options));

/** start, start + step, ... up to but without stop. With one number, from 0 to that. */
export const arange = checked("arange", { start: FINITE, "stop?": FINITE, "step?": FINITE, "options?": CREATE_OPTIONS },
  (start: number, stop?: number, step: number = 1, options: CreateOptions = {}): Tensor => {
    const { context = current(), dtype = "f32" } = options;
    const range = stop === undefined ? [0, start] : [start, stop];
    if (isIntegral(dtype) && ![range[0], step].every(Number.isInteger))
      throw new RangeError(`arange: ${dtype} cannot count from ${range[0]} by ${step}; use whole numbers, or a float dtype`);
    return calls.arange(context, dtype, range[0], range[1], step);
  });
