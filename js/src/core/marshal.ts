// JavaScript values as the C API's arrays and structs, which are those of wasm32.
import { NONE } from "../generated/abi.js";
import type { Axes, Bound, Pair, Triple } from "./arguments.js";
import type { Heap } from "./heap.js";

export const POINTER_BYTES = 4;

export function integer(value: number): number {
  if (value !== (value | 0)) throw new RangeError(`expected a 32-bit integer, but got ${value}`);
  return value;
}

/** Throws for a fraction, and for a number that 64 bits cannot hold. */
export function int64(value: number | bigint): bigint {
  const wide = BigInt(value);
  if (wide !== BigInt.asIntN(64, wide)) throw new RangeError(`${value} does not fit in 64 bits`);
  return wide;
}

export const int64s = (values: readonly (number | bigint)[]) => BigInt64Array.from(values, int64);
export const pointers = (handles: readonly number[]) => Uint32Array.from(handles);

/** Two C arguments: the array, and its length. */
export const list = (values: readonly (number | bigint)[]) => [int64s(values), values.length];

/** Left out, this is TNW_ALL_AXES. */
export const axes = (given?: Axes) => (given === undefined ? [0, -1] : list([given].flat()));

export const pair = (value: Pair) => int64s(typeof value === "number" ? [value, value] : value);
export const triple = (value: Triple) => int64s(typeof value === "number" ? [value, value, value] : value);
export const bound = (value: Bound) => int64(value ?? NONE);

// ---- Structs ----

type Scalar = number | bigint | boolean;

interface Accessor {
  bytes: number;
  read(heap: Heap, at: number): number | boolean | string;
  write(view: DataView, at: number, value: Scalar): void;
}

const write32 = (view: DataView, at: number, value: Scalar) => view.setUint32(at, Number(value), true);
const write64 = (view: DataView, at: number, value: Scalar) => view.setBigInt64(at, int64(value as number), true);

const ACCESSORS = {
  bool: { bytes: 1, read: ({ u8 }, at) => u8[at] !== 0, write: (view, at, value) => view.setUint8(at, Number(value)) },
  i32: { bytes: 4, read: ({ view }, at) => view.getInt32(at, true), write: write32 },
  u32: { bytes: 4, read: ({ view }, at) => view.getUint32(at, true), write: write32 },
  i64: { bytes: 8, read: ({ view }, at) => Number(view.getBigInt64(at, true)), write: write64 },
  u64: { bytes: 8, read: ({ view }, at) => Number(view.getBigUint64(at, true)), write: write64 },
  f32: { bytes: 4, read: ({ view }, at) => view.getFloat32(at, true), write: (view, at, value) => view.setFloat32(at, Number(value), true) },
  f64: { bytes: 8, read: ({ view }, at) => view.getFloat64(at, true), write: (view, at, value) => view.setFloat64(at, Number(value), true) },
  string: { bytes: POINTER_BYTES, read: (heap, at) => heap.readString(heap.view.getUint32(at, true)), write: write32 },
} satisfies Record<string, Accessor>;

interface Field {
  at: number;
  type: keyof typeof ACCESSORS;
  /** Set for an array. */
  length?: number;
  /** Its value in the struct's _INIT macro, unless that is zero. */
  initial?: Scalar | Scalar[];
}

/** Where a C struct keeps the fields of `T`. generated/abi.ts has one for each struct. */
export interface Layout<T> {
  bytes: number;
  fields: Record<keyof T, Field>;
}

/** A string is written as its address in the heap. */
type Packable<T> = { [Name in keyof T]?: T[Name] extends number[] ? Scalar[] : T[Name] extends boolean ? boolean : Scalar };

/** The bytes of a struct. A field that is left out has its initial value. */
export function pack<T>({ bytes, fields }: Layout<T>, values: Packable<T>): Uint8Array {
  const view = new DataView(new ArrayBuffer(bytes));
  for (const name in fields) {
    const { at, type, initial = 0 } = fields[name];
    const { bytes: step, write } = ACCESSORS[type];
    const value = (values[name] ?? initial) as Scalar | Scalar[];
    if (Array.isArray(value)) value.forEach((item, i) => write(view, at + i * step, item));
    else write(view, at, value);
  }
  return new Uint8Array(view.buffer);
}

/** Copies a struct out of the heap. */
export function unpack<T>(heap: Heap, { fields }: Layout<T>, address: number): T {
  const values = {} as Record<keyof T, unknown>;
  for (const name in fields) {
    const { at, type, length } = fields[name];
    const { bytes: step, read } = ACCESSORS[type];
    values[name] = length ? Array.from({ length }, (_, i) => read(heap, address + at + i * step)) : read(heap, address + at);
  }
  return values as T;
}
