// Dtypes, and the typed arrays that hold them.
import { oneOf } from "../core/arguments.js";
import { DTYPE as ALL_CODES } from "../generated/abi.js";

// The dtypes that only host data can have are taken out, which leaves those of tensors.
const { no_dtype: NO_DTYPE, f64, i64, u64, i16, u16, i8, ...CODES } = ALL_CODES;
export type DType = keyof typeof CODES;
/** @internal */
export const DTYPE = oneOf(...Object.keys(CODES));

const HOST_CODES: Record<string, number> = {
  Float32Array: CODES.f32, Float16Array: CODES.f16, Int32Array: CODES.i32, Uint32Array: CODES.u32,
  Uint8Array: CODES.u8, Uint8ClampedArray: CODES.u8,
  Float64Array: f64, BigInt64Array: i64, BigUint64Array: u64, Int16Array: i16, Uint16Array: u16, Int8Array: i8,
};

export type TypedArray =
  | Float32Array | Float64Array | Int32Array | Uint32Array | Int16Array | Uint16Array
  | Int8Array | Uint8Array | Uint8ClampedArray | BigInt64Array | BigUint64Array;

/** What a read gives. Half and block dtypes are widened to f32, and bool is bytes. */
export type Elements = ElementsOf[keyof ElementsOf] & Reducible;

/** TypeScript cannot call the arrays' own `reduce` on their union. */
interface Reducible {
  reduce<Total = number>(step: (total: Total, element: number, index: number) => Total, first: Total): Total;
  reduce(step: (total: number, element: number, index: number) => number): number;
}

/** The arrays of the dtypes that a read can be asked for. */
export interface ElementsOf {
  f32: Float32Array<ArrayBuffer>;
  i32: Int32Array<ArrayBuffer>;
  u32: Uint32Array<ArrayBuffer>;
  u8: Uint8Array<ArrayBuffer>;
}

export const ARRAYS: Partial<Record<DType, new (buffer: ArrayBuffer) => Elements>> = {
  f32: Float32Array, i32: Int32Array, u32: Uint32Array, u8: Uint8Array, bool: Uint8Array,
};

export function dtypeCode(dtype: DType): number {
  if (!Object.hasOwn(CODES, dtype)) throw new TypeError(`unknown dtype "${dtype}"`);
  return CODES[dtype];
}

export const dtypeName = (code: number) => (Object.keys(CODES) as DType[]).find((name) => CODES[name] === code)!;

export function hostCode(data: TypedArray): number {
  const code = HOST_CODES[data[Symbol.toStringTag]] ?? NO_DTYPE;
  if (code === NO_DTYPE) throw new TypeError("expected a typed array");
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
