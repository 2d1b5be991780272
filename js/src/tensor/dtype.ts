// Dtypes, and the typed arrays that hold them.
import { oneOf } from "../core/arguments.js";

const CODES = {
  f32: 1, f16: 2, bf16: 3, i32: 4, u32: 5, u8: 6, bool: 7,
  q4_0: 32, q4_1: 33, q5_0: 34, q5_1: 35, q8_0: 36, q2_k: 37, q3_k: 38, q4_k: 39, q5_k: 40, q6_k: 41,
};
export type DType = keyof typeof CODES;
/** @internal */
export const DTYPE = oneOf(...Object.keys(CODES));

const HOST_CODES: Record<string, number> = {
  Float32Array: 1, Float16Array: 2, Int32Array: 4, Uint32Array: 5, Uint8Array: 6, Uint8ClampedArray: 6,
  Float64Array: 16, BigInt64Array: 17, BigUint64Array: 18, Int16Array: 19, Uint16Array: 20, Int8Array: 21,
};

export type TypedArray =
  | Float32Array | Float64Array | Int32Array | Uint32Array | Int16Array | Uint16Array
  | Int8Array | Uint8Array | Uint8ClampedArray | BigInt64Array | BigUint64Array;

/** What a read gives. Half and block dtypes are widened to f32, and bool is bytes. */
export type Elements = Float32Array | Int32Array | Uint32Array | Uint8Array;

export const ARRAYS: Partial<Record<DType, new (buffer: ArrayBuffer) => Elements>> = {
  f32: Float32Array, i32: Int32Array, u32: Uint32Array, u8: Uint8Array, bool: Uint8Array,
};

export function dtypeCode(dtype: DType): number {
  if (!Object.hasOwn(CODES, dtype)) throw new TypeError(`unknown dtype "${dtype}"`);
  return CODES[dtype];
}

export const dtypeName = (code: number) => (Object.keys(CODES) as DType[]).find((name) => CODES[name] === code)!;

export function hostCode(data: TypedArray): number {
  const code = HOST_CODES[data[Symbol.toStringTag]];
  if (!code) throw new TypeError("expected a typed array");
  return code;
}

const INTEGER_RANGES: Partial<Record<DType, [low: number, high: number]>> = {
  i32: [-(2 ** 31), 2 ** 31 - 1], u32: [0, 2 ** 32 - 1], u8: [0, 255],
};

export const isIntegral = (dtype: DType) => dtype in INTEGER_RANGES;

/** Gives `value` back, unless the dtype is one of integers and cannot hold it exactly. */
export function exact(caller: string, value: number, dtype: DType): number {
  const range = INTEGER_RANGES[dtype];
  if (!range) return value;
  if (!(value >= range[0] && value <= range[1])) throw new RangeError(`${caller}: ${value} is out of range for ${dtype}`);
  if (!Number.isInteger(value)) throw new RangeError(`${caller}: ${dtype} cannot hold the fraction ${value}; round it first`);
  return value;
}
